"""Suites and their cases, as they are written in files and kept with a run."""

from collections.abc import Sequence
from datetime import datetime
from enum import Enum, auto
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, field_validator
from pydantic.alias_generators import to_camel

from runner.core.gates import Gates
from runner.core.patterns import compile_pattern
from runner.core.rubric import Rubric
from runner.core.spec import Seconds, Spec

Row = dict[str, Any]
Kind = Literal["regression", "quality-gap"]
Intent = Literal["QUERY", "INSIGHT", "VIEW_CHANGE", "REFUSED", "CLARIFY"]


class Trait(Enum):
    """What a field of a case declares about itself. A field with none is plain text, and checks nothing."""

    CHECK = auto()  # setting it asks for a check in scoring/checks
    NAMES = auto()  # a list that may be written with commas, in YAML or in a table's cell
    PHRASES = auto()  # a list that a cell holds one item to a line
    PATTERNS = auto()  # as PHRASES, but square brackets are part of an item
    STRUCTURED = auto()  # a cell holds it as YAML or JSON
    TYPED = auto()  # a cell holds a number or a date, in the table's own notation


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


class CheckCall(Spec):
    """A user's own check, with the keyword arguments to give it."""

    function: str
    arguments: dict[str, Any] = Field(default_factory=dict, alias="with")


class Case(Spec):
    """One question and what a right answer looks like. The suite's defaults are already applied."""

    name: str
    question: str
    history: Annotated[tuple[Turn, ...], Trait.STRUCTURED] = ()
    # A conversation has its checks in its turns, and its `question` is that of the first. Read a turn with `turn`.
    turns: Annotated[tuple["Case", ...], Trait.STRUCTURED] = ()
    cellset_digest: str | None = None
    as_of: Annotated[datetime | None, Trait.TYPED] = None

    failure_class: str | None = None
    tags: Annotated[tuple[str, ...], Trait.NAMES] = ()
    notes: str | None = None
    vars: Annotated[dict[str, Any], Trait.STRUCTURED] = Field(default_factory=dict)
    targets: Annotated[tuple[str, ...], Trait.NAMES] = ()  # only these are asked; empty means all
    skip: str | None = None  # the reason

    expected_intent: Annotated[Intent | None, Trait.CHECK] = None
    expected_refusal_contains: Annotated[str | None, Trait.CHECK] = None
    expected_insight_contains: Annotated[tuple[str, ...], Trait.CHECK, Trait.PHRASES] = ()
    expected_answer_contains: Annotated[tuple[str, ...], Trait.CHECK, Trait.PHRASES] = ()
    expected_answer_matches: Annotated[tuple[str, ...], Trait.CHECK, Trait.PATTERNS] = ()
    forbidden_answer_contains: Annotated[tuple[str, ...], Trait.CHECK, Trait.PHRASES] = ()

    expected_rows: Annotated[tuple[Row, ...] | None, Trait.CHECK, Trait.STRUCTURED] = None
    reference_query: Annotated[dict[str, Any] | None, Trait.CHECK, Trait.STRUCTURED] = None
    reference_sql: Annotated[str | tuple[str, ...] | None, Trait.CHECK] = None  # a tuple only if there are several
    warehouse: str | None = None
    # For these three, None means the default, which differs between referenceSql and other expected rows.
    order_matters: bool | None = None
    tolerance: Annotated[Tolerance | None, Trait.STRUCTURED] = None
    match_columns: Literal["name", "values"] | None = None
    order_by: Annotated[tuple[str, ...], Trait.NAMES] = ()
    exact_columns: Annotated[tuple[str, ...], Trait.NAMES] = ()
    column_aliases: Annotated[dict[str, tuple[str, ...]] | None, Trait.STRUCTURED] = None
    ignore_duplicates: bool = False
    extra_columns: Literal["ignore", "fail"] = "ignore"
    rows_in_answer: Annotated[bool, Trait.CHECK] = False

    expected_tables: Annotated[tuple[str, ...], Trait.CHECK, Trait.NAMES] = ()
    forbidden_tables: Annotated[tuple[str, ...], Trait.CHECK, Trait.NAMES] = ()
    forbidden_columns: Annotated[tuple[str, ...], Trait.CHECK, Trait.NAMES] = ()

    expected_tools: Annotated[tuple[ToolCall, ...], Trait.CHECK, Trait.NAMES] = ()
    tool_order_matters: bool = True
    forbidden_tools: Annotated[tuple[ToolCall, ...], Trait.CHECK, Trait.NAMES] = ()
    expected_column_order: Annotated[tuple[str, ...], Trait.CHECK, Trait.NAMES] = ()
    expected_chart: Annotated[str | None, Trait.CHECK] = None
    max_steps: Annotated[NonNegativeInt | None, Trait.CHECK, Trait.TYPED] = None
    max_duration: Annotated[Seconds | None, Trait.CHECK, Trait.TYPED] = None
    check: Annotated[tuple[str | CheckCall, ...], Trait.CHECK, Trait.NAMES] = ()

    expectation: Annotated[tuple[str, ...], Trait.PHRASES] = ()
    rubric: Annotated[tuple[str | Rubric, ...], Trait.NAMES] = ()

    @field_validator("expected_answer_matches")
    @classmethod
    def _patterns_compile(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in given:
            compile_pattern(pattern)
        return given

    @field_validator("reference_sql")
    @classmethod
    def _one_reference_is_text(cls, given: str | tuple[str, ...] | None) -> str | tuple[str, ...] | None:
        if given == ():
            raise ValueError("it lists no query")
        return given[0] if isinstance(given, tuple) and len(given) == 1 else given

    def turn(self, index: int, history: Sequence[Turn] = ()) -> "Case":
        """One turn of this conversation as an ordinary case. `history` is what was said in the turns before it."""
        turn = self.turns[index]
        shared = {name: getattr(self, name) for name in ("failure_class", "tags", "vars", "targets", "skip")}
        return turn.model_copy(
            update=shared | {"history": (*self.history, *history), "notes": turn.notes or self.notes}
        )

    def per_turn(self) -> tuple["Case", ...]:
        """Each turn of this conversation as an ordinary case, or else the case itself."""
        return tuple(map(self.turn, range(len(self.turns)))) or (self,)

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
    def check_calls(self) -> tuple[CheckCall, ...]:
        return tuple(CheckCall(function=each) if isinstance(each, str) else each for each in self.check)

    @property
    def rubrics(self) -> tuple[str | Rubric, ...]:
        """What a judge applies to this case."""
        return self.rubric or (("graded",) if self.expectation else ())

    @property
    def expects_rows(self) -> bool:
        """Whether a reply without rows cannot pass."""
        return bool(self.expected_column_order) or (self.has_rows and not self.rows_in_answer)

    @property
    def has_rows(self) -> bool:
        """Whether the case has a source of expected rows."""
        return self.expected_rows is not None or bool(self.reference_sql or self.reference_query)

    @property
    def checks_sql(self) -> bool:
        return bool(self.expected_tables or self.forbidden_tables or self.forbidden_columns)

    @property
    def check_fields(self) -> frozenset[str]:
        """The fields that ask for a check. `expectedRows: []` and `maxSteps: 0` do, but empty text does not."""
        given = self.model_fields_set.intersection(_UNSET)
        return frozenset([name for name in given if getattr(self, name) not in _UNSET[name]])

    @property
    def has_checks(self) -> bool:
        """Whether anything but a judge could fail this case."""
        return bool(self.check_fields) or any(turn.has_checks for turn in self.turns)


def fields_with(trait: Trait) -> frozenset[str]:
    """The fields of a case that have this trait, by the names that files use."""
    return frozenset(to_camel(name) for name, field in Case.model_fields.items() if trait in field.metadata)


CHECK_FIELDS = tuple(name for name, field in Case.model_fields.items() if Trait.CHECK in field.metadata)
_UNSET: dict[str, tuple[Any, ...]] = {name: (Case.model_fields[name].default, "", {}) for name in CHECK_FIELDS}


class Suite(Spec):
    """A suite without its cases, which are never all in memory."""

    name: str
    description: str | None = None
    kind: Kind = "regression"
    cube: Cube | None = None
    space: str | None = None
    gates: Gates | None = None
