"""The review desk's web application: its page, and the routes that the page calls."""

import mimetypes
from http import HTTPStatus
from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.trustedhost import TrustedHostMiddleware

from tellerline.images.documents import MAX_FILE_BYTES
from tellerline.service.framework import add_response_middleware, create_app
from tellerline_cli.http_server import LOOPBACK
from tellerline_cli.review import item_routes, list_routes, upload_routes
from tellerline_cli.review.sessions import DeskConfig

_PACKAGE_DIRECTORY = Path(__file__).parent


def create_desk_app(config: DeskConfig) -> FastAPI:
    app = create_app("Tellerline review", MAX_FILE_BYTES)
    app.state.config = config
    page = (_PACKAGE_DIRECTORY / "page.html").read_text(encoding="utf-8")

    @app.get("/")
    def get_page(token: str = "") -> HTMLResponse:
        """The page holds no data. Without a valid token it asks for one."""
        return HTMLResponse(
            page, HTTPStatus.OK if config.is_valid_token(token) else HTTPStatus.FORBIDDEN
        )

    for routes in (item_routes, list_routes, upload_routes):
        app.include_router(routes.router, prefix="/api")
    # The Windows registry may map .js to text/plain, which a browser does not run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/static", StaticFiles(directory=_PACKAGE_DIRECTORY / "static"))
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    return add_response_middleware(app)
