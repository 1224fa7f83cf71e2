"""What differs in Firefox. Playwright cannot drive the installed one, so this speaks BiDi."""

import json
import shutil
import subprocess
import uuid
from itertools import count

import pytest
from websockets.sync.client import connect

from tests.servers import eventually
from tests.service.widget.visits import STORIES, member_token, rail

FIRST = STORIES[0]["id"]
AS_BEFORE_133 = """
delete Request.prototype.keepalive;
const fetched = fetch;  // and at worst the page goes before any such call has left
window.fetch = (url, options) => options.keepalive ? new Promise(() => {}) : fetched(url, options);
"""
CARDS = "[...document.querySelector('gateformer-rail').shadowRoot?.querySelectorAll('a') ?? []]"


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids = socket, count()
        self.send("session.new", capabilities={})
        self.tab = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **params):
        id_ = next(self._ids)
        self._socket.send(json.dumps({"id": id_, "method": method, "params": params}))
        answer = next(each for each in map(json.loads, self._socket) if each.get("id") == id_)
        assert answer["type"] == "success", answer
        return answer["result"]

    def evaluate(self, code):
        asked = {"expression": f"JSON.stringify({code})", "target": {"context": self.tab}}
        found = self.send("script.evaluate", awaitPromise=False, **asked)
        return json.loads(found["result"]["value"])

    def click(self, x, y):
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.send("input.performActions", context=self.tab, actions=[mouse])


@pytest.fixture(scope="module")
def firefox(site, tmp_path_factory):
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("firefox is not installed")
    profile = tmp_path_factory.mktemp("firefox")
    # Its own calls home go to a proxy, our site, which refuses them.
    settings = {"proxy.type": 1, "proxy.failover_direct": False, "proxy.allow_bypass": False}
    for scheme in ("http", "ssl"):
        settings |= {f"proxy.{scheme}": "127.0.0.1", f"proxy.{scheme}_port": site.server_port}
    settings |= {"dns.forceResolve": "127.0.0.1", "connectivity-service.enabled": False}
    lines = (f'user_pref("network.{name}", {json.dumps(to)});\n' for name, to in settings.items())
    (profile / "user.js").write_text("".join(lines))
    command = [path, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with (profile / "log").open("w") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            eventually(lambda: "ws://" in (profile / "log").read_text())
            address = (profile / "log").read_text().partition("ws://")[2].split()[0]
            with connect(f"ws://{address}/session", proxy=None, open_timeout=60) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


@pytest.mark.parametrize("script", ["", AS_BEFORE_133], ids=["as it is", "with no keepalive"])
def test_a_rail_fits_and_what_is_reported_on_leaving_arrives(firefox, site, script):
    member, clock = uuid.uuid4().hex, "let time = 0; performance.now = () => time;"
    site.pages[f"/{member}.js"] = "text/javascript", clock + script
    site.pages[f"/{member}"] = (
        "text/html",
        f"""<!doctype html><html lang="en" data-gateformer-token="{member_token(member)}">
        <meta name="referrer" content="strict-origin"><script src="/{member}.js"></script>
        <script type="module" async src="{site.service.base_url.join("/widget.js")}"></script>
        {rail(current=FIRST)}""",
    )

    def stored(kind, field):
        events = site.service.get(f"/users/{member}").json().get("events", [])
        return [event[field] for event in events if event["type"] == kind]

    url = f"{site.url}/{member}"
    firefox.send("browsingContext.navigate", context=firefox.tab, url=url, wait="complete")
    eventually(lambda: firefox.evaluate(f"{CARDS}.length") == 4 and stored("click", "article_id"))
    link = firefox.evaluate(f"{CARDS}[0].getBoundingClientRect()")
    room = firefox.evaluate("document.querySelector('gateformer-rail').getBoundingClientRect()")
    assert room["top"] < link["top"] < link["bottom"] < room["bottom"]
    chosen = firefox.evaluate(f"(time = 7000, {CARDS}[0].href)").rpartition("/")[2]
    firefox.click(link["x"] + 10, link["y"] + 10)
    eventually(lambda: stored("click", "article_id") == [FIRST, chosen])
    eventually(lambda: stored("dwell", "seconds") == [7])
