"""Any agent behind a JSON API: the default protocol, or a `body` template and `extract` rules."""

from contextlib import AbstractAsyncContextManager
from typing import Any, Literal

from pydantic import field_validator, model_serializer
from pydantic.alias_generators import to_camel

from runner.core.config import EndpointConfig
from runner.core.reply import Target
from runner.core.spec import Spec
from runner.targets import TargetContext
from runner.targets.templates import TemplatedConfig


class Extract(Spec):
    """JMESPath rules that find each part of a reply. A part without a rule is absent."""

    intent: str | None = None
    answer: str | None = None
    delta: str | None = None  # a piece of the answer, in one event of a stream
    refusal: str | None = None
    model: str | None = None
    session: str | None = None
    rows: str | None = None
    columns: str | None = None  # the headings, where `rows` are arrays
    sql: str | None = None
    chart: str | None = None
    steps: str | None = None
    usage: str | None = None
    cost: str | None = None

    @field_validator("*")
    @classmethod
    def _compiles(cls, rule: str | None) -> str | None:
        import jmespath

        if rule is not None:
            try:
                jmespath.compile(rule)
            except ValueError:
                raise ValueError(f"{rule!r} is not a JMESPath expression; write one such as data.rows[0]") from None
        return rule

    @model_serializer
    def _dump(self) -> dict[str, str | None]:
        """A rule that was added after the first release is stored only where it is set, to keep fingerprints."""
        return {to_camel(name): rule for name, rule in self if rule or name not in ("session", "more_rows")}


class HttpConfig(EndpointConfig, TemplatedConfig):
    TEMPLATES = ("url", "headers", "body")

    type: Literal["http"]
    url: str
    body: Any = None
    extract: Extract | None = None

    @field_validator("body")
    @classmethod
    def _is_not_text(cls, body: Any) -> Any:
        if isinstance(body, str):
            raise ValueError("write the body as a YAML mapping, not as text; it is sent as JSON")
        return body

    def open(self, context: TargetContext) -> AbstractAsyncContextManager[Target]:
        from runner.targets.http.target import open_target

        return open_target(self, context)
