"""Backup of an existing output file, since it may be an export that has not been paid yet."""

from itertools import count
from pathlib import Path

from tellerline_cli.output import print_warning
from tellerline_cli.spreadsheet import is_report_table


def back_up_file(path: Path) -> None:
    """Rename `path` to the first unused of `path.1`, `path.2` and so on, with a warning.

    An empty file or a report is skipped. The number follows the suffix, so that a
    program which pays from `*.csv` does not read the backup too.
    """
    if not path.is_file() or not path.stat().st_size or is_report_table(path):
        return
    target = path.resolve()
    numbered_paths = (target.with_name(f"{target.name}.{number}") for number in count(1))
    backup_path = target.rename(
        next(numbered_path for numbered_path in numbered_paths if not numbered_path.exists())
    )
    print_warning(f"{path} already existed, and was renamed to {backup_path}.")
