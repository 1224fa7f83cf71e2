import os
import shutil
from pathlib import Path

import pytest

from gateformer.errors import InputError
from training.data.mind import impression_ids, read_split

NEWS = (
    'N1\tsport\t\t"Bare quote wins\tAn abstract\t\t[]\t[]\n'
    "N2\tfood\t\tSame\t\t\t[]\t[]\nN3\tfood\t\tSame\n"
)
BEHAVIORS = "1\tU1\t11/15/2019 1:05:00 PM\tN1 N1\tN2-1 N3-0\n2\tU2\t11/9/2019 12:00:00 AM\t\tN1-0\n"


def write(folder, news=NEWS, behaviors=BEHAVIORS, encoding="utf-8"):
    folder.mkdir(exist_ok=True)
    (folder / "news.tsv").write_bytes(news.encode(encoding))
    (folder / "behaviors.tsv").write_bytes(behaviors.encode(encoding))
    return folder


def test_quotes_are_text_histories_may_be_empty_and_ids_may_share_a_title(tmp_path):
    data = read_split(write(tmp_path))
    assert [article.title for article in data.articles] == ['"Bare quote wins', "Same", "Same"]
    assert [data.histories[row].tolist() for row in (0, 1)] == [[0, 0], []]
    assert (data.slates[0].tolist(), data.labels[0].tolist()) == ([1, 2], [True, False])
    assert data.summary() == {
        "articles": 3,
        "impressions": 1,
        "negatives": "shown",
        "from": "2019-11-09T00:00:00Z",
        "to": "2019-11-15T13:05:00Z",
        "readers": 2,
        "clicks": 1,
        "skipped": {},
        "clicks_used": 1,
    }


def test_readers_are_numbered_alike_in_every_process(tmp_path):
    assert read_split(write(tmp_path, NEWS, BEHAVIORS * 2)).readers.tolist() == [0, 1, 0, 1]


def test_behaviors_with_no_impression_ids_give_the_same_data(tmp_path):
    four = "".join(line.partition("\t")[2] for line in BEHAVIORS.splitlines(keepends=True))
    split = write(tmp_path / "four", NEWS, four)
    assert read_split(split).checksum() == read_split(write(tmp_path / "five")).checksum()
    assert read_split(split).found["readers"] == 2
    assert list(impression_ids(split)) == ["1", "2"]


def test_windows_files_and_the_zip_give_the_same_data(tmp_path):
    clean = read_split(write(tmp_path / "clean")).checksum()
    saved = [text.replace("\n", "\r\n\r\n") for text in (NEWS, BEHAVIORS)]
    assert read_split(write(tmp_path / "saved", *saved, "utf-8-sig")).checksum() == clean
    assert (
        read_split(Path(shutil.make_archive(tmp_path / "z", "zip", tmp_path / "clean"))).checksum()
        == clean
    )
    assert (
        read_split(write(tmp_path / "other", NEWS, BEHAVIORS.replace("N2-1", "N2-0"))).checksum()
        != clean
    )


@pytest.mark.parametrize(
    ("news", "behaviors", "message"),
    [
        (NEWS + "N4\tfood\n", BEHAVIORS, r"news.tsv, line 4: 2 tab-separated"),
        (NEWS + "N4\tfood\t\t\tno title\n", BEHAVIORS, r"news.tsv, line 4: title"),
        (NEWS + "N1\tfood\t\tOther\n", BEHAVIORS, r"news.tsv, line 4: the id 'N1'"),
        (NEWS + "N4\tfood\t\tCafé\n", BEHAVIORS, r"news.tsv, line 4: not UTF-8"),
        (
            NEWS,
            BEHAVIORS.replace("N1-0", "N9-0"),
            r"behaviors.tsv, line 2: 'N9-0' is not an article",
        ),
        (NEWS, BEHAVIORS.replace("N1-0", "N1"), r"behaviors.tsv, line 2: 'N1' lacks its -0 or -1"),
        (NEWS, BEHAVIORS.replace("11/9/", "31/9/"), r"behaviors.tsv, line 2: the time"),
        (NEWS, BEHAVIORS.replace("N2-1 N3-0", ""), r"behaviors.tsv, line 1: the impressions"),
        (NEWS, "", "no impressions"),
    ],
)
def test_a_fault_names_its_file_and_line(tmp_path, news, behaviors, message):
    with pytest.raises(InputError, match=message):
        read_split(write(tmp_path, news, behaviors, "cp1252"))


@pytest.mark.skipif(
    "MIND_SPLIT" not in os.environ, reason="set MIND_SPLIT to a real split's folder"
)
def test_every_line_of_a_real_split_is_read():
    split = Path(os.environ["MIND_SPLIT"])
    data, behaviors = read_split(split), (split / "behaviors.tsv").read_text("utf-8").splitlines()
    assert len(data.articles) == (split / "news.tsv").read_bytes().count(b"\n")
    assert data.labels.sums().tolist() == [line.split("\t")[4].count("-1") for line in behaviors]
