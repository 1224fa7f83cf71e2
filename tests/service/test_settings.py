import argparse

import pytest

from gateformer.errors import InputError
from service.flags import add_flags, from_flags
from service.settings import Settings


def parsed(*flags):
    add_flags(parser := argparse.ArgumentParser(), Settings)
    return from_flags(parser.parse_args(["--model", "models", *flags]), Settings)


def service_links(service, protocol):
    """What the kubelet gives each pod for one Service, whose ports are named as our settings."""
    url, port = f"{protocol}://10.96.0.7:6379", f"PORT_6379_{protocol.upper()}"
    links = {"SERVICE_HOST": "10.96.0.7", "SERVICE_PORT": "6379", "PORT": url, port: url}
    links |= {f"{port}_PROTO": protocol, f"{port}_PORT": "6379", f"{port}_ADDR": "10.96.0.7"}
    links |= {f"SERVICE_PORT_{name.upper()}": "6379" for name in Settings.model_fields}
    return {f"{service.upper()}_{name}": value for name, value in links.items()}


@pytest.mark.parametrize("protocol", ["tcp", "udp", "sctp"])
def test_no_kubernetes_service_changes_a_setting(monkeypatch, protocol):
    before = parsed()
    names = [f"gateformer_{name}".split("_") for name in Settings.model_fields]
    for service in {"_".join(words[:end]) for words in names for end in range(1, len(words) + 1)}:
        for name, value in service_links(service, protocol).items():
            monkeypatch.setenv(name, value)
    assert parsed() == before
    assert parsed("--port", "9000").port == 9000
    with pytest.raises(InputError, match="--port"):
        parsed("--port", "tcp://127.0.0.1:9000")


def test_a_namespace_is_a_plain_name_within_a_redis(monkeypatch):
    assert parsed("--redis", "redis://cache", "--namespace", "site_B-2").namespace == "site_B-2"
    for name in ("a:b", "a*", "é", "a\n", "a" * 65):
        with pytest.raises(InputError, match=r"--namespace .* at most 64"):
            parsed("--redis", "redis://cache", "--namespace", name)
    with pytest.raises(InputError, match="needs --redis"):
        parsed("--namespace", "a")
    monkeypatch.setenv("GATEFORMER_REDIS", "redis://cache")
    monkeypatch.setenv("GATEFORMER_NAMESPACE", "a")
    assert (parsed().namespace, parsed("--state", "here").namespace) == ("a", "")


def test_a_token_secret_is_long_is_no_key_and_is_never_shown(monkeypatch):
    first, second = "1" * 32, "2" * 32
    monkeypatch.setenv("GATEFORMER_READ_KEY", "r" * 32)
    monkeypatch.setenv("GATEFORMER_TOKEN_SECRET", f"{first}, {second}\n")
    assert parsed().token_secrets == [first, second]
    assert first not in repr(parsed())
    for text in (first[1:], f"{first},", f"{first} {second}", f"{first},{'r' * 32}"):
        monkeypatch.setenv("GATEFORMER_TOKEN_SECRET", text)
        with pytest.raises(InputError, match=r"^GATEFORMER_TOKEN_SECRET") as refusal:
            parsed()
        assert first[1:] not in str(refusal.value)


@pytest.mark.parametrize("text", ["*", "proxy.internal", "10.0.0.1/8"])
def test_a_trusted_proxy_is_an_address_or_a_network(text):
    with pytest.raises(InputError, match="--trusted-proxies"):
        parsed("--trusted-proxies", text)


def test_editors_keys_are_told_apart_and_no_fault_shows_one(monkeypatch):
    monkeypatch.setenv("GATEFORMER_WRITE_KEY", "hush-w")
    monkeypatch.setenv("GATEFORMER_EDITOR_KEYS", " Åse Ødegård : hush-a, 李:hush:b,\n")
    assert parsed().keys == {
        "write": "hush-w",
        "editor Åse Ødegård": "hush-a",
        "editor 李": "hush:b",
    }
    assert "hush" not in repr(parsed())
    for text, fault in {
        ",": "1: write a name",
        "hush-a": "1: write a name",
        "ann:hush-a,:hush-b": "2: write a name",
        "ann:hush-a bo:hush-b": "1: a key is printable",
        "ann:hush-é": "1: a key is printable",
        f"{'hush' * 17}:ann": "1: a name is at most",
        "ann:hush-a,ann:hush-b": "2: the name is taken",
        "write key:hush-a": "1: the name is taken",
        "ann:hush-a,bo:hush-a": "2: the key must differ",
        "ann:hush-w": "1: the key must differ",
    }.items():
        monkeypatch.setenv("GATEFORMER_EDITOR_KEYS", text)
        with pytest.raises(InputError, match=f"^GATEFORMER_EDITOR_KEYS: .*editor {fault}") as error:
            parsed()
        assert "hush" not in str(error.value)
    monkeypatch.setenv("GATEFORMER_EDITOR_KEYS", f"ann:{'a' * 32}")
    monkeypatch.setenv("GATEFORMER_TOKEN_SECRET", "a" * 32)
    with pytest.raises(InputError, match="must differ from the keys"):
        parsed()
