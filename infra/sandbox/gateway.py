"""An HTTP client that invokes the service function directly, since moto runs no API Gateway."""

import base64
import time
from types import SimpleNamespace
from unittest.mock import patch

import boto3
import httpx

from infra.sandbox.deployment import Json
from infra.sandbox.stack import Sandbox
from tellerline.aws import submissions


def _build_event(request: httpx.Request) -> Json:
    """Return the event of an HTTP API with payload format 2.0."""
    http = {"method": request.method, "path": request.url.path, "sourceIp": "127.0.0.1"}
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": request.url.path,
        "rawQueryString": request.url.query.decode(),
        "headers": dict(request.headers),
        "requestContext": {"http": http, "stage": "$default"},
        "body": base64.b64encode(request.read()).decode(),
        "isBase64Encoded": True,
    }


def create_service_client(stack: Sandbox) -> httpx.Client:
    """Return a client that sends the stack's token."""

    def run_other_functions(seconds: float) -> None:
        with stack.functions.suspend_function():
            stack.deliver_uploads()
            time.sleep(seconds)

    def handle_request(request: httpx.Request) -> httpx.Response:
        clock = SimpleNamespace(sleep=run_other_functions, monotonic=time.process_time)
        with patch.object(submissions, "time", clock):
            response, is_error = stack.functions.invoke("ServiceFunction", _build_event(request))
        if is_error:
            return httpx.Response(500, json=response)
        return httpx.Response(
            response["statusCode"], headers=response["headers"], text=response["body"]
        )

    secret_id = stack.deployment.values["ServiceToken"]
    token = boto3.client("secretsmanager").get_secret_value(SecretId=secret_id)["SecretString"]
    return httpx.Client(
        base_url="https://sandbox",
        headers={"Authorization": f"Bearer {token}"},
        transport=httpx.MockTransport(handle_request),
    )
