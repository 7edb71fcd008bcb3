"""`make sandbox`: upload files to the stack on moto, and print the states that each entered."""

from argparse import ArgumentParser
from pathlib import Path

from infra.sandbox.stack import start_sandbox
from tellerline.aws.uploads import INCOMING_PREFIX
from tellerline.storage.local_files import list_input_files
from tellerline_cli.output import print_table
from tellerline_cli.report import RESULT_HEADINGS, format_result_row


def main() -> None:
    parser = ArgumentParser(prog="python -m infra.sandbox", description=__doc__)
    parser.add_argument("paths", metavar="PATH", nargs="+", type=Path)
    parser.add_argument("--country")
    parser.add_argument("--as-of", metavar="DATE")
    args = parser.parse_args()
    files = list_input_files(args.paths)
    if missing := [str(path) for path in files if not path.is_file()]:
        parser.error(f"no such file: {', '.join(missing)}")
    metadata = {
        name: value for name, value in (("country", args.country), ("as-of", args.as_of)) if value
    }
    print("Creating the resources of template.yaml on moto ...", flush=True)
    with start_sandbox() as stack:
        for path in files:
            print(f"\n{INCOMING_PREFIX}{path.name}\n  S3 > SQS", end="", flush=True)
            run_id = stack.put_upload(INCOMING_PREFIX + path.name, path.read_bytes(), **metadata)
            stack.wait_until_idle()
            print("".join(f" > {state}" for state in stack.list_entered_states(run_id)))
            for event in (e for e in stack.receive_events() if "decision" in e["detail"]):
                print(
                    f"  event: {event['detail']['decision']}, in {event['detail']['result']['key']}"
                )
        print()
        print_table(RESULT_HEADINGS, map(format_result_row, stack.list_results()))


main()
