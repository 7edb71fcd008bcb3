"""`tellerline export-edge`."""

from argparse import Namespace

from tellerline.domain.errors import TellerlineError
from tellerline_cli.context import open_context, require_train_extra
from tellerline_cli.output import print_json, print_table, print_warning


def run_command(args: Namespace) -> int:
    with require_train_extra():
        from tellerline_training.edge.export import ExportOptions, export_edge
        from tellerline_training.edge.publishing import get_manifest_key, publish_blobs
        from tellerline_training.edge.sensor import Sensor

    (width, height), stores = args.size, open_context(args).stores
    sensor = Sensor(width, height, args.channels)
    version = args.version or stores.registry.get_production_versions()["notes"]
    stores.registry.require_version("notes", version)
    currency_codes = [
        code.strip().upper() for argument in args.currency for code in argument.split(",")
    ]
    options = ExportOptions(args.method, sensor, args.samples, args.foreign)
    exports = export_edge(
        stores.registry.load("notes", version), version, currency_codes, options, args.out
    )
    for export in exports.values():
        if args.json:
            print_json(export.report)
            continue
        rows = (
            (name.replace("_", " "), len(value) if isinstance(value, list) else value)
            for name, value in export.report.items()
        )
        print_table(("", ""), rows)
    if not args.json:
        print(f"\nBuild the example with `make -C {args.out / 'example'}`.")
    defect_text = "; ".join(filter(None, (export.find_defect() for export in exports.values())))
    if defect_text and args.publish:
        raise TellerlineError(f"{defect_text}. Nothing was published.")
    if defect_text:
        print_warning(f"{defect_text}: do not ship it as it is.")
    if args.publish:
        blobs = {code: export.blob for code, export in exports.items()}
        manifest = publish_blobs(stores.models, sensor, blobs, version)
        if not args.json:
            print(f"Published in {get_manifest_key(sensor)}, at sequence {manifest.sequence}.")
    return 0
