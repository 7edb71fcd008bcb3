"""Fraud signals that come from rules rather than from the fraud model."""

from collections.abc import Iterable

from tellerline.domain.result import Fraud, FraudGroups, Reason, Signal
from tellerline.fraud.scoring import add_rule_signals


def add_signals(fraud: Fraud | None, signals: Iterable[Signal]) -> Fraud | None:
    """Return `fraud` with each of `signals` whose code is new to it, and with an updated score."""
    known_codes = {signal.code for signal in fraud.signals} if fraud else set()
    if new_signals := [signal for signal in signals if signal.code not in known_codes]:
        return add_rule_signals(fraud or Fraud(score=0, groups=FraudGroups()), new_signals)
    return fraud


def convert_to_reason(signal: Signal) -> Reason:
    return Reason(code=signal.code, message=signal.message, box=signal.box)
