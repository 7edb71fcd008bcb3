"""Counts in messages."""


def format_count(count: int, noun: str) -> str:
    """Return `count` and `noun`, whose plural must be regular: "1 row", "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
