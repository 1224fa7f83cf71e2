from types import SimpleNamespace

import numpy as np
import xxhash

from service.recommend.reader_cache import WAYS, ReaderCache
from service.runtimes.base import EncodedReader, Keywords

CONFIG = SimpleNamespace(width=4, history=2, keywords=3)


def key(number):
    return xxhash.xxh3_128_digest(str(number).encode())


def vector(number):
    return np.full(4, number, np.float32)


def reader(number):
    kept = np.arange(1 + number % 6)
    return EncodedReader(vector(number), Keywords(kept // 3, kept + number, kept / 8), None, {})


def listed(encoded):
    keywords = encoded.keywords
    return [a.tolist() for a in (encoded.vector, keywords.articles, keywords.places, keywords.beta)]


def test_a_vector_and_its_keywords_are_found_by_every_worker_or_not_at_all(tmp_path):
    workers, rng = [ReaderCache(64, CONFIG, tmp_path) for _ in range(2)], np.random.default_rng(0)
    hits = 0
    for step, number in enumerate(rng.integers(100, size=2000)):
        if (found := workers[step % 2].get(key(number))) is None:
            workers[step % 2].put(key(number), reader(number))
            found = workers[1 - step % 2].get(key(number))
        else:
            hits += 1
        assert listed(found) == listed(reader(number))
    assert 1000 < hits < 1400


def test_the_vector_that_was_used_longest_ago_makes_room():
    cache = ReaderCache(WAYS, CONFIG)
    for number in range(WAYS):
        cache.put(key(number), reader(number))
    cache.get(key(0))
    cache.put(key(WAYS), reader(WAYS))
    assert [n for n in range(WAYS + 1) if cache.get(key(n)) is None] == [1]


def test_a_vector_that_is_half_written_is_a_miss(tmp_path):
    (cache := ReaderCache(8, CONFIG, tmp_path)).put(key(1), reader(1))
    (file,) = tmp_path.iterdir()
    with file.open("r+b") as table:
        table.seek(table.read().index(vector(1).tobytes()))
        table.write(vector(2)[:2].tobytes())
    assert cache.get(key(1)) is None
    cache.put(key(1), reader(1))
    assert cache.get(key(1)).vector.tolist() == [1] * 4
