from gateformer.wire.article import moment
from service.catalogue import listing
from tests.servers import upload


def listed(client, **params):
    response = client.get("/articles", params=params)
    assert response.status_code == 200, response.text
    return response.json()


def found(client, q, **params):
    return {article["id"] for article in listed(client, q=q, **params)["articles"]}


def test_pages_run_newest_first_and_neither_repeat_nor_skip_while_articles_come(client, clock):
    dated = [
        {"id": f"d{n}", "title": "Ferry", "published_at": moment(clock.now + 9 - n).isoformat()}
        for n in range(3)
    ]
    upload(client, *dated)
    page = listed(client, limit=150)
    assert (page["total"], page["articles"][0]) == (403, client.get("/articles/d0").json())
    seen = [article["id"] for article in page["articles"]]
    clock.now += 60
    upload(client, {"id": "later", "title": "Comet"})
    while cursor := page["next_cursor"]:
        page = listed(client, limit=150, cursor=cursor)
        seen += [article["id"] for article in page["articles"]]
    assert (seen[:3], len(seen), len(set(seen))) == (["d0", "d1", "d2"], 403, 403)
    assert client.get("/articles?cursor=made-up").status_code == 422


def test_a_search_matches_the_starts_of_words_and_follows_edits(start):
    client = start(no_seed=True)
    assert listed(client) == {"articles": [], "next_cursor": None, "total": 0}
    upload(
        client,
        {"id": "a", "title": "Art of the STRASSE", "abstract": "Cafés (open)", "category": "Arts"},
        {"id": "b", "title": "Heart of the harbour", "category": "arts "},
        {"id": "c", "title": "東京の天気", "category": "Weather"},
        {"id": "d", "title": "Uncategorised"},
    )
    assert found(client, "art") == found(client, "CAFÉ (straß") == {"a"}
    assert found(client, "the", category="ARTS") == {"a", "b"}
    assert found(client, "天気") == {"c"}
    assert found(client, ".*") == found(client, "art harbour") == found(client, "", category="x")
    assert found(client, ".*") == set()
    assert client.get("/categories").json()["categories"] == [
        {"name": "Arts", "articles": 2},
        {"name": "Weather", "articles": 1},
    ]
    client.delete("/articles/a")
    assert found(client, "art") == set()
    upload(client, {"id": "b", "title": "Artichokes"}, {"id": "e", "title": "Artists"})
    assert (found(client, "art"), found(client, "harbour")) == ({"b", "e"}, set())


def test_a_search_ignores_accents_but_not_the_marks_that_spell_a_word(start):
    client = start(no_seed=True)
    same = [("Café", "cafe"), ("Cafe\u0301", "CAFÉ"), ("Łódź", "lodz"), ("İzmir", "izmir")]
    same += [("Việt", "viet"), ("Αθήνα", "ΑΘΗΝΑ")]
    different = [("война", "воина"), ("が", "か"), ("कुल", "कल"), ("ข้า", "ข่า")]
    upload(client, *({"id": word, "title": word} for pair in same + different for word in pair))
    for one, other in same:
        assert found(client, one) == found(client, other) >= {one, other}
    for one, other in different:
        assert one in found(client, one) - found(client, other)


def test_a_search_finds_other_forms_of_a_word_in_titles_and_abstracts(start):
    client = start(no_seed=True)
    upload(
        client,
        {"id": "title", "title": "Schwerer Unfall auf der Autobahn"},
        {
            "id": "abstract",
            "title": "Stau am Morgen",
            "abstract": "Nach dem Unfall stehen die Züge.",
        },
        {"id": "other", "title": "Die Ware ist unfair verteilt"},
    )
    assert found(client, "Unfälle") == {"title", "abstract"}
    assert found(client, "zug unfällen") == {"abstract"}


def test_a_search_knows_the_words_of_a_script_without_spaces(start):
    client = start(no_seed=True)
    titles = [
        "東京都で大雪",
        "京都の寺に大雪",
        "新款iPad今天上市",
        "特朗普访问北京",
        "普通的朗读很特别",
    ]
    upload(client, *({"id": str(n), "title": title} for n, title in enumerate(titles)))
    assert found(client, "京都") == found(client, "大雪京都") == {"1"}
    assert found(client, "ipad") == found(client, "iPad上市") == {"2"}
    assert found(client, "特朗普") == {"3"}


def test_a_page_of_large_articles_ends_early_and_the_next_goes_on(client, monkeypatch):
    everything = [article["id"] for article in listed(client, limit=1000)["articles"]]
    monkeypatch.setattr(listing, "PAGE_BYTES", 10_000)
    pages = [listed(client, limit=1000)]
    while cursor := pages[-1]["next_cursor"]:
        pages.append(listed(client, limit=1000, cursor=cursor))
    assert len(pages) > 3
    assert [article["id"] for page in pages for article in page["articles"]] == everything
