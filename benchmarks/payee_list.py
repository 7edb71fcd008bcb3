"""Print a list of 1,000 payees to measure with: `python -m benchmarks.payee_list DATA`.

It has every labelled payee, and is filled with names recombined from their words, which are the
hardest to tell from them, and with common American names.
"""

import random
import sys
from pathlib import Path

from tellerline_training.evaluation.labels import labelled_checks
from tellerline_training.name_lists import read_first_names, read_surnames

LIST_SIZE, RECOMBINED_COUNT = 1000, 300

if __name__ == "__main__":
    data_directory, rng = Path(sys.argv[1]), random.Random(0)
    checks = labelled_checks(data_directory)
    names = dict.fromkeys(payee for check in checks if (payee := check.truth.get("payee")))
    words = [word for name in names for word in name.split() if len(word) > 2]
    first_names, surnames = (
        read_first_names(data_directory / "names")[:999],
        read_surnames(data_directory / "names")[:2000],
    )
    names |= dict.fromkeys(
        " ".join(rng.sample(words, rng.randint(2, 3))) for _ in range(RECOMBINED_COUNT)
    )
    while len(names) < LIST_SIZE:
        names[f"{rng.choice(first_names)} {rng.choice(surnames)}"] = None
    print("\n".join(sorted(names)))
