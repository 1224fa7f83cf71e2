"""What `run` keeps in a site's folder."""

import errno
import os

import pytest

from gateformer.commands import backup, site
from gateformer.commands.source import Source
from gateformer.errors import InputError
from gateformer.files.tables import FileOptions
from gateformer.wire.article import Article
from service.settings import StoreSettings
from tests.servers import report


def test_keys_are_private_and_last_and_a_variable_wins_and_is_not_written(tmp_path, monkeypatch):
    def started(**variables):
        monkeypatch.setattr(os, "environ", variables)
        site.adopt_keys(tmp_path)
        assert path.stat().st_mode & 0o777 == 0o600
        return {name: os.environ[name] for name in site.SECRETS}

    path = tmp_path / "keys.env"
    first = started(GATEFORMER_READ_KEY="given", GATEFORMER_WRITE_KEY="")
    assert dict(line.split("=") for line in path.read_text().split()) == {
        name: value for name, value in first.items() if value != "given"
    }
    path.chmod(0o644)
    second = started(GATEFORMER_WRITE_KEY="other")
    assert {name for name in first if first[name] != second[name]} == {
        "GATEFORMER_READ_KEY",
        "GATEFORMER_WRITE_KEY",
    }
    assert started() == second | {"GATEFORMER_WRITE_KEY": first["GATEFORMER_WRITE_KEY"]}


def test_keys_may_be_on_a_read_only_volume(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    (tmp_path / "keys.env").write_text("".join(f"{name}=kept\n" for name in site.SECRETS))
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "chmod", refuse)
    site.adopt_keys(tmp_path)
    assert os.environ == dict.fromkeys(site.SECRETS, "kept")


def test_a_feed_and_a_file_allow_their_own_sites_even_once_they_are_down(request, tmp_path):
    server = request.getfixturevalue("site")
    server.pages["/rss"] = b"""<rss version="2.0"><channel><link>https://news.example/en</link>
        <item><title>Ours</title><link>https://www.news.example/1</link></item>
        <item><title>Ours too</title><link>https://www.news.example/2</link></item>
        <item><title>A guest's</title><link>https://other.example/3</link></item></channel></rss>"""
    (file := tmp_path / "a.csv").write_text("id,title,url\n1,Tide,https://b.example:8443/1\n")

    def origins():
        sources = [Source(a, FileOptions(), "test") for a in (f"{server.url}/rss", str(file))]
        return site.origins(tmp_path, sources, {})

    expected = ["https://b.example:8443", "https://news.example", "https://www.news.example"]
    assert origins() == expected
    asked = len(server.answered)
    file.unlink()
    assert (origins(), len(server.answered)) == (expected, asked)


def test_the_first_model_has_a_story_once_though_several_sources_list_it():
    ids = {"https://c.example/rss": "urn:7", "https://c.example/map": "/7", "a.csv": "7"}
    story = {"title": "Tide", "url": "https://c.example/7"}
    listed = {name: [Article(id=id_, **story)] for name, id_ in ids.items()}
    assert [*site.each_story_once(listed)] == ["7"]


def test_old_backups_go_but_never_for_one_of_a_store_that_has_lost_its_data(start, tmp_path):
    folder, client = tmp_path / "backups", start()
    settings = StoreSettings(state=tmp_path / "state")
    report(client, "click", "wine-1", user_id="ada")
    for day in range(1, 10):
        backup.back_up_dated(settings, folder)
        max(folder.iterdir()).rename(folder / f"2020-01-0{day}T000000Z.backup")
        client.delete("/users/ada")  # all of its readers, but too few to tell of a loss
    kept = sorted(folder.iterdir())
    assert [path.name[9] for path in kept] == [*"3456789"]

    start(state=tmp_path / "new", no_seed=True).put("/pins", json={"pins": []})
    with pytest.raises(InputError, match="holds 400 articles and the store only 0"):
        backup.back_up_dated(StoreSettings(state=tmp_path / "new"), folder)
    assert sorted(folder.iterdir()) == kept
