"""Authentication and rate limiting, which precede the reading of a request's body."""

import base64
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tellerline.service.framework import build_error_response

DOCS_PATH = "/docs"


def _parse_credential(authorization: str, allow_basic: bool) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic" and allow_basic:
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip().encode() if scheme.lower() == "bearer" else b""


@dataclass(frozen=True)
class AccessMiddleware:
    app: ASGIApp
    get_token: Callable[[], str]
    admit_request: Callable[[], bool]
    """Counts a request, and returns whether it is within the rate limit."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Browsers resend Basic credentials automatically, so only the docs page accepts them.
        is_docs_page = scope["path"] == DOCS_PATH
        credential = _parse_credential(Headers(scope=scope).get("Authorization", ""), is_docs_page)
        handler = self.app
        if not (credential and secrets.compare_digest(credential, self.get_token().encode())):
            challenge = {
                "WWW-Authenticate": 'Basic realm="Tellerline"' if is_docs_page else "Bearer"
            }
            message = "Send the service's token as `Authorization: Bearer TOKEN`."
            handler = build_error_response(HTTPStatus.UNAUTHORIZED, message, challenge)
        elif not self.admit_request():
            handler = build_error_response(
                HTTPStatus.TOO_MANY_REQUESTS, "The rate limit is reached.", {"Retry-After": "1"}
            )
        await handler(scope, receive, send)
