"""The cost of 1,000 checks on AWS, from the built functions' requests and CPU time on moto."""

import math
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import boto3

from benchmarks.speed.inputs import Inputs
from infra.sandbox.built import Invocation, use_built_functions
from infra.sandbox.stack import Sandbox, start_sandbox
from tellerline.aws.express import is_express_state

Json = dict[str, Any]
Usage = Counter[str]
_GIGABYTE = 2**30
# In dollars a unit: list prices in us-east-1, with no free tier.
REQUEST_PRICES = {
    "Lambda GB-seconds": 0.0000166667,
    "Lambda requests": 0.2e-6,
    "Standard transitions": 25e-6,
    "Express executions": 1e-6,
    "Express GB-seconds": 0.00001667,
    "S3 writes": 5e-6,
    "S3 reads": 0.4e-6,
    "DynamoDB write units": 0.625e-6,
    "DynamoDB read units": 0.125e-6,
    "events": 1e-6,
    "SQS requests": 0.4e-6,
    "log bytes": 0.5 / _GIGABYTE,
}
# In dollars a GB-month, each with the number of days for which the data is counted. The ledger's
# price includes point-in-time recovery. Results and the ledger never expire, so they are counted
# for as long as the images.
STORAGE_PRICES = {
    "uploads": (0.023, 90 + 15),
    "images": (0.023, 90 + 1),
    "work bucket": (0.023, 15 + 1),
    "results": (0.023, 90),
    "ledger": (0.25 + 0.20, 90),
    "logs": (0.03, 365),
}
# The assumed latency of a request, since moto has no network.
_REQUEST_SECONDS = {"s3": 0.03, "dynamodb": 0.008, "events": 0.02, "stepfunctions": 0.04}
_EXPRESS_SECONDS_PER_TASK = 0.03
# The smallest billed size. A workflow takes 50 MB, plus its definition and its state.
_EXPRESS_GIGABYTES = 64 / 1024
# An upper bound: Choice, start and end transitions never outnumber the Task states.
_TRANSITIONS_PER_TASK = 2
_LAMBDA_MEGABYTES_PER_VCPU = 1769
# Lambda's own START, END and REPORT lines, with CloudWatch's 26 bytes for each line.
_PLATFORM_LOG_BYTES = 380
_DYNAMODB_OVERHEAD_BYTES = 100
_LETTER_ITEM_COUNT, _SINGLE_UPLOAD_COUNT = 40, 16


def _get_item_size(item: Json) -> int:
    """Return a DynamoDB item's bytes. The runtime reports a binary value as its length."""
    sizes = (
        value if isinstance(value, int) else len(value.encode() if kind != "B" else value)
        for attribute in item.values()
        for kind, value in attribute.items()
    )
    return sum(map(len, item)) + sum(sizes)


def _count_dynamodb_units(operation: str, params: Json, row_sizes: dict[str, int]) -> Usage:
    """Return the request's units. `row_sizes` tracks the bytes of each written row, by its key."""

    def count_write_units(request: Json) -> int:
        if "Item" not in request:
            return 1  # A counter's update, or a small row's deletion.
        key, size = request["Item"]["pk"]["S"], _get_item_size(request["Item"])
        # A write is billed for the larger of the old row and the new one.
        billed_size, row_sizes[key] = max(size, row_sizes.get(key, 0)), size
        return math.ceil(billed_size / 1024)

    if operation == "TransactWriteItems":
        requests = (request for write in params["TransactItems"] for request in write.values())
        return Usage({"DynamoDB write units": 2 * sum(map(count_write_units, requests))})
    if operation in ("PutItem", "DeleteItem"):
        return Usage({"DynamoDB write units": count_write_units(params)})
    if operation == "BatchGetItem":
        keys = [key for table in params["RequestItems"].values() for key in table["Keys"]]
    else:
        assert operation in ("GetItem", "Query"), operation
        keys = [params.get("Key", {"pk": {"S": ""}})]
    units = sum(math.ceil(row_sizes.get(key["pk"]["S"], 1) / 4096) for key in keys)
    return Usage({"DynamoDB read units": units})


def _count_requests(invocation: Invocation, row_sizes: dict[str, int]) -> Usage:
    usage = Usage({"Lambda requests": 1, "log bytes": _PLATFORM_LOG_BYTES + invocation.log_bytes})
    for service, operation, params in invocation.requests:
        if service == "dynamodb":
            usage += _count_dynamodb_units(operation, params, row_sizes)
        elif service == "s3":
            usage["S3 reads" if operation in ("GetObject", "HeadObject") else "S3 writes"] += 1
        usage["events"] += operation == "PutEvents"
    return usage


def _get_duration(invocation: Invocation, megabytes: int) -> float:
    """Return the seconds of CPU time, at the vCPU share of `megabytes`, and of request latency."""
    latency = sum(_REQUEST_SECONDS[service] for service, _, _ in invocation.requests)
    return invocation.cpu_seconds * max(_LAMBDA_MEGABYTES_PER_VCPU / megabytes, 1) + latency


def _measure_upload(
    stack: Sandbox, invocations: dict[str, list[Invocation]], seconds_by_function: dict[str, float]
) -> dict[str, float]:
    """Return one upload's billed units, and add its durations to `seconds_by_function`."""
    functions = stack.deployment.get_resources("AWS::Lambda::Function")
    usage, row_sizes = Usage({"S3 writes": 1, "SQS requests": 3}), dict[str, int]()
    durations, express_seconds = dict.fromkeys(functions, 0.0), 0.0
    for name, function_invocations in invocations.items():
        for invocation in function_invocations:
            usage += _count_requests(invocation, row_sizes)
            durations[name] += (
                duration := _get_duration(invocation, functions[name]["MemorySize"])
            )
            if is_express_state(invocation.event):
                express_seconds += duration + _EXPRESS_SECONDS_PER_TASK
            elif name != "DispatchFunction":
                usage["Standard transitions"] += _TRANSITIONS_PER_TASK
    # The worst case: the dispatch function waits for this execution alone, in a batch of one.
    durations["DispatchFunction"] += express_seconds
    for name, duration in durations.items():
        seconds_by_function[name] = seconds_by_function.get(name, 0) + duration
    return {
        **usage,
        "Lambda GB-seconds": sum(
            s * functions[n]["MemorySize"] / 1024 for n, s in durations.items()
        ),
        "Express executions": bool(express_seconds),
        "Express GB-seconds": math.ceil(express_seconds * 10) / 10 * _EXPRESS_GIGABYTES,
    }


def _measure_stored_bytes(stack: Sandbox) -> Usage:
    settings, stored_bytes = stack.settings, Usage()
    for name, bucket, prefix in (
        ("uploads", settings.uploads_bucket, ""),
        ("work bucket", settings.work_bucket, ""),
        ("images", settings.results_bucket, "images/"),
        ("results", settings.results_bucket, "results/"),
        ("results", settings.results_bucket, "summaries/"),
    ):
        pages = stack.s3.get_paginator("list_object_versions").paginate(
            Bucket=bucket, Prefix=prefix
        )
        stored_bytes[name] += sum(filter(None, pages.search("Versions[].Size")))
    for table_name in (settings.ledger_table, settings.index_table):
        pages = boto3.client("dynamodb").get_paginator("scan").paginate(TableName=table_name)
        # A counter has a fixed number of shards, so it does not grow with the checks.
        items = (i for i in pages.search("Items") if not i["pk"]["S"].startswith("counter#"))
        stored_bytes["ledger"] += sum(
            _get_item_size(item) + _DYNAMODB_OVERHEAD_BYTES for item in items
        )
    return stored_bytes


def _report_upload_costs(
    stack: Sandbox,
    invocations: dict[str, list[Invocation]],
    uploads: list[tuple[Path, str | None]],
    check_count: int,
) -> Iterator[str]:
    """Upload each file with its country, and yield the lines of the cost of 1,000 such checks."""
    units, seconds_by_function = dict.fromkeys(REQUEST_PRICES, 0.0), dict[str, float]()
    stored_before = _measure_stored_bytes(stack)
    for path, country in uploads:
        invocations.clear()
        stack.put_upload(f"incoming/{path.name}", path.read_bytes(), country=country or "US")
        stack.wait_until_idle()
        for name, count in _measure_upload(stack, invocations, seconds_by_function).items():
            units[name] += count
    stored_bytes = (
        _measure_stored_bytes(stack) - stored_before + Usage(logs=round(units["log bytes"]))
    )
    scale, request_dollars, storage_dollars, monthly_dollars = 1000 / check_count, 0.0, 0.0, 0.0
    for name, duration in seconds_by_function.items():
        if duration:
            megabytes = invocations[name][-1].megabytes if invocations[name] else 0
            yield f"  {name}: {duration * scale:.0f} ms a check, {megabytes:.0f} MB"
    for name, count in units.items():
        request_dollars += (dollars := REQUEST_PRICES[name] * count * scale)
        yield f"  {name}: {count * scale:,.0f}, ${dollars:.4f}"
    for name, (price, days) in STORAGE_PRICES.items():
        dollars = price * stored_bytes[name] * scale / _GIGABYTE
        storage_dollars += dollars * days / 30
        monthly_dollars += dollars * (name in ("results", "ledger"))
        kilobytes = stored_bytes[name] / check_count / 1024
        yield f"  {name}, {days} days: {kilobytes:.1f} KB a check, ${dollars * days / 30:.4f}"
    yield f"  processing ${request_dollars:.4f}, storage ${storage_dollars:.4f}"
    yield f"  total ${request_dollars + storage_dollars:.4f}"
    yield f"  each later month ${monthly_dollars:.4f}"


def measure_cost(inputs: Inputs) -> Iterator[str]:
    letter = inputs.write_letter(_LETTER_ITEM_COUNT)
    scans = inputs.list_tiffs(_SINGLE_UPLOAD_COUNT)
    real_checks = inputs.checks[:: len(inputs.checks) // _SINGLE_UPLOAD_COUNT]
    workloads: dict[str, tuple[list[tuple[Path, str | None]], int]] = {
        "in cash letters, generated": ([(letter, None)], _LETTER_ITEM_COUNT),
        "one by one, generated bitonal scans": ([(c.path, c.country) for c in scans], len(scans)),
        "one by one, real images": ([(c.path, c.country) for c in real_checks], len(real_checks)),
    }
    for title, (uploads, check_count) in workloads.items():
        kilobytes = mean(path.stat().st_size for path, _ in uploads) / 1024
        yield f"1,000 checks {title}, in uploads of {kilobytes:.0f} KB"
        with start_sandbox() as stack, use_built_functions(stack) as invocations:
            warm_up_letter = inputs.write_letter(2, start=_LETTER_ITEM_COUNT)
            stack.put_upload("incoming/warm-up", warm_up_letter.read_bytes())
            stack.wait_until_idle()
            yield from _report_upload_costs(stack, invocations, uploads, check_count)
            assert all(result.processed for result in stack.list_results())
