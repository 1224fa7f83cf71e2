"""What can be checked of every page, even of commands that need a GPU or a download."""

import ast
import json
import re
import shlex
from pathlib import Path

import pytest

from gateformer import cli

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    if page.parent.name == "docs":
        assert f"](docs/{page.name}) |" in PAGES[0].read_text("utf-8")


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_a_command_has_help_and_every_flag_that_the_manual_gives_it(command, capsys):
    text = "\n".join(page.read_text("utf-8") for page in PAGES).replace("\\\n", " ")
    uses = re.findall(rf"(?:^|`)gateformer {command}\b([^`\n|]*)", text, re.M)
    for words in [[], *(shlex.split(use, comments=True) for use in uses)]:
        first = [word for word in words[:1] if word.isalpha()]  # it may have commands of its own
        with pytest.raises(SystemExit, match=r"^0$"):
            cli.main([command, *first, "--help"])
        known = set(re.findall(r"--[\w-]+", capsys.readouterr().out))
        assert {word.split("=")[0] for word in words if word.startswith("--")} <= known


def test_the_files_that_the_manual_names_exist():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    paths = re.findall(r"`((?!text/)[a-z_]+/[\w/.]+)`", text)  # text/plain is a media type
    assert paths
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []


def test_the_troubleshooting_page_quotes_real_messages():
    packages = ("gateformer", "model_store", "service", "training")
    said = (CHECKOUT / "Makefile").read_text("utf-8") + "\n".join(
        node.value
        for package in packages
        for path in (CHECKOUT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    text = (CHECKOUT / "docs/troubleshooting.md").read_text("utf-8")
    parts = [part for quote in re.findall(r"^\| `(.+?)`", text, re.M) for part in quote.split("…")]
    assert parts
    assert [part for part in parts if part.strip() not in said] == []


def test_the_api_pages_requests_are_accepted(client):
    blocks = re.findall(r"```json\n(.*?)```", (CHECKOUT / "docs/api.md").read_text("utf-8"), re.S)
    requests = [body for body in map(json.loads, blocks) if not {"items", "detail"} & set(body)]
    routes = {"pins": "PUT /pins", "articles": "PUT /articles", "events": "POST /events"}
    for body in requests:
        route = routes.get(next(iter(body)), "POST /recommend")
        answer = client.request(*route.split(), json=body)
        assert answer.is_success, answer.text
        assert not answer.json().get("unknown_ids")
    assert requests
