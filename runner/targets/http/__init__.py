"""Any agent behind a JSON API: the default protocol, or a `body` template and `extract` rules."""

from contextlib import AbstractAsyncContextManager
from typing import Any, Literal

from pydantic import ValidationInfo, field_validator

from runner.core.config import EndpointConfig, TargetConfig
from runner.core.reply import Target
from runner.core.spec import Spec
from runner.core.template import look_up, placeholders
from runner.core.text import suggest
from runner.targets import TargetContext

PLACEHOLDERS = (
    *("question", "history", "messages", "suite", "case", "repeat", "asOf", "cellsetDigest", "params", "vars"),
    *("schema", "dialect"),
    *("cube", "cube.connectionName", "cube.catalog", "cube.schema", "cube.cubeName"),
)


class Extract(Spec):
    """JMESPath rules that find each part of a reply. A part without a rule is absent."""

    intent: str | None = None
    answer: str | None = None
    delta: str | None = None  # a piece of the answer, in one event of a stream
    refusal: str | None = None
    model: str | None = None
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


class HttpConfig(EndpointConfig, TargetConfig):
    TEMPLATES = ("body",)

    type: Literal["http"]
    url: str
    params: dict[str, Any] | None = None
    body: Any = None
    extract: Extract | None = None

    @field_validator("body")
    @classmethod
    def _check_placeholders(cls, body: Any, info: ValidationInfo) -> Any:
        if isinstance(body, str):
            raise ValueError("write the body as a YAML mapping, not as text; it is sent as JSON")
        for name in placeholders(body):
            if name.startswith("params."):
                if look_up(name, info.data) is None:
                    raise ValueError(f"{{{{{name}}}}} is not set under params")
            elif name not in PLACEHOLDERS and not name.startswith("vars."):  # those are checked against the cases
                raise ValueError(f"{{{{{name}}}}} is not a placeholder{suggest(name, PLACEHOLDERS)}")
        return body

    def open(self, context: TargetContext) -> AbstractAsyncContextManager[Target]:
        from runner.targets.http.target import open_target

        return open_target(self, context)
