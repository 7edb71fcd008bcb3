"""Serving of a web application with uvicorn."""

import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

LOOPBACK = "127.0.0.1"
_BACKLOG = 1024
_SHUTDOWN_TIMEOUT_SECONDS = 10


class HttpServer(uvicorn.Server):
    """Binds its socket in `__init__`, so that `url` can be printed before the server runs."""

    def __init__(self, app: ASGIApp, port: int, host: str = LOOPBACK) -> None:
        # An access log would hold tokens, file names and search terms.
        config = uvicorn.Config(
            app,
            access_log=False,
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        super().__init__(config)
        self._listener = socket.create_server((host, port), backlog=_BACKLOG)
        # Accepted sockets inherit this. Without it a response's body waits 40 ms for an ACK.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{host}:{self._listener.getsockname()[1]}"

    def serve_forever(self) -> None:
        with self._listener, suppress(KeyboardInterrupt):
            self.run([self._listener])
