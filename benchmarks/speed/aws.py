"""Benchmarks of the built functions and the stack on moto: cold starts and faults."""

import json
import random
from collections import Counter
from collections.abc import Iterator
from statistics import median

from benchmarks.speed.inputs import Inputs
from infra.sandbox.built import use_built_functions
from infra.sandbox.fault_injection import inject_faults
from infra.sandbox.stack import Sandbox, start_sandbox

_LETTER_ITEM_COUNT = 40


def _upload_one_at_a_time(stack: Sandbox, inputs: Inputs, count: int) -> None:
    for check in inputs.checks[::5][:count]:
        metadata = {"country": check.country or "US"}
        stack.put_upload(f"incoming/{check.path.name}", check.path.read_bytes(), **metadata)
        stack.wait_until_idle()


def measure_handlers(inputs: Inputs) -> Iterator[str]:
    with start_sandbox() as stack, use_built_functions(stack) as invocations:
        _upload_one_at_a_time(stack, inputs, 10)
        for note in inputs.notes[:5]:
            stack.put_upload(f"incoming/{note.path.name}", note.path.read_bytes())
            stack.wait_until_idle()
        small_uploads = {name: list(calls) for name, calls in invocations.items()}
        photo = inputs.write_photo(inputs.checks[0]).path
        for path in (inputs.write_letter(40), photo, inputs.write_pdf(20)):
            stack.put_upload(f"incoming/{path.name}", path.read_bytes())
            stack.wait_until_idle()
        assert all(result.processed for result in stack.list_results())
    for name, (cold, *warm) in small_uploads.items():
        yield (
            f"{name}: cold {cold.cpu_seconds:.2f} s, "
            f"warm {1000 * median(call.cpu_seconds for call in warm):.0f} ms, "
            f"{warm[-1].megabytes:.0f} MB; "
            f"with large files {invocations[name][-1].megabytes:.0f} MB"
        )


def measure_faults(inputs: Inputs) -> Iterator[str]:
    """Process a cash letter with throttles, timeouts, and its S3 event delivered three times."""
    with start_sandbox() as stack:
        fault_counts = inject_faults(stack, random.Random(1), probability=0.2)
        stack.put_upload("incoming/letter", inputs.write_letter(_LETTER_ITEM_COUNT).read_bytes())
        for message in stack.drain_queue(stack.upload_queue) * 3:
            stack.sqs.send_message(QueueUrl=stack.upload_queue, MessageBody=json.dumps(message))
        stack.wait_until_idle()
        results, event_counts = (
            stack.list_results(),
            Counter(e["detail"]["id"] for e in stack.receive_events()),
        )
        recorded_count = sum(r.processed and not r.repeat for r in results)
        duplicate_count = sum(reason.code == "duplicate" for r in results for reason in r.reasons)
        (key,) = stack.stores.results.list_keys("summaries/")
        summary = stack.stores.results.read(key)
        yield f"{dict(fault_counts)}; {len(results)} results, {recorded_count} recorded once"
        yield f"results by times announced: {dict(Counter(event_counts[r.id] for r in results))}"
        yield f"duplicates {duplicate_count}; {summary and summary.data.decode()}"
