"""`tellerline names`."""

from argparse import Namespace

from tellerline.domain.errors import UsageError
from tellerline.names.model import NamesModel
from tellerline.tables.reading import read_table
from tellerline_cli.context import open_context
from tellerline_cli.output import print_records


def _read_pairs(args: Namespace) -> list[tuple[str, str]]:
    if args.pairs and not args.names:
        return [(row["a"], row["b"]) for _, row in read_table(args.pairs, {"a": ["a"], "b": ["b"]})]
    if args.pairs or len(args.names) != 2:
        raise UsageError("Give two names, each in quotes, or --pairs FILE.")
    return [(args.names[0], args.names[1])]


def run_command(args: Namespace) -> int:
    model = open_context(args).model_cache.load(NamesModel, "names")
    if args.action == "match":
        pairs = _read_pairs(args)
        scored_pairs = zip(pairs, model.score_pairs(pairs), strict=True)
        print_records(
            [
                {"a": name_a, "b": name_b, "probability": round(probability, 6)}
                for (name_a, name_b), probability in scored_pairs
            ],
            args.json,
        )
    else:
        aliases = model.generate_aliases(args.name, args.count)
        print_records([{"alias": alias, "weight": weight} for alias, weight in aliases], args.json)
    return 0
