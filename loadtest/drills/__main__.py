"""Run one drill, and print its figures as JSON. The status is 1 if a promise was not kept."""

import argparse
import json
import sys
from pathlib import Path
from pkgutil import resolve_name

from gateformer.errors import InputError, one_line_errors
from gateformer.scratch import scratch_folder
from model_store.bundle import Bundle

DRILLS = {
    "overload": "overload:overload",
    "upload": "overload:upload",
    "limits": "limits:limits",
    "fakes": "fakes:fakes",
    "redis": "faults:redis_faults",
    "failover": "faults:failover",
    "kills": "kills:kills",
    "erasure": "erasure:erasure",
    "promotions": "promotions:promotions",
    "rails": "rails:rails",
    "report": "rails:report",
    "schema": "schema:schema",
    "soak": "overload:soak",
    "sizing": "sizing:sizing",
}
"""Each one's module and function."""


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m loadtest.drills",
        description=__doc__,
        epilog="Other flags go to the service.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("drill", choices=DRILLS)
    add("--model", type=Path, required=True, metavar="MODELS", help="it is copied, never changed")
    add("--other", type=Path, metavar="MODELS", help="for promotions: a second version")
    add("--old", type=Path, metavar="FOLDER", help="for kills: an older store.sqlite and dump.rdb")
    add(
        "--store", choices=("redis", "sqlite"), default="redis", help="where a drill can use either"
    )
    add("--rate", type=float, default=100, help="requests a second during faults (100)")
    args, flags = parser.parse_known_args()
    with one_line_errors(), scratch_folder() as folder:
        from loadtest.drills.site import Site

        if any(flag.startswith(("--ho", "--red", "--sta")) for flag in flags):
            raise InputError("a drill runs only on loopback, with a store of its own")
        site = Site(Bundle.open(args.model).verify(), folder, args.rate, flags, args.store)
        other = Bundle.open(args.other or args.model)
        if args.drill == "promotions" and other.manifest.version == site.bundle.manifest.version:
            raise InputError("promotions needs another version, as --other MODELS")
        drill = resolve_name(f"loadtest.drills.{DRILLS[args.drill]}")
        own = {"kills": {"old": args.old}, "promotions": {"other": other}}
        figures = drill(site, **own.get(args.drill, {}))
    print(json.dumps(figures, indent=2))
    sys.exit(not all(figures["kept"].values()))


if __name__ == "__main__":
    main()
