"""The Lambda handlers that monitor the models: shadow runs and drift metrics."""

import os
from datetime import UTC, datetime

from aws_lambda_powertools.metrics import MetricUnit, single_metric
from aws_lambda_powertools.utilities.typing import LambdaContext

from tellerline.aws.express import ExpressState, is_express_state
from tellerline.aws.failures import redact_errors
from tellerline.aws.stack import get_function_context
from tellerline.aws.workspace import Json, TaskInput, Workspace
from tellerline.domain.settings import Settings
from tellerline.operations.drift import RECENT_DAYS, measure_drift
from tellerline.pipeline.shadow import run_shadows
from tellerline.rules.business_days import get_business_day


def handle_shadow(event: Json, _: LambdaContext) -> None:
    """Run the shadow versions on a recorded part. `event` is the record task's input."""
    with redact_errors("shadow"):
        context = get_function_context(Settings.from_environment())
        if is_express_state(event):
            state = ExpressState.model_validate(event)
            run_shadows(state.parse_unread_items(), state.parse_items(), context)
        else:
            task, workspace = TaskInput.model_validate(event), Workspace(context.settings)
            run_shadows(workspace.load_unread_part(task), workspace.load_part(task), context)


def _emit_metric(name: str, unit: MetricUnit, value: float, **dimensions: str) -> None:
    dimensions = {"service": "tellerline", "stack": os.environ["TELLERLINE_STACK"], **dimensions}
    with single_metric(name, unit, value, namespace="Tellerline", default_dimensions=dimensions):
        pass


def handle_drift(event: Json, _: LambdaContext) -> None:
    """Emit each version's rates for the current business day, and the number of drift alarms."""
    with redact_errors("drift"):
        stores = get_function_context(Settings.from_environment()).stores
        today = get_business_day(datetime.now(UTC), stores.lists.load_standing_policy())
        entries = list(measure_drift(stores, today, RECENT_DAYS))
    for entry in (entry for entry in entries if entry.day == today):
        for name, measure in (("ReadRate", "read"), ("CorrectionRate", "corrected")):
            percentage = 100 * entry.get_rate(measure)
            _emit_metric(
                name, MetricUnit.Percent, percentage, model=entry.name, version=entry.version
            )
    _emit_metric("Drift", MetricUnit.Count, sum(len(entry.alarms) for entry in entries))
