import argparse
from contextlib import closing

from gateformer.commands import run
from gateformer.commands.ingest import add_source_flags
from service.settings import Settings
from service.stores import open_existing_store
from service.stores.events import Events
from tests.servers import served


def test_a_sites_clicks_all_arrive_though_too_long_for_one_call_and_past_no_proxy(
    bundle, site, tmp_path, capsys, monkeypatch
):
    readers = [str(number).rjust(2000, "x") for number in range(3)]
    rows = (f"{readers[n % 3]},wine-{n % 5 + 1},{1_700_000_000 + n},9\n" for n in range(4500))
    (tmp_path / "clicks.csv").write_text("user_id,article_id,timestamp,read_time\n" + "".join(rows))
    add_source_flags(parser := argparse.ArgumentParser())
    args = parser.parse_args([f"--clicks={tmp_path / 'clicks.csv'}"])
    flags = "--model", bundle.path, "--state", tmp_path / "state", "--workers", 1
    monkeypatch.setenv("GATEFORMER_WRITE_KEY", "to-write")
    with served(*flags) as service:
        monkeypatch.setenv("http_proxy", site.url)
        # Loopback, under a name that a client does not know for it.
        run._load_clicks(
            args, Settings(model=bundle.path, host="127.1", port=service.base_url.port)
        )
    said = capsys.readouterr().out
    assert "4500 clicks stored" in said
    assert "4500 dwells stored" in said
    with closing(open_existing_store(tmp_path / "state", None)) as store:
        for reader in readers:
            times = [event.at for event in Events(store).of(reader) if event.type == "click"]
            assert (len(times), times) == (1500, sorted(times))
