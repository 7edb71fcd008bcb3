"""Injection of throttling and timeouts into a sandbox's functions."""

import random
from collections import Counter
from collections.abc import Callable
from typing import Any

from botocore.exceptions import ClientError

from infra.sandbox.stack import Sandbox
from tellerline.aws.clients import get_client

Handler = Callable[[Any, Any], Any]
_TIMEOUT_ERROR = type("Sandbox.Timedout", (Exception,), {})


def inject_faults(stack: Sandbox, rng: random.Random, probability: float) -> Counter[str]:
    """Make the functions of `stack` fail at random, and return a live counter of the faults.

    With `probability`, one AWS call of an invocation is throttled. With the same probability, the
    invocation times out after it has finished its work. A retried invocation gets no fault.
    """
    fault_counts, seen_invocations = Counter[str](), set[tuple[str, str]]()
    calls_until_throttle = 0

    def throttle_call(**_: Any) -> None:
        nonlocal calls_until_throttle
        calls_until_throttle -= 1
        if calls_until_throttle == 0 and stack.functions.running_function:
            fault_counts["throttled"] += 1
            raise ClientError({"Error": {"Code": "ThrottlingException"}}, "any")

    def wrap_handler(name: str, handler: Handler) -> Handler:
        def invoke_with_faults(event: Any, context: Any) -> Any:
            nonlocal calls_until_throttle
            random_value = 1.0 if (name, str(event)) in seen_invocations else rng.random()
            seen_invocations.add((name, str(event)))
            # Log-uniform from the 1st call to the 86th, so that short invocations get faults too.
            calls_until_throttle = int(1.5 ** rng.uniform(0, 11)) * (random_value < probability)
            response = handler(event, context)
            if probability <= random_value < 2 * probability:
                fault_counts["timed out"] += 1
                raise _TIMEOUT_ERROR
            return response

        return invoke_with_faults

    for service in ("s3", "dynamodb", "events"):
        get_client(service).meta.events.register("before-call", throttle_call)
    for name in stack.deployment.get_resources("AWS::Lambda::Function").keys() - {
        "DispatchFunction"
    }:
        stack.functions.handlers[name] = wrap_handler(name, stack.functions.get_handler(name))
    return fault_counts
