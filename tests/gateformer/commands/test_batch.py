"""Newsletters: what `batch` writes and remembers, and where their links lead."""

import base64
import json
import threading
from collections import Counter
from itertools import count

import pytest
import redis

from gateformer import cli
from gateformer.commands import batch
from gateformer.commands.export import export
from gateformer.commands.letters import Mailing
from gateformer.demo.newspaper import stories
from model_store.feed.counts import DAY
from service.engine.engine import Engine
from service.stores.base import Retention, StoreError
from tests.servers import free_port, ids, post, redis_server, report, upload

SECRET, PUBLIC = "a-secret-that-batch-and-the-service-share", "https://recs.example/recs"
BROWSER = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0"}
STORIES = [
    {"id": s.id, "title": s.title, "abstract": f"On {s.id}", "category": s.section}
    | {"url": f"https://news.example/{s.id}", "metadata": {"image": f"/{s.id}.jpg"}}
    for s in stories()[::10]
]
FIRST, PINNED = STORIES[0]["id"], STORIES[-1]["id"]
RAIL = {
    "query": {"k": 3, "exclude": [STORIES[1]["id"]]},
    "pins": [{"article_id": PINNED, "position": 2}],
    "variants": [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5, "query": {"k": 4}}],
}


class Paper:
    """A service with the rail `letter`, whose reader `ada` has read a story."""

    def __init__(self, start, bundle, folder, store):
        self.client = start(**store, no_seed=True, token_secret=SECRET)
        self.engine, self.out = self.client.engine, folder / "out" / "letters.jsonl"
        where = f"--redis={store['redis']}" if store.get("redis") else f"--state={folder}/state"
        self.flags = ["batch", f"--model={bundle.path}", f"--out={self.out}", where]
        upload(self.client, *STORIES)
        self.client.put("/rails/letter", json=RAIL).raise_for_status()
        report(self.client, "click", FIRST, user_id="ada")

    def batch(self, *flags):
        cli.main([*self.flags, *map(str, flags)])
        lines = [*map(json.loads, self.out.read_text().splitlines())]
        assert len({line["user_id"] for line in lines}) == len(lines)
        return {line["user_id"]: line for line in lines}

    def mail(self, *flags):
        return self.batch("--rail=letter", f"--public-url={PUBLIC}/", *flags)

    def follow(self, item, method="GET", headers=(), client=None):
        path, headers = item["link"].removeprefix(PUBLIC), BROWSER | dict(headers)
        answer = (client or self.client).request(
            method, path, headers=headers, follow_redirects=False
        )
        assert (answer.status_code, answer.headers["location"]) == (302, item["url"])

    def figures(self, name):
        variants = self.client.get("/rails/letter/report").json()["variants"]
        return +Counter({variant["name"]: variant[name] for variant in variants})

    def history(self, reader):
        held = self.client.get(f"/users/{reader}").json()
        return [click["article_id"] for click in held["history"]]


@pytest.fixture
def open_paper(start, bundle, tmp_path, clock, monkeypatch):
    monkeypatch.setenv("GATEFORMER_TOKEN_SECRET", SECRET)
    monkeypatch.setattr(
        "service.engine.engine.Engine", lambda *given, **more: Engine(*given, clock=clock, **more)
    )
    return lambda **store: Paper(start, bundle, tmp_path, store)


@pytest.fixture
def paper(open_paper):
    return open_paper()


def test_301_readers_get_no_story_twice_and_the_report_has_each_letter_and_click(paper):
    report(paper.client, "click", FIRST, 300)
    first, second = paper.mail(), paper.mail()
    assert len(first) == len(second) == 301
    for reader, letter in first.items():
        length = {"a": 3, "b": 4}[letter["variant"]]
        assert (ids(letter)[1], second[reader]["variant"]) == (PINNED, letter["variant"])
        assert len({*ids(letter), *ids(second[reader])} - {STORIES[1]["id"]}) == 2 * length

    clickers = [*first.values()][:20]
    for letter in clickers * 2:
        paper.follow(letter["items"][2])
        assert paper.history(letter["user_id"]) == [FIRST, ids(letter)[2]]
    readers = Counter(letter["variant"] for letter in first.values())
    assert (paper.figures("readers"), paper.figures("views")) == (readers, readers + readers)
    assert paper.figures("impressions") == {"a": 6 * readers["a"], "b": 8 * readers["b"]}
    assert paper.figures("clicks") == Counter(letter["variant"] for letter in clickers)
    positions = paper.client.get("/rails/letter/report").json()["positions"]
    assert {row["position"] for row in positions if row["clicks"]} == {3}


def test_a_letter_is_what_the_service_would_answer_with_teasers_and_reasons(paper, tmp_path):
    query = {"k": 3, "categories": ["food"], "as_of": "2030-11-15T00:00:00Z"}
    (users := tmp_path / "users.txt").write_text("\ufeffnew\r\n\r\nada\r\nnew\r\n", "utf-8")
    letters = paper.batch("--users", users, "--query", json.dumps(query), "--language=da")
    assert [*letters] == ["new", "ada"]
    for reader, letter in letters.items():
        plain = post(paper.client, user_id=reader, **query)
        explained = post(paper.client, "/explain", user_id=reader, language="da", **query)
        assert (letter.keys(), len(letter["items"])) == ({"user_id", *plain}, 3)
        for item, *theirs in zip(letter["items"], plain["items"], explained["items"], strict=True):
            assert item.items() >= theirs[0].items()
            assert item["reason"] == theirs[1]["reason"] != ""
            assert (item["abstract"], item["link"]) == (f"On {item['id']}", item["url"])


def test_letters_and_their_clicks_teach_the_site_nothing(paper, tmp_path):
    def site():
        export(paper.engine.store, tmp_path)
        feeds = [post(paper.client, user_id=reader, k=40)["items"] for reader in ("ada", None)]
        traffic = [*paper.engine.events.traffic(0, 1e10)]
        return feeds, traffic, (tmp_path / "clicks.jsonl").read_text()

    report(paper.client, "click", FIRST, user_id="bo")
    before = site()
    paper.follow(paper.mail()["bo"]["items"][0])
    assert site() == before


def test_a_trial_uses_up_nothing_and_a_copy_of_a_sent_story_is_a_repeat(paper):
    trial = paper.mail("--dry-run")["ada"]
    paper.follow(trial["items"][0])
    assert (paper.figures("views"), paper.history("ada")) == ({}, [FIRST])
    assert ids(paper.mail()["ada"]) == ids(trial)
    upload(paper.client, STORIES[-1] | {"id": "copy"})
    rest = ids(paper.mail("--query", '{"k": 100}')["ada"])
    assert rest
    assert not {"copy", *ids(trial)} & set(rest)


def test_a_story_that_is_taken_down_during_a_run_is_in_no_later_letter(paper, monkeypatch):
    report(paper.client, "click", FIRST, 9)
    letters = Mailing.letters

    def then_taken_down(*arguments, **more):
        yield from letters(*arguments, **more)
        paper.client.delete(f"/articles/{PINNED}")

    monkeypatch.setattr(batch, "AT_ONCE", 5)
    monkeypatch.setattr(Mailing, "letters", then_taken_down)
    assert [PINNED in ids(letter) for letter in paper.mail().values()] == [True] * 5 + [False] * 5


@pytest.mark.parametrize("step", ["letters", "record"])
def test_a_run_that_fails_halfway_uses_up_nothing_and_no_view_counts_twice(
    paper, monkeypatch, step
):
    report(paper.client, "click", FIRST, 9)
    due, work, calls = paper.mail("--dry-run"), getattr(Mailing, step), count()
    paper.out.unlink()

    def failing_once(*arguments, **more):
        if next(calls) == 1:
            raise StoreError("the store is down")
        return work(*arguments, **more)

    monkeypatch.setattr(batch, "AT_ONCE", 5)
    monkeypatch.setattr(Mailing, step, failing_once)
    with pytest.raises(SystemExit, match=r"the store is down\. Send nothing"):
        paper.mail()
    assert not paper.out.exists()
    letters, later = paper.mail(), paper.mail("--dry-run")
    for reader, letter in letters.items():
        assert ids(letter) == ids(due[reader])
        assert not set(ids(letter)) & set(ids(later[reader]))
        paper.follow(letter["items"][0])
    assert paper.figures("views").total() == paper.figures("clicks").total() == 10
    assert paper.figures("impressions").total() == sum(len(ids(each)) for each in due.values())


@pytest.mark.parametrize("fault", ["shutdown", "flushall"])
def test_a_batch_whose_store_fails_leaves_no_file_and_old_links_still_lead_on(
    open_paper, tmp_path, monkeypatch, fault
):
    with redis_server(tmp_path, free_port()) as url:
        paper = open_paper(redis=url)
        item = paper.mail()["ada"]["items"][0]
        paper.out.unlink()
        report(paper.client, "click", FIRST, 50)
        submit, numbers = Engine.submit, count()

        def failing_midway(*arguments):
            if next(numbers) == 20:
                getattr(redis.Redis.from_url(url), fault)()
            return submit(*arguments)

        monkeypatch.setattr(Engine, "submit", failing_midway)
        with pytest.raises(SystemExit, match="Send nothing"):
            paper.mail()
        paper.engine.follower.poll()  # the service refills a store that was emptied
        paper.follow(item)
    assert [*paper.out.parent.iterdir()] == []
    lost = 'degraded_total{reason="lost_click"} 1.0' in paper.client.get("/metrics").text
    assert lost == (fault == "shutdown")


def test_a_store_that_hangs_holds_up_no_reader_and_takes_the_click_later(paper, monkeypatch):
    item, app = paper.mail()["ada"]["items"][0], paper.client.app.middleware_stack
    answered, look_up = threading.Event(), paper.engine.store.look_up

    async def watched(scope, receive, send):
        await app(scope, receive, lambda message: answered.set() or send(message))

    monkeypatch.setattr(paper.client.app, "middleware_stack", watched)
    monkeypatch.setattr(paper.engine.store, "look_up", lambda *a: answered.wait(60) and look_up(*a))
    paper.follow(item)
    assert paper.history("ada") == [FIRST, item["id"]]


def test_only_a_persons_click_counts_and_only_for_four_weeks(paper, start, clock):
    early, late, *_ = paper.mail()["ada"]["items"]
    paper.follow(early, "HEAD")
    for headers in ({"Sec-Purpose": "prefetch"}, {"User-Agent": "Barracuda Sentinel (EE)"}):
        paper.follow(early, headers=headers)
    assert paper.figures("clicks") == {}
    restarted = start(token_secret=f"{'new-' * 10},{SECRET}", write_key="no-reader-has-this")
    for item, days in ((early, 27), (late, 2)):
        clock.now += days * DAY
        paper.follow(item, client=restarted)
    assert paper.history("ada") == [FIRST, early["id"]]


def test_a_link_tells_nothing_and_cannot_be_altered(paper, start):
    path = paper.mail()["ada"]["items"][0]["link"].removeprefix(PUBLIC)
    route, _, text = path.rpartition("/")
    assert b'"ada"' not in base64.urlsafe_b64decode(text + "==")
    changed = [text[:at] + "AB"[text[at] == "A"] + text[at + 1 :] for at in (0, 30, len(text) - 9)]
    for wrong in (*changed, text[:-8], "x", "AAAA", "é"):
        assert paper.client.get(f"{route}/{wrong}", follow_redirects=False).status_code == 404
    assert start(token_secret="other-" * 10).get(path, follow_redirects=False).status_code == 404
    assert paper.client.post("/public/readers/erase", json={"token": text}).status_code == 401


@pytest.mark.parametrize("step", ["letters", "record"])
def test_neither_a_link_nor_a_running_batch_brings_back_an_erased_reader(paper, monkeypatch, step):
    item, work = paper.mail()["ada"]["items"][0], getattr(Mailing, step)

    def after_erasure(*arguments, **more):
        paper.client.delete("/users/ada").raise_for_status()
        return work(*arguments, **more)

    monkeypatch.setattr(Mailing, step, after_erasure)
    paper.mail()
    paper.follow(item)
    assert paper.client.get("/users/ada").status_code == 404


def test_what_was_sent_is_in_a_backup_and_keeps_no_idle_reader(
    open_paper, either_store, tmp_path, clock
):
    paper = open_paper(**either_store)
    report(paper.client, "click", FIRST, user_id="bo")
    clock.now += 170 * DAY
    sent = paper.mail()
    paper.follow(sent["bo"]["items"][0])
    cli.main(["backup", f"--out={tmp_path}/backup", paper.flags[-1]])
    cli.main(["restore", f"{tmp_path}/backup", "--replace", paper.flags[-1]])
    assert not set(ids(sent["ada"])) & set(ids(paper.mail()["ada"]))
    paper.engine.store.prune(Retention(30 * DAY, 180 * DAY, 1e9, 1e9), clock.now + 20 * DAY)
    assert [*paper.engine.events.readers_who_clicked()] == ["bo"]


def test_only_the_newest_letters_are_remembered(paper, monkeypatch):
    monkeypatch.setattr("model_store.events.fold.MAILED_LIMIT", 7)
    sent = [ids(paper.batch("--query", '{"k": 3}')["ada"]) for _ in range(4)]
    assert (len({*sent[0], *sent[1], *sent[2]}), sent[3]) == (9, sent[0])


def test_it_says_what_a_missing_address_secret_or_url_means(paper, capsys, monkeypatch):
    upload(paper.client, STORIES[-1] | {"url": "javascript:alert(1)"})
    first, pinned, *_ = paper.batch("--rail=letter")["ada"]["items"]
    assert (first["link"], pinned["link"], paper.figures("views")) == (first["url"], None, {})
    said = capsys.readouterr().err
    assert ("no report counts them" in said, "1 items have no link" in said) == (True, True)
    assert paper.batch("--query", '{"categories": ["none"]}')["ada"]["items"] == []
    assert "1 letters are empty" in capsys.readouterr().err
    with pytest.raises(SystemExit, match="--public-url"):
        paper.batch("--public-url=recs.example")
    monkeypatch.delenv("GATEFORMER_TOKEN_SECRET")
    with pytest.raises(SystemExit, match="needs the service's GATEFORMER_TOKEN_SECRET"):
        paper.mail()
