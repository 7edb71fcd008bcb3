"""`tellerline send`."""

import shutil
from argparse import Namespace
from tempfile import TemporaryFile

from tellerline.domain.errors import UsageError
from tellerline.domain.plurals import format_count
from tellerline.operations.export import Exporter, require_confirmed_export
from tellerline.operations.sending import LetterReport, LetterSender, require_unused_path
from tellerline.storage.local_files import replace_atomically
from tellerline.tables.toml_files import read_toml_model
from tellerline.x9.profiles import BankProfile, parse_routing
from tellerline_cli.context import get_actor, open_context
from tellerline_cli.export import lock_output_file
from tellerline_cli.output import print_json, print_warning


def _load_profile(args: Namespace) -> BankProfile:
    profile = read_toml_model(args.profile, BankProfile) if args.profile else BankProfile()
    for name in ("origin", "destination"):
        if (value := getattr(args, name)) is not None:
            try:
                profile = profile.model_copy(update={name: parse_routing(value)})
            except ValueError as error:
                raise UsageError(f"--{name} {error}.") from None
    return profile


def _write_unclaimed_letter(args: Namespace, sender: LetterSender) -> LetterReport:
    require_unused_path(args.file)
    with TemporaryFile(dir=args.file.parent) as stream:
        report = sender.write_copy(stream, args.id) if args.id else sender.write_test_letter(stream)
        if report.total.item_count:
            stream.seek(0)
            with replace_atomically(args.file) as path, path.open("wb") as target:
                shutil.copyfileobj(stream, target)
    return report


def _describe_report(args: Namespace, report: LetterReport) -> str:
    if not report.total.item_count:
        return "There is nothing to send, so no file was written."
    item_text = format_count(report.total.item_count, "return" if args.returns else "check")
    text = f"{args.file} has {item_text} for {report.total.format_amounts()}."
    if report.summary:
        return f"{report.summary.id}: {text}"
    return f"{text} It is {'a copy: do not send it twice' if args.id else 'marked as a test'}."


def run_command(args: Namespace) -> int:
    profile, context = _load_profile(args), open_context(args)
    exporter = Exporter(context.stores, context.screener, get_actor(args), print_warning)
    sender = LetterSender(exporter, profile, args.returns)
    if args.id:
        require_confirmed_export(context.stores, args.id)
    with lock_output_file(args, context):
        if args.id or args.test:
            report = _write_unclaimed_letter(args, sender)
        else:
            report = sender.send_letter(args.file)
    if args.json:
        export_id = report.summary.id if report.summary else args.id
        print_json(
            {
                "id": export_id if report.total.item_count else None,
                "file": str(args.file) if report.total.item_count else None,
                **report.total.to_json(),
                "unsent": report.unsent_count,
            }
        )
    else:
        print(_describe_report(args, report))
    return int(report.unsent_count > 0)
