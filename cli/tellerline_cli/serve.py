"""`tellerline serve`."""

import os
import secrets
from argparse import Namespace
from functools import partial

from fastapi import FastAPI
from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from tellerline.pipeline.submissions import SubmissionProcessor
from tellerline.service.app import ServiceLimits, create_service_app
from tellerline_cli.context import open_context
from tellerline_cli.http_server import HttpServer
from tellerline_cli.process import count_cpu_cores
from tellerline_cli.submissions import create_processor

MAX_REQUEST_BYTES = 20_000_000
# On a stack the workers are I/O-bound, so their count matches boto3's connection pool size.
_STACK_WORKER_COUNT = 10


def create_local_app(processor: SubmissionProcessor, token: str, limits: ServiceLimits) -> FastAPI:
    limiter = MovingWindowRateLimiter(MemoryStorage())
    admit_request = partial(limiter.hit, RateLimitItemPerSecond(limits.requests_per_second))
    return create_service_app(processor, lambda: token, limits, admit_request)


def run_command(args: Namespace) -> int:
    given_token = os.environ.get("TELLERLINE_TOKEN", "").strip()
    token = given_token or secrets.token_urlsafe(24)
    worker_count = _STACK_WORKER_COUNT if args.stack else count_cpu_cores()
    limits = ServiceLimits(MAX_REQUEST_BYTES, args.rate_limit, worker_count)
    app = create_local_app(create_processor(open_context(args), args.stack), token, limits)
    server = HttpServer(app, args.port, args.host)
    print(f"The service is at {server.url}, and its documentation at {server.url}/docs", flush=True)
    if not given_token:
        print(f"The token is {token}", flush=True)
    server.serve_forever()
    return 0
