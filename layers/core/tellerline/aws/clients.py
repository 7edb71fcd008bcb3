"""AWS clients, with the same configuration in the functions and in the command."""

import os
from functools import cache
from typing import Any

import boto3
from botocore.config import Config

EXPRESS_TIMEOUT_SECONDS = 45
"""The Express workflow's time limit. The dispatch function's timeout must exceed it."""
# Step Functions gets more attempts: StartExecution has a low rate limit, and an S3 event whose
# dispatch fails too often goes to the dead-letter queue.
_MAX_ATTEMPTS_BY_SERVICE = {"stepfunctions": 8}
_DEFAULT_MAX_ATTEMPTS = 3
_READ_TIMEOUT_SECONDS = 20


def _create_client(service: str, max_attempts: int, read_timeout_seconds: int) -> Any:
    retries = {"mode": "standard", "total_max_attempts": max_attempts}
    config = Config(retries=retries, connect_timeout=5, read_timeout=read_timeout_seconds)
    # The AWS CLI and SAM prefer AWS_REGION, which boto3 itself does not read.
    return boto3.client(service, region_name=os.environ.get("AWS_REGION") or None, config=config)


@cache
def get_client(service: str) -> Any:
    max_attempts = _MAX_ATTEMPTS_BY_SERVICE.get(service, _DEFAULT_MAX_ATTEMPTS)
    return _create_client(service, max_attempts, _READ_TIMEOUT_SECONDS)


@cache
def get_express_client() -> Any:
    """Return a client for StartSyncExecution, without retries: each would start a new execution."""
    return _create_client("stepfunctions", 1, EXPRESS_TIMEOUT_SECONDS + 5)
