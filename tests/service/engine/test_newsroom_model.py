"""A stateful property test: the service against a plain model of what is eligible."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from gateformer.wire.article import Article, moment
from gateformer.wire.schemas import Pin, Pins
from model_store.events.kinds import Event
from model_store.feed.counts import HOUR
from service.ranking.query import Query
from service.stores.base import Retention

WORDS = ["comet", "ferry", "wine", "rovers", "harbour"]
ids = st.sampled_from([f"a{number}" for number in range(24)])
sections, tags = st.sampled_from(["sport", "food", ""]), st.sampled_from(["x", "y"])
kinds = st.sampled_from(["click", "impression"])
offsets = st.none() | st.integers(-6, 3)
titles = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(" ".join)
drafts = st.tuples(
    titles, sections, st.lists(tags, max_size=2), offsets, st.none() | st.integers(-1, 9)
)
queries = st.fixed_dictionaries(
    {"k": st.integers(1, 6), "history": st.lists(ids, max_size=3)},
    optional={
        "user_id": st.just("ada"),
        "recall": st.sampled_from(["sparse", "hybrid"]),
        "candidates": st.lists(ids, min_size=5, max_size=20),
        "exclude": st.lists(ids, max_size=4),
        "categories": st.lists(sections, max_size=2),
        "tags": st.lists(tags, max_size=1),
        "mute": st.lists(st.sampled_from(WORDS), max_size=1),
        "max_age_hours": st.integers(1, 8),
        "max_per_category": st.integers(1, 3),
        "collapse_duplicates": st.just(False),
        "ranker": st.sampled_from(["relevance", "most_read", "newest"]),
        "current": ids,
        "variety": st.sampled_from([0, 1]),
    },
)


def test_no_item_is_ineligible_repeated_or_missing(start, either_store, clock):
    options = {"no_seed": True, "duplicate_similarity": 0.9999, **either_store}
    checked, began, engines = Counter(), clock.now, [start(**options).engine for _ in range(2)]

    class Newsroom(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.clock, self.engine, self.other = clock, *engines
            clock.now = began
            self.engine.store.fill([], replace=True)
            for engine in engines:
                engine.follower.poll()
            self.articles, self.stored_at, self.clicks = {}, {}, []

        def teardown(self):
            self.check_feed(self.engine, {"k": 4, "history": ["a0"]})  # whatever state was reached

        def time(self, hours):
            return None if hours is None else moment(self.clock.now + hours * HOUR)

        @rule(batch=st.dictionaries(ids, drafts, min_size=4, max_size=16))
        def upload(self, batch):
            new = {
                id_: Article(
                    id=id_,
                    title=title,
                    category=section,
                    tags=labels,
                    published_at=self.time(published),
                    expires_at=self.time(expires),
                )
                for id_, (title, section, labels, published, expires) in batch.items()
            }
            self.engine.put_articles(list(new.values()))
            self.articles |= new
            self.stored_at |= dict.fromkeys(new, self.time(0))

        @initialize()
        def start_with_articles(self):
            """Hypothesis turns rules off at random, which would leave many runs with no article."""
            self.upload(
                {f"a{n}": (WORDS[n % 5], "food" * (n % 2), ["x"], None, None) for n in range(16)}
            )

        @rule(id_=ids)
        def delete(self, id_):
            deleted = self.engine.edit(lambda desk: desk.articles.delete(id_))
            assert deleted == bool(self.articles.pop(id_, None))

        @rule(id_=ids, kind=kinds, late=st.integers(0, 30), page=st.sampled_from([None, "r"]))
        def event(self, id_, kind, late, page):
            event = Event(kind, "ada", id_, self.clock.now - late * HOUR, request_id=page)
            self.engine.add_events([event] * 3)
            self.clicks += [id_] * (kind == "click")

        @rule(pinned=st.lists(ids, max_size=3, unique=True), step=st.integers(1, 9), hours=offsets)
        def pin(self, pinned, step, hours):
            until = self.time(hours)
            pins = [
                Pin(article_id=a, position=1 + n * step, until=until) for n, a in enumerate(pinned)
            ]
            self.engine.edit(lambda desk: desk.save_pins(lambda _: Pins(pins=pins)))

        @rule(hours=st.integers(-2, 5))
        def move_the_clock_and_trim_the_log(self, hours):
            self.clock.now += hours * HOUR
            self.engine.prune(Retention(1e9, 1e9, 1e9, changes=HOUR))

        @rule(asked=st.lists(queries, min_size=3, max_size=3), elsewhere=st.booleans())
        def read_whole_feeds(self, asked, elsewhere):
            if elsewhere:
                self.other.follower.poll()
            for body in asked:
                self.check_feed(self.other if elsewhere else self.engine, body)

        @rule(id_=ids)
        def related(self, id_):
            job = self.engine.job(Query(k=100, collapse_duplicates=False), "request", trusted=True)
            answer = self.engine.related(id_, job).result()
            assert (answer is not None) == (id_ in self.articles)
            if answer:
                assert sorted(i["id"] for i in answer["items"]) == sorted(
                    self.eligible({"history": [id_]})
                )

        def check_feed(self, engine, body):
            collapsed = "candidates" not in body and "collapse_duplicates" not in body
            eligible, served, pinned, cursor = self.eligible(body), [], set(), None

            def is_told(id_, others):
                return any(id_ == b or (collapsed and self.are_one_story(id_, b)) for b in others)

            read = [id_ for id_ in self.read(body) if collapsed and id_ in self.articles]
            while True:
                answer = engine.recommend(Query(**body, cursor=cursor))
                page, cursor = answer["items"], answer["next_cursor"]
                served += [item["id"] for item in page]
                pinned |= {item["id"] for item in page if item["source"] == "pinned"}
                assert set(served) <= eligible
                scores = [item["score"] for item in page if item["source"] != "pinned"]
                assert scores == sorted(scores, reverse=True)
                cap = body.get("max_per_category", 99)
                organic = Counter(
                    i["category"] for i in page if i["id"] not in pinned and i["category"]
                )
                assert max(organic.values(), default=0) <= cap
                if len(page) < body["k"]:  # short only when nothing else qualifies
                    shown = Counter(i["category"] for i in page)
                    editions = {i["title"] for i in page if collapsed}
                    waiting = [self.articles[a] for a in eligible if not is_told(a, served + read)]
                    assert all(shown[a.category] >= cap or a.title in editions for a in waiting)
                if not cursor:
                    break
            assert len(served) == len(set(served))
            assert all(is_told(id_, served + read) for id_ in eligible)
            unpinned = [id_ for id_ in served if id_ not in pinned]
            assert not any(is_told(id_, unpinned[:n] + read) for n, id_ in enumerate(unpinned))
            checked["items"] += len(served)

        def are_one_story(self, *ids):
            one, other = (self.articles[id_] for id_ in ids)
            times = [self.articles[id_].published_at or self.stored_at[id_] for id_ in ids]
            comparable = bool(one.published_at) == bool(other.published_at)
            is_series = comparable and abs(times[0] - times[1]).total_seconds() >= 12 * HOUR
            return one.title == other.title and not is_series

        def read(self, body):
            return {*body["history"], body.get("current"), *self.clicks * ("user_id" in body)}

        def eligible(self, body):
            now = self.time(0)
            oldest = self.time(-body.get("max_age_hours", 10**5))
            read = self.read(body)
            return {
                id_
                for id_, article in self.articles.items()
                if (id_ in body["candidates"] if "candidates" in body else id_ not in read)
                and id_ not in [*body.get("exclude", ()), body.get("current")]
                and (article.published_at is None or oldest <= article.published_at <= now)
                and (article.expires_at is None or now < article.expires_at)
                and (not body.get("categories") or article.category in body["categories"])
                and (not body.get("tags") or set(article.tags) & set(body["tags"]))
                and not set(article.title.split()) & set(body.get("mute", ()))
            }

    run_state_machine_as_test(Newsroom, settings=settings(max_examples=25, stateful_step_count=40))
    assert checked["items"] > 300
