"""A FastAPI application with Tellerline's error format, size limit and security headers."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tellerline.domain.errors import ConflictError, StaleItemError, UsageError
from tellerline.pipeline.context import log_stage_error

_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_STATUS_BY_ERROR: dict[type[Exception], HTTPStatus] = {
    UsageError: HTTPStatus.BAD_REQUEST,
    ConflictError: HTTPStatus.CONFLICT,
    StaleItemError: HTTPStatus.CONFLICT,
}


class ErrorBody(BaseModel):
    error: str


def build_error_response(
    status: int, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    return JSONResponse(ErrorBody(error=message).model_dump(), status, headers)


class _ResponseMiddleware:
    """Adds the security headers, and converts errors to responses without logging their text."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        except Exception as error:
            status = _STATUS_BY_ERROR.get(type(error), HTTPStatus.INTERNAL_SERVER_ERROR)
            response = build_error_response(status, log_stage_error(error, "request").message)
            await response(scope, receive, send_with_headers)


def create_app(title: str, max_body_bytes: int, description: str = "") -> FastAPI:
    """Return an application with no routes. Call `add_response_middleware` on it last."""
    app = FastAPI(
        title=title,
        version="1",
        description=description,
        # FastAPI's own pages load scripts from the internet, and its telemetry quotes requests.
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=max_body_bytes)

    @app.exception_handler(HTTPException)
    def handle_http_error(request: Request, error: HTTPException) -> JSONResponse:
        return build_error_response(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    def handle_validation_error(request: Request, error: RequestValidationError) -> JSONResponse:
        problem = error.errors()[0]
        message = f"Bad {problem['loc'][-1]}. {problem['msg']}."
        return build_error_response(HTTPStatus.BAD_REQUEST, message)

    return app


def add_response_middleware(app: FastAPI) -> FastAPI:
    """Add the security headers and the error handling to `app`, as its outermost middleware."""
    app.add_middleware(_ResponseMiddleware)
    return app
