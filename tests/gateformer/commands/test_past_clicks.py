from contextlib import closing

import gateformer
from gateformer.commands.past_clicks import load_clicks
from gateformer.files.tables import FileOptions
from service.stores import open_existing_store
from service.stores.events import Events
from tests.servers import served


def test_clicks_with_ids_too_long_for_one_call_all_arrive(bundle, tmp_path, capsys):
    readers = [str(number).rjust(2000, "x") for number in range(3)]
    rows = (f"{readers[n % 3]},wine-{n % 5 + 1},{1_700_000_000 + n},9\n" for n in range(4500))
    (tmp_path / "clicks.csv").write_text("user_id,article_id,timestamp,read_time\n" + "".join(rows))
    with (
        served("--model", bundle.path, "--state", tmp_path / "state", "--workers", 1) as service,
        gateformer.Client(str(service.base_url)) as client,
    ):
        load_clicks([tmp_path / "clicks.csv"], FileOptions(), client)
    said = capsys.readouterr().out
    assert "4500 clicks stored" in said
    assert "4500 dwells stored" in said
    with closing(open_existing_store(tmp_path / "state", None)) as store:
        for reader in readers:
            times = [event.at for event in Events(store).of(reader) if event.type == "click"]
            assert (len(times), times) == (1500, sorted(times))
