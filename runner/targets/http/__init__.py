"""Any agent behind an HTTP API: the default protocol, or templates for the request and rules for the reply."""

import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationInfo, field_validator, model_validator

from runner.core.config import EndpointConfig
from runner.core.reply import Target
from runner.core.spec import Seconds, Spec
from runner.core.template import placeholders
from runner.targets import TargetContext
from runner.targets.http.rules import Condition, Extract, check_rule
from runner.targets.templates import TemplatedConfig, check_placeholder


class Auth(Spec):
    """Where a bearer token comes from: OAuth client credentials, or a command that prints one."""

    token_url: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    scope: str | None = None
    audience: str | None = None
    command: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        login = (self.token_url, self.client_id, self.client_secret)
        if any((*login, self.scope, self.audience)) if self.command else not all(login):
            raise ValueError("auth needs either tokenUrl, clientId and clientSecret, or else a command")
        if any(placeholders([*login, *self.command])):
            raise ValueError("one token serves every case, so auth cannot hold {{placeholders}}")
        return self


class Poll(Spec):
    """For a server that answers with a job: where to ask about it, and how to tell that it has ended."""

    url: str
    until: Condition
    failed: Condition | None = None
    every: Seconds = 1
    result: str | None = None  # a further URL, which is read once the job is done


class HttpConfig(EndpointConfig, TemplatedConfig):
    TEMPLATES = ("url", "headers", "body", "poll")
    OPERATIONAL = EndpointConfig.OPERATIONAL | {"auth", "poll.every"}

    type: Literal["http"]
    url: str
    method: Literal["GET", "POST", "PUT", "PATCH"] | None = None  # POST
    body: Any = None
    auth: Auth | None = None
    poll: Poll | None = None
    extract: Extract | None = None
    events: dict[str, Extract] | None = None  # by the name of the event

    @field_validator("body")
    @classmethod
    def _is_not_text(cls, body: Any) -> Any:
        if isinstance(body, str):
            raise ValueError("write the body as a YAML mapping, not as text; it is sent as JSON")
        return body

    @field_validator("poll")
    @classmethod
    def _check_poll(cls, poll: Poll | None, info: ValidationInfo) -> Poll | None:
        for name in placeholders([poll.url, poll.result] if poll else None):
            if not is_from_job(name):
                check_placeholder(name, info.data)
            elif not is_plain_path(name):
                check_rule(name)
        return poll

    @model_validator(mode="after")
    def _sends_the_question(self) -> Self:
        may_vary = "${" in self.url or any(placeholders([self.url, self.headers]))
        if self.method == "GET" and self.body is None and not may_vary:
            raise ValueError("a GET has no body, so put the question in the url, as in /ask?q={{question}}")
        return self

    def preflight(self, folder: Path) -> dict[str, Callable[[], object]]:
        return {"auth": partial(_check_auth, self.auth, folder)} if self.auth else {}

    def open(self, context: TargetContext) -> AbstractAsyncContextManager[Target]:
        from runner.targets.http.target import open_target

        return open_target(self, context)


def is_from_job(placeholder: str) -> bool:
    """`reply` is the first reply, `location` is that header of it, and `last` is the latest poll."""
    return bool(re.match(r"(?:reply|last|location)\b", placeholder))


def is_plain_path(placeholder: str) -> bool:
    """Whether it is only names with dots between them. Anything else is JMESPath."""
    return bool(re.fullmatch(r"[\w.-]+", placeholder))


def _check_auth(auth: Auth, folder: Path) -> None:
    from runner.net.transport import parse_url
    from runner.targets.process import require_program

    if auth.token_url:
        parse_url(auth.token_url)
    else:
        require_program(auth.command[0], folder)
