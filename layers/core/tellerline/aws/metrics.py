"""The CloudWatch metrics of recorded results, in the embedded metric format."""

import os
from datetime import UTC, datetime

from aws_lambda_powertools import Metrics
from aws_lambda_powertools.metrics import MetricUnit

from tellerline.domain.result import Result

_metrics = Metrics(namespace="Tellerline", service="tellerline")


def _get_metric_flags(result: Result) -> dict[str, bool]:
    """Return whether `result` counts towards each metric, by the metric's name."""
    if result.repeat:
        return {"Repeat": True, "Failed": not result.processed}
    amount = result.check.amount if result.check else None
    return {
        "Items": True,
        result.decision.title(): True,
        "Failed": not result.processed,
        "Checks": result.kind == "check",
        "AmountsRead": bool(amount and amount.accepted),
    }


def emit_metrics(results: list[Result], received_at: datetime) -> None:
    """Emit the count metrics of `results`, and their latency since `received_at`."""
    _metrics.set_default_dimensions(stack=os.environ["TELLERLINE_STACK"])
    for result in results:
        latency = (datetime.now(UTC) - received_at).total_seconds()
        _metrics.add_metric("Latency", MetricUnit.Seconds, latency)
        for name, is_counted in _get_metric_flags(result).items():
            _metrics.add_metric(name, MetricUnit.Count, int(is_counted))
    if results:
        _metrics.flush_metrics()
