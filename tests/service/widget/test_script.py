"""How `/widget.js` is served."""

import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from service import widget
from service.widget.pack import banner


@pytest.fixture(scope="module")
def files():
    widget.mount(app := FastAPI())
    return TestClient(app)


def test_it_is_one_script_of_under_eight_kilobytes(files):
    answer = files.get("/widget.js", headers={"Accept-Encoding": "gzip"})
    assert answer.content == widget.PACKED.read_bytes()
    assert answer.headers["content-encoding"] == "gzip"
    assert answer.num_bytes_downloaded < 8000


def test_a_client_that_cannot_unpack_gets_it_plain(files):
    answer = files.get("/widget.js", headers={"Accept-Encoding": "identity"})
    assert "content-encoding" not in answer.headers
    assert answer.content == widget.PACKED.read_bytes()


def test_a_cache_may_keep_it_and_ask_whether_it_has_changed(files):
    first = files.get("/widget.js")
    assert first.headers["cache-control"].startswith("public, max-age=")
    again = files.get("/widget.js", headers={"If-None-Match": first.headers["etag"]})
    assert (again.status_code, again.headers["access-control-allow-origin"]) == (304, "*")
    assert files.get("/widget.js", headers={"If-None-Match": 'W/"older"'}).status_code == 200


def test_it_was_packed_from_the_present_sources():
    assert widget.PACKED.read_text("utf-8").startswith(banner()), "run `make widget`"
