"""`tellerline accounts`."""

from argparse import Namespace

from tellerline.domain.errors import TellerlineError, UsageError
from tellerline.ledger.references import ReferenceCheck
from tellerline.operations.enrollment import AccountNumber, parse_account_number
from tellerline.operations.reference_learning import enroll_cleared_checks
from tellerline.pipeline.context import PipelineContext
from tellerline.pipeline.enrollment import enroll_file
from tellerline_cli.context import get_actor, list_inputs, open_context, parse_options
from tellerline_cli.output import print_records, print_warning, track_progress


def _enroll_files(
    args: Namespace, context: PipelineContext, account: AccountNumber | None
) -> tuple[list[ReferenceCheck], bool]:
    """Return the new references, and whether any check was refused."""
    options, files, actor = parse_options(args, context), list_inputs(args), get_actor(args)
    references, has_refusals = [], False
    for path in track_progress(files, len(files), args.json):
        for outcome in enroll_file(path, options, context, actor, account):
            if isinstance(outcome, TellerlineError):
                print_warning(str(outcome))
                has_refusals = True
            else:
                references.append(outcome)
    return references, has_refusals


def _select_references(
    reference_ids: list[str], references: list[ReferenceCheck]
) -> list[ReferenceCheck]:
    if unknown_ids := set(reference_ids) - {reference.id for reference in references}:
        raise UsageError(f"There is no reference {', '.join(sorted(unknown_ids))}.")
    if not references:
        raise UsageError("That account has no references.")
    return [
        reference for reference in references if not reference_ids or reference.id in reference_ids
    ]


def run_command(args: Namespace) -> int:
    context, account = open_context(args), parse_account_number(args.routing, args.account)
    repository, has_refusals = context.stores.references, False
    if args.action == "remove" and not (account or args.ids):
        raise UsageError("Give the references' ids, or --routing and --account.")
    if args.action == "enroll":
        references, has_refusals = _enroll_files(args, context, account)
    elif args.action == "learn":
        stores, model_cache = context.stores, context.model_cache
        references = list(enroll_cleared_checks(stores, model_cache, args.clearing_days, args.days))
    else:
        references = list(
            repository.list_for_account(*account) if account else repository.list_all()
        )
        references.sort(key=lambda reference: (reference.routing, reference.account, reference.at))
    if args.action == "remove":
        for reference in (references := _select_references(args.ids, references)):
            repository.remove(reference)
    elif args.action == "list" and not references and not args.json:
        print("There are no references.")
    print_records([reference.model_dump(mode="json") for reference in references], args.json)
    return int(has_refusals)
