"""Authentication of the desk's requests."""

import secrets
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated

from fastapi import Depends, Header, HTTPException, Request

from tellerline.domain.options import Options
from tellerline.ledger.leases import LeaseHolder
from tellerline.ledger.stores import Stores
from tellerline.operations.review import ReviewDesk
from tellerline.pipeline.context import PipelineContext


@dataclass(frozen=True)
class DeskConfig:
    context: PipelineContext
    operator: str
    """The user who started the desk. `token` authenticates them while there are no named users."""
    upload_options: Options
    stack_name: str | None = None
    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))

    def is_valid_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self.token.encode())


@dataclass(frozen=True)
class DeskSession:
    """One reviewer in one browser window."""

    config: DeskConfig
    holder: LeaseHolder

    @property
    def stores(self) -> Stores:
        return self.config.context.stores

    @property
    def desk(self) -> ReviewDesk:
        context = self.config.context
        return ReviewDesk(self.stores, context.model_cache, context.screener, self.holder.reviewer)


def authenticate_request(
    request: Request,
    authorization: Annotated[str, Header()] = "",
    origin: Annotated[str | None, Header()] = None,
    x_window_id: Annotated[str, Header(max_length=64)] = "",
) -> DeskSession:
    """Return the session for the `authorization` header, or raise HTTPException with status 403.

    A header is used instead of a cookie, which a browser would send to every port of this host.
    """
    config: DeskConfig = request.app.state.config
    if origin not in (None, f"http://{request.headers['host']}"):
        raise HTTPException(HTTPStatus.FORBIDDEN, "The desk answers only its own page.")
    users, credential = config.context.stores.users, authorization.removeprefix("Bearer ")
    if reviewer := users.authenticate(credential):
        return DeskSession(config, LeaseHolder(reviewer, x_window_id))
    if users.list_names():
        message = "Enter your access key, from `tellerline users add`."
    elif config.is_valid_token(credential):
        return DeskSession(config, LeaseHolder(config.operator, x_window_id))
    else:
        message = "The desk has a new address after each start. Paste the one that it printed."
    raise HTTPException(HTTPStatus.FORBIDDEN, message)


Session = Annotated[DeskSession, Depends(authenticate_request)]
