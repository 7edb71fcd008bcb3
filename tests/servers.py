"""Run the review desk or the HTTP service in a thread of the test process."""

import threading
from contextlib import contextmanager

import httpx

from tellerline.domain.options import Options
from tellerline_cli.http_server import HttpServer
from tellerline_cli.review.app import create_desk_app
from tellerline_cli.review.sessions import DeskConfig
from tests.specimens import AS_OF


@contextmanager
def serve_app(app, token, port=0):
    """Yield an HTTP client of `app` that sends `token`."""
    server = HttpServer(app, port)
    thread = threading.Thread(target=server.serve_forever)
    thread.start()
    headers = {"Authorization": f"Bearer {token}"}
    try:
        with httpx.Client(
            base_url=server.url, headers=headers, timeout=120, trust_env=False
        ) as client:
            client.page_url = f"{server.url}/?token={token}"
            yield client
    finally:
        server.should_exit = True
        thread.join()


def serve_desk(context, stack_name=None, port=0):
    config = DeskConfig(context, "pat", Options.parse({"as_of": AS_OF}), stack_name)
    return serve_app(create_desk_app(config), config.token, port)
