"""Redis as people run it: with passwords, denied commands, replicas, Sentinel, and shared."""

from contextlib import closing
from urllib.parse import quote, urlsplit

import pytest
import redis

from loadtest.drills.faults import watched
from loadtest.drills.site import Site
from loadtest.processes import eventually, free_port
from service.stores import open_store
from service.stores.backups import read_backup
from service.stores.base import FORMAT, PINS, StoreError
from service.stores.events import Events
from service.stores.redis.keys import TAG
from tests.fixtures.regenerate import STORES, contents, write_everything
from tests.servers import need, post, redis_server, report, upload
from tests.service.stores.conftest import FOREVER


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        *((f"redis://:SEC{mark}RET@127.0.0.1:1", "in a password, write") for mark in "/#?["),
        *((f"redis://:12{mark}SECRET@127.0.0.1:1", "in a password, write") for mark in "/#?"),
        ("redis://:SECRET@127.0.0.1:1/site-b", "--namespace"),
        ("redis://:SECRET@127.0.0.1:1?socket_timeout=soon", "options"),
        ("redis://:SECRET@127.0.0.1:1?colour=red", "options"),
        ("redis://:SECRET@127.0.0.1:1?decode_responses=1", "decode_responses"),
        ("http://:SECRET@127.0.0.1:1", "must start with redis://"),
        ("redis+sentinel://:SECRET@127.0.0.1:1", "name the primary"),
        ("redis+sentinel://:SECRET@127.0.0.1:1/main/site-b", "must be a number"),
    ],
)
def test_a_bad_url_is_refused_by_its_fault_and_keeps_its_password(url, cause, tmp_path):
    with pytest.raises(StoreError, match=cause) as refused:
        open_store(tmp_path, url)
    assert not any(part in str(refused.value) for part in ("SEC", "RET"))
    assert refused.value.__cause__ is None


def test_a_managed_redis_that_denies_commands_does_everything_and_raises_no_alert(start, tmp_path):
    with redis_server(tmp_path, free_port()) as url:
        rules = "on", ">p/#?", "~*", "+@all", "-@dangerous"
        redis.Redis.from_url(url).execute_command("ACL SETUSER site", *rules)
        url = url.replace("//", f"//site:{quote('p/#?', safe='')}@")
        client = start(redis=url)
        client.engine.run_upkeep(FOREVER)
        report(client, "click", "wine-1", user_id="ada")
        assert post(client, user_id="ada")["degraded"] == []
        assert client.delete("/users/ada").status_code == 204
        assert "gateformer_store_unsafe_settings 0.0" in client.get("/metrics").text
        client.engine.upkeep.stop()
        with closing(open_store(tmp_path, url)) as store:
            store.fill([], replace=True)
            write_everything(store)
            written = contents(store)
            store.fill(read_backup(STORES / f"{FORMAT}/backup.gz"), replace=True)
            assert contents(store) == written


def test_a_replica_is_refused_at_the_start_and_shows_if_it_becomes_one(start, tmp_path):
    with redis_server(tmp_path, free_port()) as url:
        client, raw = start(redis=url), redis.Redis.from_url(url)
        client.engine.run_upkeep(FOREVER)
        raw.replicaof("127.0.0.1", free_port())
        eventually(lambda: client.get("/readyz").json()["degraded"] == ["read_only_store"])
        assert "gateformer_store_read_only 1.0" in client.get("/metrics").text
        assert "replica" in client.put("/pins", json={"pins": []}).json()["detail"]
        with pytest.raises(StoreError, match="read-only replica"):
            start(redis=url).engine.run_upkeep(FOREVER)
        raw.config_set("maxmemory", 1)
        raw.replicaof("NO", "ONE")
        eventually(lambda: client.get("/readyz").json()["degraded"] == ["store_full"], seconds=60)
        client.engine.upkeep.stop()


def test_a_cluster_serves_only_if_one_address_has_all_the_keys(start, tmp_path):
    """Like a proxy's, its scripts may touch no key outside the slot of those that they declare."""
    flags = "--cluster-enabled", "yes", "--cluster-port", free_port()
    with redis_server(tmp_path, free_port(), *flags) as url:
        with pytest.raises(StoreError, match="this is a Redis Cluster"):
            open_store(tmp_path, url)
        raw = redis.Redis.from_url(url)
        raw.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        eventually(lambda: raw.exists("any") == 0, redis.exceptions.ClusterDownError)
        with closing(open_store(tmp_path, url)) as store:
            write_everything(store)
            written = contents(store)
            store.fill([*store.dump()], replace=True)
            assert contents(store) == written
            assert store.delete_reader("ada")


def test_with_sentinel_a_write_is_acknowledged_only_once_the_replica_has_it(bundle, tmp_path):
    need("redis-server")
    site = Site(bundle, tmp_path)
    with site.redis(), watched(site, 1, 60_000) as url, closing(open_store(tmp_path, url)) as store:
        eventually(lambda: store.check_writable() or store._redis.awaits_replica)
        with redis.Redis(port=site.redis_port) as primary:
            replica = redis.Redis(port=primary.info("replication")["slave0"]["port"])
        eventually(lambda: store.put_document(PINS, "", b"copied", 0), StoreError)
        assert replica.hget(f"gateformer:{TAG}documents:pins", "") == b"copied"
        replica.shutdown(nosave=True)
        with pytest.raises(StoreError, match="no replica has confirmed"):
            store.put_document(PINS, "", b"alone", 0)
        with pytest.raises(StoreError, match="no replica has confirmed"):
            store.delete_reader("ada")


def test_a_primary_that_is_well_is_reached_while_no_sentinel_can_name_it(start, bundle, tmp_path):
    """Open connections go on working then, so `/readyz` would give no sign of a failure."""
    need("redis-server")
    site = Site(bundle, tmp_path)
    with site.redis(), watched(site, 1, 60_000) as url:
        with pytest.raises(StoreError, match=r"give a Sentinel as redis\+sentinel://"):
            open_store(tmp_path, f"redis://{urlsplit(url).netloc}")
        report(client := start(redis=url), "click", "wine-1", user_id="ada")
        redis.Redis(port=urlsplit(url).port).sentinel_remove("site")
        client.engine.store._redis._patient.connection_pool.disconnect()  # as if all were in use
        client.engine.follower.poll()
        assert client.get("/readyz").json()["degraded"] == []
        assert client.get("/users/ada").status_code == 200


def test_two_sites_share_one_redis_and_the_default_keeps_its_keys(start, redis_url):
    sites = [start(redis=redis_url, namespace=name) for name in ("", "a", "a-b")]
    for number, site in enumerate(sites):
        upload(site, {"id": "own", "title": f"Site {number}"})
        report(site, "click", f"wine-{number + 1}", user_id="ada")
    sites[0].engine.store.fill(list(sites[0].engine.store.dump()), replace=True)
    sites[1].engine.store.fill([], replace=True)
    assert sites[1].get("/users/ada").status_code == 404
    for number in (0, 2):
        store = sites[number].engine.store
        assert f"Site {number}".encode() in store.articles(["own"], "")[0].body
        assert [click.article_id for click in Events(store).reader("ada").clicks] == [
            f"wine-{number + 1}"
        ]
    prefixes = {key.split(b":")[0] for key in redis.Redis.from_url(redis_url).scan_iter()}
    assert prefixes == {b"gateformer", b"gateformer-a", b"gateformer-a-b"}
