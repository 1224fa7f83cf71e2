"""Run the commands of the guide in docs/start.md, as they are written there."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from model_store.bundle import Bundle
from tests.servers import eventually, served
from training.data.mind import read_split

GUIDE = Path(__file__).parents[2] / "docs" / "start.md"


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_guide_leads_from_two_exports_to_a_running_feed(split, recipe, tmp_path):
    data = read_split(split)
    articles = [f'{n:04},"{a.title}",{a.category}\n' for n, a in enumerate(data.articles)]
    (tmp_path / "articles.csv").write_text("".join(["ID,Headline,Category\n", *articles]), "utf-8")
    clicks = [
        f"r{reader},{row:04},{time + place}\n"
        for reader, time in enumerate(data.times)
        for place, row in enumerate(data.histories[reader])
    ]
    (tmp_path / "clicks.csv").write_text("".join(["Visitor,Article ID,Timestamp\n", *clicks]))
    guide = GUIDE.read_text("utf-8").split("## From your exports")[1]
    check, run, use = re.findall(r"```sh\n(.*?)```", guide, re.S)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": tmp_path, "env": os.environ | {"PATH": path, "GATEFORMER_WORKERS": "1"}}

    def shell(script):
        done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    found = json.loads(shell(check))
    assert found["articles"] == 400
    command = [*run.replace("\\\n", "").split(), "--config", recipe]  # in place of a download
    with served(command=command, **options) as client:
        client.headers["Authorization"] = "Bearer " + shell(
            ". site/keys.env; printf $GATEFORMER_WRITE_KEY"
        )

        def jobs():
            return {job["name"]: job["state"] for job in client.get("/jobs").json()["jobs"]}

        eventually(lambda: jobs()["clicks.csv"] != "waiting")
        assert (jobs()["articles.csv"], jobs()["clicks.csv"]) == ("well", "well")
        assert client.get("/users/r0").json()["history"]
        answer = shell(use.replace("8000", str(client.base_url.port)))
        assert (
            json.loads(answer[answer.index('{"request_id') :])["items"][0]["source"] == "personal"
        )
    learned = Bundle.open(tmp_path / "site" / "models").manifest.training["data"]
    assert (learned["articles"], learned["clicks"]) == (400, found["clicks"])
