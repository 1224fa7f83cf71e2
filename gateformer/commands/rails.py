"""List, change and report on the rails of a running service."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from gateformer.client import Client, ServiceError
from gateformer.commands import rail_tables, tables
from gateformer.commands.connection import URL_HELP, WRITE_KEY, connection, json_object
from gateformer.errors import InputError, harmless, warn
from gateformer.options import ReportOptions
from gateformer.wire.rails import Rail, RailBody

ARTICLES_IN_A_TABLE = 10
ADDED_BY_SHOW = {"etag", *Rail.model_fields} - RailBody.model_fields.keys()
Action = Callable[[Client, argparse.Namespace], None]


def main(argv: Sequence[str], prog: str) -> None:
    keys = f"A service's key is taken from {WRITE_KEY}."
    parser = argparse.ArgumentParser(prog, description=__doc__, epilog=keys)
    parser.add_argument("--url", help=URL_HELP)
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    def action(name: str, run: Action, purpose: str) -> argparse.ArgumentParser:
        own = actions.add_parser(name, help=purpose, description=purpose, epilog=keys)
        own.set_defaults(run=run)
        own.add_argument("--url", default=argparse.SUPPRESS, help=URL_HELP)
        if run is not _list:
            own.add_argument("name", metavar="NAME")
        return own

    as_json = "print the API's answer in place of tables"
    add = action("list", _list, "print every rail").add_argument
    add("--json", action="store_true", help=as_json)

    action("show", _show, "print a rail as JSON, which put takes back")

    add = action("put", _put, "add or replace a whole rail").add_argument
    add("file", metavar="FILE", help="the rail as JSON, or - for standard input")
    add("--new", action="store_true", help="refuse to replace a rail that exists")

    add = action("winner", _winner, "end the test with everyone on one variant").add_argument
    add("variant", metavar="VARIANT")
    add("--test", metavar="ID", help="refuse unless this test is still running")

    action("delete", _delete, "remove a rail, with all its reports")

    report = action("report", _report, "print a rail's figures, and which variant leads")
    add = report.add_argument
    add("--from", dest="first", type=day, metavar="DAY", help="the first day, in UTC")
    add("--to", dest="last", type=day, metavar="DAY", help="the last day, which is included")
    add("--test", metavar="ID", help="an earlier test, from the list that show prints")
    rows = f"the most rows of articles ({ARTICLES_IN_A_TABLE} in a table, or else 1000)"
    add("--articles", type=int, metavar="N", help=rows)
    add = report.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help=as_json)
    add("--csv", action="store_true", help="print one table for a spreadsheet")

    args = parser.parse_args(argv)
    with connection(args.url, WRITE_KEY) as client:
        args.run(client, args)


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a day like 2026-03-31") from None


def _list(client: Client, args: argparse.Namespace) -> None:
    (tables.print_json if args.json else rail_tables.print_rails)(client.rails())


def _show(client: Client, args: argparse.Namespace) -> None:
    rail = client.rail(args.name)
    print(json.dumps({"etag": rail.etag, **rail.model_dump(mode="json")}, indent=2))


def _put(client: Client, args: argparse.Namespace) -> None:
    is_piped = args.file == "-"
    text = sys.stdin.buffer.read() if is_piped else Path(args.file).read_bytes()
    given = json_object(text, "standard input" if is_piped else args.file, '{"query": {"k": 6}}')
    body = RailBody.model_validate({k: v for k, v in given.items() if k not in ADDED_BY_SHOW})
    is_shown = given.get("etag") and given.get("name") == args.name and not args.new
    tag = str(given["etag"]) if is_shown else None
    tests_before = {rail.test for rail in client.rails().rails}
    try:
        rail = client.put_rail(args.name, only_new=args.new, if_match=tag, **dict(body))
    except ServiceError as error:
        if not (tag and error.status == 412):
            raise
        advice = "show it again, or remove the file's etag line to save it anyway"
        raise InputError(f"{error.detail}; {advice}") from None
    print(f"Saved the rail {rail.name}.")
    if rail.variants:
        state = "goes on" if rail.test in tests_before else "has started"
        print(f"The test {rail.test} {state}: {', '.join(rail_tables.shares(rail))}.")
    for warning in rail.warnings:
        warn(warning)


def _winner(client: Client, args: argparse.Namespace) -> None:
    rail = client.choose_winner(args.name, args.variant, test=args.test)
    print(f"Everyone now gets {harmless(args.variant)} on the rail {rail.name}.")
    print(f"The report of its test stays, under --test {rail.tests[-2].id}.")


def _delete(client: Client, args: argparse.Namespace) -> None:
    client.delete_rail(args.name)
    print(f"Deleted the rail {harmless(args.name)} and its reports.")


def _report(client: Client, args: argparse.Namespace) -> None:
    options = ReportOptions(first=args.first, last=args.last, test=args.test)
    if args.articles is not None:
        options["articles"] = args.articles
    if args.csv:
        _print_csv(client.rail_report_csv(args.name, **options))
    elif args.json:
        tables.print_json(client.rail_report(args.name, **options))
    else:
        report = client.rail_report(args.name, **options)
        rail_tables.print_report(report, options.get("articles", ARTICLES_IN_A_TABLE))


def _print_csv(text: str) -> None:
    """A file gets the service's own bytes, with the mark without which Excel garbles accents."""
    if sys.stdout.isatty():
        print(*map(harmless, text.removesuffix("\r\n").split("\r\n")), sep="\n")
    else:
        sys.stdout.buffer.write(text.encode("utf-8-sig"))
