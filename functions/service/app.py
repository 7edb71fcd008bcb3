"""Answers the HTTP API's requests with the routes of `tellerline serve`."""

import os
from functools import partial

from aws_lambda_powertools.utilities.parameters import SecretsProvider
from mangum import Mangum

from tellerline.aws.clients import get_client
from tellerline.aws.stack import get_function_context
from tellerline.aws.submissions import StackProcessor
from tellerline.domain.settings import Settings
from tellerline.service.app import ServiceLimits, create_service_app

# Lambda's payload limit is 6 MB, and base64 adds a third. API Gateway times out after 30 seconds.
MAX_REQUEST_BYTES, TIMEOUT_SECONDS = 4_500_000, 20
TOKEN_CACHE_SECONDS = 60

secrets = SecretsProvider(boto3_client=get_client("secretsmanager"))
get_secret = partial(secrets.get, os.environ["TELLERLINE_TOKEN_SECRET"], TOKEN_CACHE_SECONDS)
app = create_service_app(
    StackProcessor(get_function_context(Settings.from_environment()), TIMEOUT_SECONDS),
    lambda: str(get_secret()),
    ServiceLimits(MAX_REQUEST_BYTES, int(os.environ["TELLERLINE_RATE_LIMIT"])),
)
handler = Mangum(app, lifespan="off")
