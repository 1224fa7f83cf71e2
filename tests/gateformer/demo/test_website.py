"""The Courier's pages and pictures."""

import socket
import threading
from xml.etree import ElementTree

import httpx
import pytest
from playwright.sync_api import expect
from selectolax.lexbor import LexborHTMLParser

from gateformer.demo.courier.pictures import picture
from gateformer.demo.courier.website import Website
from gateformer.demo.newspaper import stories
from tests.browser import chromium

SERVICE = "http://127.0.0.1:8000"


@pytest.fixture(scope="module")
def courier():
    with Website(0, SERVICE) as website:
        threading.Thread(target=website.serve_forever, args=[0.01], daemon=True).start()
        with httpx.Client(base_url=website.url, trust_env=False) as client:
            yield client
        website.shutdown()


def test_all_that_the_front_page_names_is_there_and_its_sections_list_every_story(courier):
    def named(path):
        found = LexborHTMLParser(courier.get(path).raise_for_status().text).css("[href], [src]")
        return {node.attributes.get("href") or node.attributes["src"] for node in found}

    listed = set().union(*(named(path) for path in named("/") if path.startswith("/")))
    assert listed >= {f"/stories/{story.id}" for story in stories()}


def test_a_story_tells_the_widget_which_it_is(courier):
    page = LexborHTMLParser(courier.get("/stories/football-1?from=rail").text)
    assert page.css_first("h1").text().startswith("Stoppage-time header")
    assert page.css_first("gateformer-rail").attributes["current"] == "football-1"


@pytest.mark.parametrize(
    "path", ["/stories/none", "/sections/<b>", "/pictures/none.svg", "/layout.html", "/sport"]
)
def test_any_other_path_is_not_found(courier, path):
    assert courier.get(path).status_code == 404


def test_localhost_leads_to_the_origin_that_the_service_allows(courier):
    answer = courier.get("/stories/wine-1", headers={"Host": f"localhost:{courier.base_url.port}"})
    assert answer.headers["location"] == courier.base_url.join("/stories/wine-1")


def test_it_moves_aside_if_its_port_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with Website(port, SERVICE) as website:
            assert website.server_port not in (0, port)


def test_every_story_has_a_well_formed_picture_that_is_the_same_each_time():
    for story in stories():
        assert len(ElementTree.fromstring(picture(story))) > 3
        assert picture(story) == picture(story)


@pytest.fixture(scope="module")
def tabs(courier):
    """The front page and a story, for neither of which the widget loads."""
    with chromium() as browser, browser.new_context() as context:
        context.route("**/widget.js", lambda call: call.abort())
        tabs = [context.new_page(), context.new_page()]
        for tab, path in zip(tabs, ("/", "/stories/football-1"), strict=True):
            tab.goto(str(courier.base_url.join(path)))
        yield tabs


def test_a_choice_in_one_tab_closes_the_banner_in_another(tabs):
    tabs[0].get_by_role("button", name="No, thanks").click()
    expect(tabs[1].locator("#consent")).to_be_hidden(timeout=60_000)
    assert tabs[1].locator("html").get_attribute("data-gateformer-consent") == "no"


def test_with_no_widget_a_rail_shows_the_latest_stories(tabs):
    for tab in tabs:
        expect(tab.locator("gateformer-rail").get_by_role("link")).to_have_count(5, timeout=60_000)


def test_what_a_reader_picks_or_follows_reaches_the_rails_of_every_tab(tabs):
    front, story = tabs
    (author,) = (each.author for each in stories() if each.id == "football-1")

    def press(tab, name, then):
        tab.get_by_role("button", name=name, exact=True).press("Enter")
        for each in tabs:
            expect(each.locator(f"gateformer-rail{then}")).to_have_count(1, timeout=60_000)

    press(front, "football", """[follow='{"tags":["football"]}']""")
    press(story, author, f"""[follow='{{"tags":["football"],"authors":["{author}"]}}']""")
    expect(story.get_by_role("button", pressed=True)).to_have_text([author, "football"])
    press(story, "football", f"""[follow='{{"tags":[],"authors":["{author}"]}}']""")
    press(story, author, ":not([follow])")
