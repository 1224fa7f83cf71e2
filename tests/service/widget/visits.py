"""One reader's visit to the publisher's site."""

import base64
import hmac
import json
import time
import uuid

from playwright.sync_api import expect

from gateformer.demo.newspaper import stories

PATIENCE_MS = 60_000
SECRET = "a-secret-that-the-backend-and-the-service-share"
STORIES = [
    {
        "id": story.id,
        "title": story.title,
        "category": "news",
        "tags": [["north", "south", "east, west"][number % 3], *["premium"] * (number % 2)],
        "authors": [f"Writer {number}"],
        "url": f"/stories/{story.id}",
        "metadata": {"image": "/picture.svg"},
    }
    for number, story in enumerate(stories()[::20])
]
HOSTILE = [
    {"id": f"odd-{number}", "category": "<i>odd</i>", "url": url, "metadata": {"image": image}}
    | {"title": f"<img src=x onerror=alert({number})> &amp; <b>bold</b>"}
    for number, (url, image) in enumerate(
        [
            ("javascript:alert(1)", "javascript:alert(1)"),
            (" \tJaVa\nScript:alert(1)", {"not": "text"}),
            ("data:text/html,<script>alert(1)</script>", "data:image/png;base64,AA"),
            ("http://[", 7),
        ]
    )
]
WATCH = """
window.sent = [];
window.shifts = [];
const fetched = fetch;
window.fetch = (url, options) => {
  sent.push({ route: url.split("/public/")[1], ...JSON.parse(options.body ?? "{}") });
  return fetched(url, options);
};
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  const cards = [...document.querySelectorAll("gateformer-rail")].flatMap(
    (rail) => [...rail.shadowRoot.querySelectorAll("[part=item]")]);
  window.restored = { cards: cards.length };
  sent.length = 0;
});
window.watcher = new PerformanceObserver((list) => shifts.push(...list.getEntries()));
watcher.observe({ type: "layout-shift" });
"""
"""Notes each call as it is made, so that a test can tell that one was not made, with no wait."""
expect.set_options(timeout=PATIENCE_MS)


def rail(name="home", inside="", **attributes):
    given = {"rail": name, "timeout": PATIENCE_MS} | attributes
    written = " ".join(f'{key}="{value}"' for key, value in given.items())
    return f"<gateformer-rail {written}>{inside}</gateformer-rail>"


def new_rail(site, **fields):
    name, query = uuid.uuid4().hex, {"k": 4, "categories": ["news"], "collapse_duplicates": False}
    body = {"query": query, "public": True} | fields
    site.service.put(f"/rails/{name}", json=body).raise_for_status()
    return name


def member_token(member, seconds=3600):
    """As any backend would sign it, with none of the service's code."""

    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    parts = {"alg": "HS256", "typ": "JWT"}, {"sub": member, "exp": int(time.time()) + seconds}
    text = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return (text + b"." + encoded(hmac.digest(SECRET.encode(), text, "sha256"))).decode()


def reader_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["sub"]


class Visit:
    def __init__(self, page, site):
        self.page, self.site, self.faults, self.warnings = page, site, [], []
        self.origin = site.url
        self.service = str(site.service.base_url).rstrip("/")
        self.items = page.get_by_role("listitem")
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(WATCH)
        page.on("pageerror", lambda error: self.faults.append(error.message))
        page.on("console", self._logged)

    def _logged(self, message):
        if message.type == "warning":
            self.warnings.append(message.text)
        elif message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def open(self, body=None, css="", script=None, wait=True, loading="async", **said):
        """`said` is what the page tells the widget: `consent`, `token`, `count` or `signed_out`."""
        self.service = self.origin + script if script else self.service
        path = f"/{uuid.uuid4().hex}"
        root = " ".join(f'data-gateformer-{k.replace("_", "-")}="{v}"' for k, v in said.items())
        html = f"""<!doctype html><html lang="en" {root}><meta charset="utf-8">
            <meta name="viewport" content="width=device-width">
            <link rel="stylesheet" href="{path}.css">
            <script type="module" {loading} src="{self.service}/widget.js"></script>
            {body or rail()}"""
        self.site.pages |= {path: ("text/html", html), f"{path}.css": ("text/css", css)}
        self.page.goto(self.origin + path, wait_until="load" if wait else "commit")
        return self.loaded() if wait else self

    def loaded(self):
        expect(self.page.locator("gateformer-rail:not([state])")).to_have_count(0)
        return self

    def tab(self):
        """Another, in the same browser."""
        other = Visit(self.page.context.new_page(), self.site)
        other.faults, other.origin = self.faults, self.origin
        return other

    def back(self):
        """To a page in the back/forward cache. `sent` starts again. Returns the cards it kept."""
        self.page.evaluate("delete window.restored; history.back()")
        self.page.wait_for_function("() => window.restored")
        self.refresh()
        return self.page.evaluate("restored.cards")

    def refresh(self):
        """Returns when the rail has the answer to its last request."""
        self.page.locator("gateformer-rail").evaluate("(rail) => rail.refresh()")
        return self.loaded()

    def say(self, consent):
        """Returns when the rails have asked again."""
        self.page.evaluate(
            """async (consent) => {
              document.documentElement.dataset.gateformerConsent = consent;
              await null;
              await document.querySelector("gateformer-rail").refresh();
            }""",
            consent,
        )

    def call(self, code):
        return self.page.evaluate(f"import('{self.service}/widget.js').then((w) => w.{code})")

    def stop_clock(self):
        """Before `open`. Timers then run only in `wait`."""
        self.page.clock.install(time=0)
        self.page.clock.pause_at(time.time())

    def wait(self, ms):
        """Let the browser see what is on screen, and then move the stopped clock."""
        self.page.evaluate(
            """async () => {
              for (const _ of [1, 2]) await new Promise((seen) => {
                new IntersectionObserver(seen).observe(document.body);
              });
            }"""
        )
        self.page.clock.run_for(ms)

    def ids(self):
        links = self.items.locator("a").evaluate_all("(all) => all.map((link) => link.href)")
        return [link.rpartition("/")[2] for link in links]

    def sent(self, route):
        return [call for call in self.page.evaluate("sent") if call["route"] == route]

    def named_events(self):
        """The calls that reported for a reader, and not for a passer-by."""
        return [call for call in self.sent("events") if "token" in call]

    def events(self, kind):
        """Each once, however often it was sent, and without what only serves to tell that."""
        found = {e["event_id"]: e for call in self.sent("events") for e in call["events"]}
        return [
            {name: value for name, value in event.items() if name not in ("event_id", "new_tab")}
            for event in found.values()
            if event["type"] == kind
        ]

    def hide(self, hidden=True):
        self.page.evaluate(
            """(value) => {
              Object.defineProperty(document, "hidden", { value, configurable: true });
              document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    def script(self, code):
        """A module of the site's own, as markup."""
        self.site.pages[path := f"/{uuid.uuid4().hex}.js"] = "text/javascript", code
        return f'<script type="module" src="{path}"></script>'

    @property
    def reader(self):
        return reader_of(self.sent("recommend")[-1]["token"])

    @property
    def followed(self):
        return "token" in self.sent("recommend")[-1]

    def history(self, reader):
        held = self.site.service.get(f"/users/{reader}").json()
        return [click["article_id"] for click in held.get("history", [])]

    def stored(self, reader, kind):
        """The events that the service holds."""
        held = self.site.service.get(f"/users/{reader}").json()
        return [event for event in held.get("events", []) if event["type"] == kind]

    def kept(self):
        """All that the browser stores for this site."""
        state = self.page.context.storage_state()
        local = [item["value"] for origin in state["origins"] for item in origin["localStorage"]]
        others = "async () => [...Object.keys(sessionStorage), ...(await indexedDB.databases())]"
        return [*state["cookies"], *local, *self.page.evaluate(others)]

    def keeps_only_times(self):
        return all(value.isdigit() for value in self.kept())
