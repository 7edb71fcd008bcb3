"""Process a generated day of deposits, kill the run twice, and verify that the totals match.

`python -m benchmarks.day [--deposits 200] [--checks 2000] [--duplex]` draws a tray, runs the
command on it as an operator does, and compares the sent checks with the generated ones.
"""

import argparse
import json
import os
import random
import resource
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tellerline.domain.money import format_cents, to_cents
from tellerline.ledger.indexes import ALL_TIME_COUNTER
from tellerline.ledger.records import STATUSES
from tellerline.storage.sqlite import SqliteRowStore
from tellerline.x9.entries import Entry, parse_letter
from tests.specimens import AS_OF
from tests.trays import draw_check, draw_ticket, interleave_backs, write_scans

_UNBALANCED_INTERVAL, _TICKET_ERROR_CENTS = 10, 9000
_POLL_SECONDS = 0.05
SentChecks = list[tuple[str | None, int]]


@dataclass(frozen=True)
class GeneratedDeposit:
    cents_by_account: dict[str, int]
    """The amount of each check, keyed by its account number, which is unique."""
    is_balanced: bool


def _format_number(number: int) -> str:
    """Return `number` in octal, because the drawn code line font lacks the digit 9."""
    return f"{number:o}"


def write_tray(
    directory: Path, deposit_count: int, check_count: int, is_duplex: bool
) -> list[GeneratedDeposit]:
    """Write the scans of the deposits. Every tenth ticket misstates its first check's amount."""
    rng, deposits, page_count = random.Random(1), [], 0
    for index in range(deposit_count):
        numbers = range(index, check_count, deposit_count)
        cents = {_format_number(0o55000000 + 7 * n): rng.randrange(1000, 500_000) for n in numbers}
        deposit = GeneratedDeposit(cents, index % _UNBALANCED_INTERVAL != 1)
        listed_cents = list(cents.values())
        listed_cents[0] += _TICKET_ERROR_CENTS * (not deposit.is_balanced)
        fronts = [draw_ticket(listed_cents, account=_format_number(0o7700000 + index))]
        fronts += [
            draw_check(amount, _format_number(rng.randrange(0o1000, 0o10000)), account)
            for account, amount in cents.items()
        ]
        pages = interleave_backs(*fronts) if is_duplex else fronts
        write_scans(directory, *pages, start=page_count + 1)
        page_count += len(pages)
        deposits.append(deposit)
    return deposits


class DayRunner:
    """Runs `tellerline` commands on a home in `directory`."""

    def __init__(self, directory: Path) -> None:
        self._directory, self._letter_count = directory, 0
        self._environment = os.environ | {"TELLERLINE_HOME": str(directory / "home")}
        (directory / "bank.toml").write_text(
            'origin = "123456780"\ndestination = "123456780"\nrequire_back = false\n'
        )

    def start_command(self, *arguments: object, stdout: int) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "tellerline_cli", *map(str, arguments), "--json"]
        return subprocess.Popen(command, env=self._environment, cwd=self._directory, stdout=stdout)

    def run_command(self, *arguments: object) -> list[dict[str, Any]]:
        with self.start_command(*arguments, stdout=subprocess.PIPE) as process:
            return [json.loads(line) for line in process.communicate()[0].splitlines()]

    def _count_items(self) -> int:
        if not (path := self._directory / "home/ledger.sqlite").exists():
            return 0
        counter = SqliteRowStore(path).read_counter(ALL_TIME_COUNTER)
        return sum(counter.get(status, 0) for status in STATUSES)

    def kill_after(self, item_count: int, *arguments: object) -> int:
        """Run the command, and kill it with SIGKILL once `item_count` items are recorded."""
        with self.start_command(*arguments, stdout=subprocess.DEVNULL) as process:
            while self._count_items() < item_count and process.poll() is None:
                time.sleep(_POLL_SECONDS)
            process.kill()
        return self._count_items()

    def send_letter(self) -> SentChecks:
        """Run `send`, and return the account and cents of each check in its cash letter."""
        self._letter_count += 1
        path = self._directory / f"out-{self._letter_count}.x937"
        self.run_command("send", path, "--profile", "bank.toml")
        if not path.exists():
            return []
        with path.open("rb") as stream:
            entries = [entry for entry in parse_letter(stream) if isinstance(entry, Entry)]
        return [(e.record.account, e.cents or 0) for e in entries if e.record]


def list_violations(deposits: list[GeneratedDeposit], letters: list[SentChecks]) -> list[str]:
    """Return each breach of the rule that a deposit is sent whole, once, and only if balanced."""
    violations = []
    sent_counts = Counter(account for letter in letters for account, _ in letter)
    violations += [f"{account} was sent twice" for account, n in sent_counts.items() if n > 1]
    generated_checks = {pair for deposit in deposits for pair in deposit.cents_by_account.items()}
    violations += [
        f"{pair} was not drawn" for letter in letters for pair in set(letter) - generated_checks
    ]
    for index, deposit in enumerate(deposits):
        checks = set(deposit.cents_by_account.items())
        for sent in (checks & set(letter) for letter in letters):
            if sent and (sent != checks or not deposit.is_balanced):
                violations.append(f"deposit {index} was sent in part, or unbalanced")
    return violations


def run_day(
    directory: Path, deposit_count: int, check_count: int, is_duplex: bool
) -> dict[str, Any]:
    """Process a tray with two kills, sending after each and at the end. Return the figures."""
    deposits = write_tray(directory / "tray", deposit_count, check_count, is_duplex)
    runner, item_count = DayRunner(directory), deposit_count + check_count
    process_arguments = (
        "process",
        "tray",
        "--as-of",
        AS_OF,
        "--workers",
        1,
        *["--duplex"] * is_duplex,
    )
    letters, kill_counts = [], []
    for fraction in (0.35, 0.7):
        kill_counts.append(runner.kill_after(round(fraction * item_count), *process_arguments))
        letters.append(runner.send_letter())
    results = runner.run_command(*process_arguments)
    letters.append(runner.send_letter())
    deposit_rows = runner.run_command("deposits", "list")
    reports = [
        runner.run_command("end-of-day", "--day", business_day)[0]
        for business_day in {result["business_day"] for result in results}
    ]
    unbalanced = [row for row in deposit_rows if not row["balanced"]]
    amounts = {r["id"]: r["check"]["amount"]["value"] for r in results if r["check"]}
    misstated_cents = {
        next(iter(d.cents_by_account.values())) for d in deposits if not d.is_balanced
    }
    return {
        "items_at_kills": kill_counts,
        "results": len(results),
        "repeats": sum(result["repeat"] for result in results),
        "deposits": dict(Counter(row["status"] for row in deposit_rows)),
        "reasons": dict(Counter(code for row in deposit_rows for code in row["reasons"])),
        "unbalanced": len(unbalanced),
        "right_suspects": sum(
            to_cents(amounts.get(row["suspect"], "0")) in misstated_cents for row in unbalanced
        ),
        "checks_in_letters": list(map(len, letters)),
        "drawn": format_cents(sum(sum(d.cents_by_account.values()) for d in deposits)),
        "in_letters": format_cents(sum(cents for letter in letters for _, cents in letter)),
        **{
            name: format_cents(sum(to_cents(report[name]["amount"]) for report in reports))
            for name in ("received", "sent", "held", "rejected")
        },
        "reconciled": all(report["reconciled"] for report in reports),
        "violations": list_violations(deposits, letters),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deposits", type=int, default=200)
    parser.add_argument("--checks", type=int, default=2000)
    parser.add_argument("--duplex", action="store_true", help="draw and read the backs too")
    args = parser.parse_args()
    with TemporaryDirectory() as directory:
        figures = run_day(Path(directory), args.deposits, args.checks, args.duplex)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    figures |= {
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime),
        "peak_megabytes": usage.ru_maxrss // 1024,
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
