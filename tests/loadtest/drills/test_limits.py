from loadtest.drills.limits import limits
from loadtest.drills.site import Site


def test_every_request_at_the_limits_is_answered_or_refused_as_stated(bundle, tmp_path):
    """What it costs depends on the machine, and is left to the full drill."""
    figures = limits(Site(bundle, tmp_path), large=5, runs=1, feeds=30, paths=["/explain"])
    assert not figures["unexpected"]
    assert figures["kept"]["at most 16 MiB"]
    assert figures["cases"] > 50
