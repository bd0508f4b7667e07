"""Suites and their cases, as they are written in files and kept with a run."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, field_validator

from runner.core.gates import Gates
from runner.core.rubric import Rubric
from runner.core.spec import Seconds, Spec

Row = dict[str, Any]
Kind = Literal["regression", "quality-gap"]


class Turn(Spec):
    role: Literal["user", "assistant"]
    content: str


class Cube(Spec):
    connection_name: str
    catalog: str
    schema_name: str = Field(alias="schema")
    cube_name: str


class Tolerance(Spec):
    absolute: float = Field(default=0, ge=0, allow_inf_nan=False)
    relative: float = Field(default=0, ge=0, allow_inf_nan=False)


class ToolCall(Spec):
    """A step to look for: its tool, fields that its input has, and text that its input contains."""

    SHORTHAND = "tool"

    tool: str
    input: dict[str, Any] | None = None
    input_contains: tuple[str, ...] = ()


class Case(Spec):
    """One question and what a right answer looks like. The suite's defaults are already folded in."""

    name: str
    question: str
    history: tuple[Turn, ...] = ()
    cellset_digest: str | None = None
    as_of: datetime | None = None

    failure_class: str | None = None
    tags: tuple[str, ...] = ()
    notes: str | None = None
    vars: dict[str, Any] = Field(default_factory=dict)
    targets: tuple[str, ...] = ()  # only these are asked; empty means all
    skip: str | None = None  # the reason

    expected_intent: Literal["QUERY", "INSIGHT", "VIEW_CHANGE", "REFUSED"] | None = None
    expected_refusal_contains: str | None = None
    expected_insight_contains: tuple[str, ...] = ()
    expected_answer_contains: tuple[str, ...] = ()

    expected_rows: tuple[Row, ...] | None = None
    reference_query: dict[str, Any] | None = None
    reference_sql: str | tuple[str, ...] | None = None  # a tuple only where there are several right answers
    warehouse: str | None = None
    # None leaves these three to the source of the expected rows, since referenceSql has defaults of its own.
    order_matters: bool | None = None
    tolerance: Tolerance | None = None
    match_columns: Literal["name", "values"] | None = None
    order_by: tuple[str, ...] = ()
    exact_columns: tuple[str, ...] = ()
    column_aliases: dict[str, tuple[str, ...]] | None = None
    ignore_duplicates: bool = False
    extra_columns: Literal["ignore", "fail"] = "ignore"

    expected_tools: tuple[ToolCall, ...] = ()
    tool_order_matters: bool = True
    forbidden_tools: tuple[ToolCall, ...] = ()
    expected_column_order: tuple[str, ...] = ()
    expected_chart: str | None = None
    max_steps: NonNegativeInt | None = None
    max_duration: Seconds | None = None
    check: tuple[str, ...] = ()

    expectation: tuple[str, ...] = ()
    rubric: tuple[str | Rubric, ...] = ()

    @field_validator("reference_sql")
    @classmethod
    def _one_reference_is_text(cls, given: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        if given == ():
            raise ValueError("it lists no query")
        return given[0] if isinstance(given, tuple) and len(given) == 1 else given

    @property
    def references(self) -> tuple[str, ...]:
        """Each query of `reference_sql`, whether it has none, one or several."""
        given = self.reference_sql or ()
        return (given,) if isinstance(given, str) else given

    def per_reference(self) -> tuple["Case", ...]:
        """A copy of this case for each of its several references, or else the case itself."""
        if self.reference_query or not isinstance(self.reference_sql, tuple):
            return (self,)
        return tuple(self.model_copy(update={"reference_sql": sql}) for sql in self.reference_sql)

    @property
    def rubrics(self) -> tuple[str | Rubric, ...]:
        """What a judge applies to this case."""
        return self.rubric or (("graded",) if self.expectation else ())

    @property
    def expects_rows(self) -> bool:
        """Whether a reply without rows cannot pass."""
        return self.expected_rows is not None or bool(
            self.reference_sql or self.reference_query or self.expected_column_order
        )

    @property
    def has_checks(self) -> bool:
        """Whether anything but a judge could fail this case."""
        return bool(
            self.expected_answer_contains
            or self.expected_rows is not None
            or self.reference_sql
            or self.reference_query
            or self.expected_intent
            or self.expected_refusal_contains
            or self.expected_insight_contains
            or self.expected_tools
            or self.forbidden_tools
            or self.expected_column_order
            or self.expected_chart
            or self.max_steps is not None
            or self.max_duration
            or self.check
        )


class Suite(Spec):
    """A suite without its cases, which are never all in memory."""

    name: str
    description: str | None = None
    kind: Kind = "regression"
    cube: Cube | None = None
    space: str | None = None
    gates: Gates | None = None
