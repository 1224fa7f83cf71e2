"""The console against a new service with keys, jobs and no articles."""

import json
import os
import shutil
import subprocess
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from service.stores import open_existing_store
from service.stores.base import JOBS
from service.stores.jobs import JobRecord
from tests.servers import eventually
from tests.service.console.pages import KEYS, PHONE, VARIABLES, assert_fits, copied, sign_in, submit

FEED = "https://news.example/a/long/way/to/the/feed/of/all/the/stories/that/it/has/rss.xml"
OWN_SERVICE = VARIABLES | {"GATEFORMER_NO_SEED": "1", "GATEFORMER_JOBS": f'["{FEED}", "backup"]'}


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_it_asks_for_the_key_that_it_needs_and_never_copies_it(visit):
    page = visit(refusals=True, role=None)
    dialog = page.get_by_role("dialog")
    submit(page, key=KEYS["read"])
    expect(page.locator("#headline")).to_have_text("There is nothing to recommend.")
    expect(page.locator("#notices")).to_be_empty()

    expect(page.get_by_role("button", name="Add an article")).to_be_hidden()
    sign_in(page, "write")
    expect(dialog).to_have_count(0)
    page.locator("[data-tool=key]").click()
    submit(page, key="wrong")
    expect(dialog).to_contain_text("does not accept this key")
    page.keyboard.press("Escape")  # the write key is still in use
    submit(page, "Add an article", title="Night ferry returns")
    expect(page.locator("#feed h3")).to_have_text(["Night ferry returns"])

    page.get_by_role("button", name="Requests").click()
    command = copied(page, dialog.locator("li", has_text="PUT").first.get_by_role("button"))
    assert "secret" not in command + page.content() + page.url
    answer = subprocess.check_output(["sh", "-c", command], env=os.environ | VARIABLES, timeout=60)
    assert json.loads(answer)["status"] == 412  # it is create-only, as the page's own request was

    page.reload()
    expect(page.locator("#feed h3")).to_have_text(["Night ferry returns"])


def test_a_failed_job_and_a_quiet_source_show_in_the_console_the_probe_and_the_metrics(
    visit, service
):
    page, now = visit(**PHONE), time.time()
    expect(page.locator("#jobs summary")).to_have_text("2 jobs, none in trouble.")
    records = {
        FEED: JobRecord(succeeded_at=now, story_times=[now - 3 * 86_500], quiet_at=now - 1),
        "backup": JobRecord(failed=True, detail="No space left on device"),
    }
    with closing(open_existing_store(service.state, None)) as store:
        for name, record in records.items():
            store.put_document(JOBS, name, record.model_dump_json().encode(), now)
    eventually(lambda: service.get("/readyz").json()["degraded"] == ["job_quiet", "job_failed"])
    metrics = service.get("/metrics").text
    assert f'gateformer_job_trouble{{name="{FEED}",state="quiet"}} 1.0' in metrics
    assert 'gateformer_job_trouble{name="backup",state="failed"} 1.0' in metrics

    page.reload()
    page.get_by_text(f"{FEED} has gone quiet. backup failed.").click()
    expect(page.locator("#jobs tbody tr")).to_contain_text(["3 days ago", "No space left"])
    assert_fits(page)
