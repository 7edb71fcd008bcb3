"""The commands and their options."""

from argparse import ArgumentParser, ArgumentTypeError
from datetime import date
from pathlib import Path
from typing import Any

from tellerline import __version__
from tellerline.domain.model_versions import MODEL_NAMES

FIELDS = ("micr", "courtesy_amount", "legal_amount", "date", "payee")
NOTE_METHODS = ("aligned", "hybrid", "hierarchical")
LIST_KINDS = ("payees", "watchlist", "issued", "payers")
_MAX_REASON_LENGTH = 500
_LIST_HELP = {
    "payees": "expected payees: a table, or a .txt with one a line",
    "watchlist": "names to screen for: a list, or OFAC's SDN.CSV with ALT.CSV beside it",
    "issued": "the checks that were issued, as CSV or xlsx, for positive pay",
    "payers": "payers and their open invoices, as CSV or xlsx, to post each payment to",
    "policy": "what to send to review, as TOML, in place of the stored policy",
}


def _parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError("must be a date written as YYYY-MM-DD") from None


_DAY_OPTION: dict[str, Any] = {"metavar": "DATE", "type": _parse_day}


def _parse_positive_float(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ArgumentTypeError("must be more than 0")
    return float(text)


def _parse_reason(text: str) -> str:
    if len(text) > _MAX_REASON_LENGTH or not text.isprintable():
        raise ArgumentTypeError(f"must be at most {_MAX_REASON_LENGTH} printable characters")
    return text


def _parse_day_count(text: str) -> int:
    if not 0 <= int(text) <= 3650:
        raise ArgumentTypeError("must be from 0 to 3650")
    return int(text)


def _parse_positive_int(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be at least 1")
    return int(text)


def _parse_port(text: str) -> int:
    if not 0 <= int(text) < 1 << 16:
        raise ArgumentTypeError("must be from 0 to 65535")
    return int(text)


def _add_command(group: Any, name: str, summary: str, json: bool = True) -> ArgumentParser:
    parser: ArgumentParser = group.add_parser(name, help=summary, description=summary)
    parser.add_argument(
        "--stack", metavar="NAME", help="use a deployed stack instead of the local home"
    )
    if json:
        parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    return parser


def _add_list_options(parser: ArgumentParser, *kinds: str) -> None:
    for kind in kinds:
        parser.add_argument(
            f"--{kind}", metavar="FILE", type=Path, action="append", help=_LIST_HELP[kind]
        )


def _add_reading_options(parser: ArgumentParser) -> None:
    parser.add_argument("--country", help="the checks' country, such as US, CA or IN (default: US)")
    parser.add_argument(
        "--as-of", metavar="DATE", help="the day of presentment, as YYYY-MM-DD (default: today)"
    )
    _add_list_options(parser, "payees")
    parser.add_argument(
        "--substitution-rate",
        metavar="RATE",
        type=float,
        help="the share of accepted fields that may be wrong (default: 0.01)",
    )


def _add_names_commands(commands: Any) -> None:
    actions = commands.add_parser("names", help="compare names and list aliases").add_subparsers(
        dest="action", required=True
    )
    match = _add_command(actions, "match", "give the probability that two names are the same party")
    match.add_argument("names", metavar="NAME", nargs="*")
    match.add_argument("--pairs", metavar="FILE", type=Path, help="a table with columns a and b")
    aliases = _add_command(actions, "aliases", "list other ways in which a name is written")
    aliases.add_argument("name")
    aliases.add_argument("--count", type=int, default=15, choices=range(1, 101), metavar="N")


def _add_lists_commands(commands: Any) -> None:
    actions = commands.add_parser(
        "lists", help="manage the lists that apply to every upload"
    ).add_subparsers(dest="action", required=True)
    set_parser = _add_command(actions, "set", "store a list, and use it from now on")
    for parser in (set_parser, _add_command(actions, "clear", "stop using a list")):
        parser.add_argument("kind", choices=LIST_KINDS)
    set_parser.add_argument("files", metavar="FILE", nargs="+", type=Path)
    _add_command(actions, "show", "show the lists in use, and those before them")


def _add_deposits_commands(commands: Any) -> None:
    actions = commands.add_parser("deposits", help="list deposits, and show one").add_subparsers(
        dest="action", required=True
    )
    list_parser = _add_command(
        actions, "list", "list the deposits, with their totals and differences"
    )
    list_parser.add_argument("--day", **_DAY_OPTION, help="only those of this business day")
    list_parser.add_argument("--only", nargs="+", choices=("accepted", "held", "open", "rejected"))
    _add_command(actions, "show", "show a deposit's ticket and checks").add_argument(
        "id", metavar="ID"
    )


def _add_policy_commands(commands: Any) -> None:
    actions = commands.add_parser("policy", help="choose what goes to review").add_subparsers(
        dest="action", required=True
    )
    set_parser = _add_command(actions, "set", "store a policy, and use it from now on")
    set_parser.add_argument("file", type=Path, help="a TOML file")
    _add_command(actions, "clear", "restore the default policy")
    _add_command(actions, "show", "show the policy in use")


def _add_accounts_commands(commands: Any) -> None:
    actions = commands.add_parser("accounts", help="manage reference checks").add_subparsers(
        dest="action", required=True
    )
    enroll = _add_command(actions, "enroll", "store checks that you know to be good as references")
    enroll.add_argument("paths", metavar="IMAGE", nargs="+", type=Path)
    enroll.add_argument("--country", help="the checks' country (default: US)")
    learn = _add_command(actions, "learn", "make references of paid checks that were not returned")
    learn.add_argument(
        "--clearing-days",
        metavar="N",
        type=_parse_day_count,
        default=60,
        help="how old a check must be (default: 60)",
    )
    learn.add_argument(
        "--days",
        metavar="N",
        type=_parse_day_count,
        default=30,
        help="how many days of checks to scan (default: 30)",
    )
    learn.set_defaults(routing=None, account=None)
    list_parser = _add_command(actions, "list", "list the references")
    remove = _add_command(actions, "remove", "remove references, by id or all of an account's")
    remove.add_argument("ids", metavar="ID", nargs="*")
    for parser in (enroll, list_parser, remove):
        parser.add_argument("--routing", metavar="DIGITS", help="with --account, names the account")
        parser.add_argument("--account", metavar="DIGITS")


def _add_reason_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--reason", metavar="TEXT", type=_parse_reason, help="recorded in the history"
    )


def _add_promotion_options(parser: ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="promote even a regression")
    _add_reason_option(parser)


def _add_model_monitoring_commands(actions: Any) -> None:
    compare = _add_command(actions, "compare", "compare two versions on the same items")
    compare.add_argument("baseline", metavar="A", help="such as reader=1, or production")
    compare.add_argument("candidate", metavar="B", help="such as reader=2")
    compare.add_argument(
        "data",
        metavar="DATA",
        nargs="+",
        type=Path,
        help="labels as for `evaluate`, or plain files",
    )
    compare.add_argument("--field", choices=FIELDS, help="the images are crops of this field")
    compare.add_argument("--split", help="only the rows with this in their `split` column")
    _add_reading_options(compare)
    shadow = _add_command(actions, "shadow", "run a candidate on live items, or show its results")
    history = _add_command(actions, "history", "show who trained, promoted or rolled back, and why")
    for parser in (shadow, history):
        parser.add_argument("name", nargs="?", choices=MODEL_NAMES)
    shadow.add_argument("version", nargs="?", help="start to run this version")
    shadow.add_argument("--stop", action="store_true", help="stop running the model's candidate")
    _add_reason_option(shadow)
    drift = _add_command(actions, "drift", "show read and correction rates by day and version")
    drift.add_argument("--days", type=int, default=14, choices=range(1, 367), metavar="N")
    reprocess = _add_command(actions, "reprocess", "read a version's unexported items again")
    reprocess.add_argument("name", choices=MODEL_NAMES)
    reprocess.add_argument("version")
    reprocess.add_argument("--dry-run", action="store_true", help="only list the items")


def _add_retrain_command(commands: Any) -> None:
    retrain = _add_command(commands, "retrain", "publish a reader tuned on the reviewed checks")
    retrain.add_argument(
        "--min-new",
        type=int,
        default=100,
        metavar="N",
        help="do nothing with fewer newly reviewed checks (default: 100)",
    )
    retrain.add_argument("--minutes", type=_parse_positive_float, default=10)
    retrain.add_argument("--work", type=Path, default=Path("runs"), help="for checkpoints")
    retrain.set_defaults(job="reader", reviewed=True, sources=[], seed=1, from_scratch=False)
    retrain.set_defaults(country=None, field=None, split=None)


def _add_users_commands(commands: Any) -> None:
    actions = commands.add_parser("users", help="manage the review desk's users").add_subparsers(
        dest="action", required=True
    )
    for action, summary in (
        ("add", "add a user or replace their key, and print their access key"),
        ("remove", "remove a user"),
    ):
        _add_command(actions, action, summary).add_argument("name")
    _add_command(actions, "list", "list the users")


def _add_models_commands(commands: Any) -> None:
    actions = commands.add_parser("models", help="manage model versions").add_subparsers(
        dest="action", required=True
    )
    _add_command(actions, "list", "list every version")
    show = _add_command(actions, "show", "print a version's manifest, after verifying its files")
    publish = _add_command(actions, "publish", "store a model's directory as a new version")
    promote = _add_command(actions, "promote", "put a version into production")
    rollback = _add_command(
        actions, "rollback", "go back to the version that was in production before"
    )
    for parser in (show, promote, rollback):
        parser.add_argument("name", choices=MODEL_NAMES)
    show.add_argument("version", nargs="?", help="default: the one in production")
    promote.add_argument("version")
    for parser in (promote, publish):
        _add_promotion_options(parser)
    promote.add_argument(
        "--data",
        dest="gate_data",
        metavar="DATA",
        nargs="+",
        type=Path,
        help="also compare with production on these labels or files",
    )
    _add_reading_options(promote)
    _add_reason_option(rollback)
    _add_model_monitoring_commands(actions)
    source = publish.add_mutually_exclusive_group(required=True)
    source.add_argument("directory", nargs="?", type=Path, help="a directory with a manifest.json")
    source.add_argument(
        "--bundled", action="store_true", help="the models that come with this release"
    )
    publish.add_argument("--promote", action="store_true", help="put it into production too")


def _add_train_commands(commands: Any) -> None:
    jobs = commands.add_parser("train", help="train a model and publish it").add_subparsers(
        dest="job", required=True
    )
    notes = _add_command(jobs, "notes", "learn note designs from images")
    notes.add_argument(
        "directories",
        metavar="DIR",
        nargs="+",
        help="a subdirectory for each design, named like USD_5_2006_front",
    )
    notes.add_argument("--method", choices=NOTE_METHODS, help="default: the one in use, or aligned")
    notes.add_argument(
        "--from-scratch", action="store_true", help="discard the designs that are in production"
    )
    notes.add_argument(
        "--foreign",
        nargs="+",
        default=[],
        metavar="PATH",
        help="notes that must be refused",
    )
    notes.add_argument(
        "--credit",
        nargs=2,
        action="append",
        metavar=("DATA", "LICENCE"),
        help="name a source of the images in the manifest",
    )
    names = _add_command(jobs, "names", "build the thesaurus from names as they were keyed")
    names.add_argument(
        "files", metavar="FILE", nargs="*", help="a table, or a .txt with one a line"
    )
    names.add_argument("--data", help="also fit a new detector, on this data directory")
    finder = _add_command(jobs, "finder", "train the network that finds documents")
    finder.add_argument("--minutes", type=_parse_positive_float, default=20)
    reader = _add_command(
        jobs, "reader", "train the detectors and the recognizers, then fit the confidences"
    )
    reader.add_argument(
        "sources",
        metavar="SOURCE",
        nargs="*",
        help="fine-tune on these: cash letters, or labels as for `evaluate`",
    )
    reader.add_argument("--reviewed", action="store_true", help="fine-tune on the reviewed items")
    reader.add_argument(
        "--field", choices=FIELDS, help="the labelled images are crops of this field"
    )
    reader.add_argument(
        "--split",
        help="only the rows with this in their `split` column (default: all but dev and test)",
    )
    reader.add_argument("--country", help="the checks' country (default: US)")
    reader.add_argument(
        "--minutes", type=_parse_positive_float, default=10, help="the training time"
    )
    reader.add_argument(
        "--locator-minutes",
        type=float,
        default=90,
        help="for the detectors and the line classifier; 0 keeps those in production",
    )
    reader.add_argument(
        "--line-minutes",
        type=float,
        default=120,
        help="for the recognizers; 0 keeps those in production",
    )
    reader.add_argument("--calibration-checks", type=int, default=3000, metavar="N")
    fraud = _add_command(jobs, "fraud", "train the style networks, then fit the fraud model")
    fraud.add_argument(
        "--minutes", type=float, default=15, help="0 keeps the networks in production"
    )
    fraud.add_argument("--checks", type=int, default=4000, metavar="N", help="how many to generate")
    for parser in (finder, reader, fraud):
        parser.add_argument(
            "--data", required=parser is not reader, help="the directory of fonts, glyphs and names"
        )
        parser.add_argument(
            "--work", type=Path, default=Path("runs"), help="checkpoints; a run resumes from them"
        )
        parser.add_argument(
            "--from-scratch",
            action="store_true",
            help="do not start from the weights in production",
        )
    for parser in (notes, names, finder, reader, fraud):
        parser.add_argument("--seed", type=int, default=1)
        _add_promotion_options(parser)
        target = parser.add_mutually_exclusive_group()
        target.add_argument(
            "--promote", action="store_true", help="put the new version into production"
        )
        target.add_argument(
            "--out", metavar="DIR", help="write the model here instead of publishing it"
        )


def _add_operation_commands(commands: Any) -> None:
    review = _add_command(
        commands, "review", "open the review desk, a page on this computer", json=False
    )
    review.add_argument(
        "--port",
        type=_parse_port,
        default=0,
        metavar="N",
        help="default: any free port",
    )
    review.add_argument(
        "--no-open", dest="open", action="store_false", help="only print the address"
    )
    _add_reading_options(review)
    serve = _add_command(commands, "serve", "serve the HTTP API", json=False)
    serve.add_argument("--port", type=_parse_port, default=8000, metavar="N", help="default: 8000")
    serve.add_argument("--host", default="127.0.0.1", help="the IPv4 address (default: 127.0.0.1)")
    serve.add_argument(
        "--rate-limit",
        type=_parse_positive_int,
        default=100,
        metavar="N",
        help="requests a second (default: 100)",
    )
    status = _add_command(commands, "status", "show what is done, waiting and failed")
    status.add_argument("--day", **_DAY_OPTION, help="the totals of this business day")
    _add_command(commands, "replay", "try the failed items again")
    rescreen = _add_command(commands, "rescreen", "apply today's lists to items not yet exported")
    _add_list_options(rescreen, *LIST_KINDS)
    export = _add_command(commands, "export", "write what has not been exported, as CSV or xlsx")
    export.add_argument("file", metavar="FILE", type=Path)
    export.add_argument(
        "--postings", action="store_true", help="a row for each invoice that a check pays"
    )
    mode = export.add_mutually_exclusive_group()
    mode.add_argument("--all", action="store_true", help="a report of every item instead")
    mode.add_argument("--day", **_DAY_OPTION, help="a report of this business day instead")
    mode.add_argument("--id", metavar="EXPORT", help="the rows of an earlier export instead")
    mode.add_argument(
        "--already-paid", action="store_true", help="mark items as exported without screening them"
    )
    find = _add_command(commands, "find", "search the recorded items")
    find.add_argument("--amount")
    find.add_argument("--day", **_DAY_OPTION, help="the business day")
    for option in ("--serial", "--account", "--routing"):
        find.add_argument(option, metavar="DIGITS")
    for parser in (export, find):
        parser.add_argument("--only", nargs="+", choices=("accept", "review", "reject", "failed"))
    purge = _add_command(
        commands, "purge", "delete all stored data of some items, or of an account"
    )
    purge.add_argument("ids", metavar="ID", nargs="*")
    purge.add_argument("--routing", metavar="DIGITS", help="with --account, names the account")
    purge.add_argument("--account", metavar="DIGITS")
    purge.add_argument("--dry-run", action="store_true", help="only list what would be deleted")


def _add_sending_commands(commands: Any) -> None:
    send = _add_command(commands, "send", "write the accepted checks as an X9 image cash letter")
    send.add_argument("file", metavar="FILE", type=Path)
    send.add_argument("--origin", metavar="ROUTING", help="the bank that sends the letter")
    send.add_argument("--destination", metavar="ROUTING", help="the bank that receives it")
    send.add_argument("--profile", metavar="FILE", type=Path, help="the bank's settings, as TOML")
    send.add_argument(
        "--returns", action="store_true", help="return the rejected checks of incoming letters"
    )
    mode = send.add_mutually_exclusive_group()
    mode.add_argument("--id", metavar="EXPORT", help="an earlier letter or export, as a copy")
    mode.add_argument("--test", action="store_true", help="a test file; nothing counts as sent")
    end_of_day = _add_command(
        commands, "end-of-day", "reconcile received with sent, held, rejected"
    )
    end_of_day.add_argument("--day", **_DAY_OPTION, help="the business day (default: today's)")


def _parse_size(text: str) -> tuple[int, int]:
    width, height = map(int, text.lower().split("x"))
    return width, height


def _add_export_edge_command(commands: Any) -> None:
    export = _add_command(commands, "export-edge", "write note models as blobs and integer C")
    export.add_argument("--currency", required=True, nargs="+", action="extend", help="such as USD")
    export.add_argument("--out", required=True, metavar="DIR", type=Path)
    export.add_argument("--method", choices=NOTE_METHODS[1:], default="hybrid")
    export.add_argument("--version", help="of the note model (default: the one in production)")
    export.add_argument(
        "--size",
        type=_parse_size,
        default=(128, 48),
        metavar="WxH",
        help="the sensor's size (default: 128x48)",
    )
    export.add_argument("--channels", type=int, choices=(1, 3), default=1)
    export.add_argument(
        "--samples",
        metavar="DIR",
        type=Path,
        help="measure on these, a subdirectory for each design",
    )
    export.add_argument(
        "--foreign", nargs="+", default=[], metavar="PATH", type=Path, help="notes to be refused"
    )
    export.add_argument("--publish", action="store_true", help="publish the blobs for devices")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="tellerline", description="Read bank checks and banknotes from images."
    )
    parser.add_argument("--version", action="version", version=f"tellerline {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    process = _add_command(
        commands, "process", "decide on checks and notes, and record the results"
    )
    process.add_argument(
        "paths", metavar="PATH", nargs="+", type=Path, help="a file or a directory"
    )
    _add_reading_options(process)
    _add_list_options(process, "watchlist", "issued", "payers", "policy")
    process.add_argument(
        "--duplex",
        action="store_true",
        default=None,
        help="every page is followed by its other side, in its file or the next",
    )
    process.add_argument(
        "--declared", metavar="AMOUNT", help="the checks are one deposit, with this total"
    )
    process.add_argument("--to", metavar="ACCOUNT", help="the account that they are deposited to")
    process.add_argument("--csv", metavar="FILE", type=Path, help="also write the results here")
    process.add_argument(
        "--draw", metavar="DIR", type=Path, help="save each image with its fields drawn on it"
    )
    process.add_argument(
        "--workers", metavar="N", type=int, help="processes to use (default: one a core)"
    )

    read = _add_command(commands, "read", "read pictures of a single field")
    read.add_argument("field", choices=FIELDS)
    read.add_argument("paths", metavar="IMAGE", nargs="+", type=Path)
    _add_reading_options(read)

    evaluate = _add_command(commands, "evaluate", "measure the models against labels")
    evaluate.add_argument(
        "labels",
        metavar="LABELS",
        nargs="+",
        type=Path,
        help="a labels.jsonl, a table, a zip or directory with one, or a directory of notes",
    )
    _add_reading_options(evaluate)
    evaluate.add_argument("--field", choices=FIELDS, help="the images are crops of this field")
    evaluate.add_argument("--split", help="only the rows with this in their `split` column")
    evaluate.add_argument(
        "--report", metavar="FILE", type=Path, help="write a page of curves and errors"
    )

    for command in (process, evaluate):
        command.add_argument(
            "--model",
            dest="models",
            metavar="NAME=VERSION",
            action="append",
            help="use this version in place of the one in production",
        )

    _add_operation_commands(commands)
    _add_sending_commands(commands)
    _add_deposits_commands(commands)
    _add_names_commands(commands)
    _add_lists_commands(commands)
    _add_accounts_commands(commands)
    _add_users_commands(commands)
    _add_policy_commands(commands)
    _add_models_commands(commands)
    _add_train_commands(commands)
    _add_retrain_command(commands)
    _add_export_edge_command(commands)
    return parser
