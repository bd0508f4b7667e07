"""JMESPath rules: those that find the parts of a reply, and the conditions of a poll."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, model_serializer
from pydantic.alias_generators import to_camel

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.spec import Spec
from runner.core.text import clip

if TYPE_CHECKING:
    from jmespath.parser import ParsedResult


@cache
def _compiled(rule: str) -> "ParsedResult":
    import jmespath

    return jmespath.compile(rule)


def check_rule(rule: str) -> str:
    try:
        _compiled(rule)
    except ValueError:
        raise ValueError(f"{rule!r} is not a JMESPath expression; write one such as data.rows[0]") from None
    return rule


def _check_condition(rule: str) -> str:
    """JMESPath reads `true` and `"DONE"` as names of fields, so comparing with one would never end a poll."""
    for name in _compared_fields(_compiled(check_rule(rule)).parsed):
        if name.isupper() or name in ("true", "false", "null"):
            written = f"'{name}'" if name.isupper() else f"`{name}`"
            raise ValueError(f"it compares with a field named {name}; for that value, write {written}")
    return rule


def _compared_fields(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if node["type"] == "comparator" and node["children"][1]["type"] == "field":
            yield node["children"][1]["value"]
        for child in node["children"]:
            yield from _compared_fields(child)


Rule = Annotated[str, AfterValidator(check_rule)]
Condition = Annotated[str, AfterValidator(_check_condition)]


def search(rule: str, data: Any, setting: str) -> Any:
    """`setting` names the rule in the fault that is raised if it does not fit the data."""
    try:
        return _compiled(rule).search(data)
    except (ValueError, TypeError) as error:
        start = clip(jsonio.dumps(data).decode())
        raise Fault(f"{setting} failed: {clip(str(error))}; the body starts: {start}") from None


class Extract(Spec):
    """JMESPath rules that find each part of a reply. A part without a rule is absent."""

    intent: Rule | None = None
    answer: Rule | None = None
    delta: Rule | None = None  # a piece of the answer, in one event of a stream
    refusal: Rule | None = None
    model: Rule | None = None
    session: Rule | None = None
    rows: Rule | None = None
    more_rows: Rule | None = None  # some of the rows, in one event of a stream
    columns: Rule | None = None  # the headings, where rows are arrays
    sql: Rule | None = None
    chart: Rule | None = None
    steps: Rule | None = None
    usage: Rule | None = None
    cost: Rule | None = None

    @model_serializer
    def _dump(self) -> dict[str, str | None]:
        """A rule that was added after the first release is stored only where it is set, to keep fingerprints."""
        return {to_camel(name): rule for name, rule in self if rule or name not in ("session", "more_rows")}


class Extractor:
    """Applies `Extract` rules, which gives the fields of a reply in the default protocol."""

    def __init__(self, extract: Extract, setting: str = "extract") -> None:
        self.rules = {to_camel(name): rule for name, rule in extract if rule}
        self._setting = setting

    def __call__(self, data: Any) -> dict[str, Any]:
        found = ((name, search(rule, data, f"{self._setting}.{name}")) for name, rule in self.rules.items())
        return {name: value for name, value in found if value is not None}

    def whole_reply(self, data: Any) -> dict[str, Any]:
        """The fields, with the reply's own `error`, which decides where the rules found nothing."""
        return self(data) | {"error": data.get("error") if isinstance(data, dict) else None}
