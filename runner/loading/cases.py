"""One suite's cases: what they inherit, what they name, and whether they could ever fail."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from runner.core.datafile import RecordFile
from runner.core.errors import EvalError
from runner.core.rubric import Rubric
from runner.core.suite import Case, CheckCall
from runner.loading.casefiles import NAME_LISTS, NOT_SKIPPED, located
from runner.loading.catalog import CaseBuffer, entry_of
from runner.loading.coerce import BAD, Location, hint, read_fields, validate
from runner.loading.config import ConfigFile
from runner.loading.conflicts import conflicts
from runner.loading.doubts import doubts, empty_fields, unused_options
from runner.loading.nodes import Diagnostics, MappingNode, PlainScalar
from runner.loading.rowfiles import names_rows, read_rows
from runner.loading.rubric_registry import RubricRegistry
from runner.loading.turns import CONVERSATION_WIDE, ROW_SOURCES, conversation_of, turn_nodes
from runner.loading.yamlfile import Items

SUITE_WIDE = ("failureClass", "warehouse", "asOf", "rubric", "tags")  # case fields that a suite may set at its top

# The first line on which something is used, for each value of `targets` among the cases that use it.
Uses = dict[tuple[str, ...], int]


@dataclass(frozen=True, slots=True)
class LoadingContext:
    """What all the suites of one command share."""

    config: ConfigFile | None
    library: RubricRegistry
    buffer: CaseBuffer
    _imports: dict[tuple[str, ...], str | None] = field(default_factory=dict)

    def import_error(self, call: CheckCall) -> str | None:
        """Why a user's function cannot be imported or take these arguments, if it cannot."""
        key = (call.function, *call.arguments)
        if self.config and key not in self._imports:
            from runner.loading import usercode

            try:
                usercode.find_check(call.function, self.config.folder, call.arguments)
                self._imports[key] = None
            except EvalError as error:
                self._imports[key] = str(error)
        return self._imports.get(key)


class CaseReader:
    """Checks cases one at a time and spools them as `part`. `head` holds the suite's other fields."""

    def __init__(self, project: LoadingContext, part: int, head: MappingNode, diagnostics: Diagnostics) -> None:
        self.part = part
        self.diagnostics = diagnostics
        self.source: RecordFile | None = None  # set if the cases have a file of their own
        self.given = 0
        self.kept = 0
        self.judges: dict[str, int] = {}  # the line that first needs each
        self.asked: Uses = {}
        self.reference_queries: Uses = {}
        self.refusals_and_charts: Uses = {}
        self.conversations: Uses = {}
        self.histories: Uses = {}
        self._project = project
        self._defaults = self._read_defaults(head)

    def read(self, items: Items) -> None:
        for node, line in items:
            self.given += 1
            if isinstance(node, MappingNode):
                self._add(node, line)
            else:
                self.diagnostics.error("TYPE_MISMATCH", line, "a case must be a mapping, with a name and a question")

    def _read_defaults(self, head: MappingNode) -> dict[str, Any] | None:
        """None if they are broken. The check that a case then lacks may well be among them."""
        before = len(self.diagnostics.problems)
        defaults = head.get("defaults")
        if not isinstance(defaults, MappingNode | None):
            Location(self.diagnostics, "defaults", head.lines["defaults"]).mismatch(
                "a mapping of case fields", defaults
            )
        values: dict[str, Any] = {}
        for node in (head.only(SUITE_WIDE), defaults):
            if isinstance(node, MappingNode) and "turns" in node:
                self._location(node, "turns").refuse("UNKNOWN_FIELD", "cannot be a default; set it in each case")
            elif isinstance(node, MappingNode):
                own = self._own_fields(node, values)
                validate(Case, {"name": "any", "question": "any"} | own, node, self.diagnostics)
                values = _inherit(values, own, node)
        return values if len(self.diagnostics.problems) == before else None

    def _own_fields(self, node: MappingNode, inherited: Collection[str]) -> dict[str, Any]:
        for key, message in empty_fields(node, inherited, self.diagnostics.file):
            self.diagnostics.warn("IGNORED_FIELD", node.line_of(key), f'"{key}" {message}')
        if not NAME_LISTS.isdisjoint(node):
            node = _with_lists(node)
        if names_rows(node.get("expectedRows")):
            values = read_fields(Case, node.only(node.keys() - {"expectedRows"}), self.diagnostics)
            values["expectedRows"] = read_rows(node["expectedRows"], self._location(node, "expectedRows"))
        else:
            values = read_fields(Case, node, self.diagnostics)
        if "warehouse" in values:
            self._check_warehouse(values["warehouse"], self._location(node, "warehouse"))
        if values.get("targets", BAD) is not BAD:
            values["targets"] = self._targets(values["targets"], self._location(node, "targets"))
        if str(values.get("skip")).strip().casefold() in NOT_SKIPPED:
            del values["skip"]
        if values.get("rubric", BAD) is not BAD and None in self._rubrics(values["rubric"], node):
            values["rubric"] = BAD
        if values.get("check", BAD) is not BAD:
            self._check_functions(values["check"], self._location(node, "check"))
        if values.get("referenceQuery") == {}:
            self._location(node, "referenceQuery").refuse("BLANK_FIELD", "is empty")
        return values

    def _add(self, node: MappingNode, line: int) -> None:
        before = len(self.diagnostics.problems)
        is_conversation = node.get("turns") is not None
        values = self._own_fields(node.only(node.keys() - {"turns"}) if is_conversation else node, self._defaults or ())
        if self._defaults or "vars" in values:
            values = _inherit(self._defaults or {}, values, node)
        turns = self._turns(values, node) if is_conversation else []
        case = validate(Case, values | {"question": "any"} if is_conversation else values, node, self.diagnostics)
        entry = None
        if case and self._defaults is not None and len(self.diagnostics.problems) == before:
            entry = self._entry(case, node, turns)
            self.kept += 1
        name = values.get("name", BAD)
        if name is not BAD and (first := self._project.buffer.add(self.part, name, line, entry)):
            self.diagnostics.error("DUPLICATE_NAME", line, f'the case on line {first} is also named "{name}"')

    def _turns(self, conversation: dict[str, Any], node: MappingNode) -> list[tuple[Case, MappingNode]]:
        """A conversation's fields are its turns' defaults. Its own expectation is judged once, at the last turn."""
        not_inherited = {*CONVERSATION_WIDE, "question", "notes"} - {"warehouse"}
        final = conversation.get("expectation", ()) if "expectation" in node else ()
        defaults = {key: value for key, value in conversation.items() if key not in not_inherited}
        if final:
            del defaults["expectation"]
        turns, nodes = [], turn_nodes(node, self.diagnostics)
        for each in nodes:
            values = _inherit(defaults, self._own_fields(each, defaults), each) | {
                "name": str(conversation.get("name"))
            }
            if final and each is nodes[-1] and BAD not in (final, own := values.get("expectation", ())):
                values["expectation"] = (*own, *final)
            if turn := validate(Case, values, each, self.diagnostics):
                turns.append((turn, each))
        return turns

    def _entry(self, case: Case, node: MappingNode, turns: list[tuple[Case, MappingNode]]) -> bytes:
        judges: tuple[str, ...] = ()
        completed = []
        for part, part_node in turns or [(case, node)]:
            part, needed = self._complete(part, part_node)
            if not case.skip:
                self._note_needs(part, case.targets, needed, part_node)
            judges += tuple(judge for judge in needed if judge not in judges)
            completed.append(part)
        case = conversation_of(case, completed) if turns else completed[0]
        if case.history and not case.skip:
            self.histories.setdefault(case.targets, node.line)
        if len(turns) > 1 and not case.skip:
            self.conversations.setdefault(case.targets, node.line_of("turns"))
        if not (case.skip or judges or case.has_checks):
            advice = "add expectedRows, referenceSql, expectedAnswerContains, expectation or another check"
            self.diagnostics.error("NO_EXPECTATION", node.line, f'case "{case.name}" could never fail; {advice}')
        return entry_of(case, judges)

    def _complete(self, case: Case, node: MappingNode) -> tuple[Case, tuple[str, ...]]:
        """Check one question and fill in what it leaves to the config. Also return the judges that it needs."""
        if case.rows_in_answer and not case.has_rows and "rowsInAnswer" not in node:  # a default for the other cases
            case = case.model_copy(update={"rows_in_answer": False})
        for key, message in unused_options(case, node):
            self.diagnostics.warn("IGNORED_FIELD", node.line_of(key), f'"{key}" {message}')
        for key, message in conflicts(case):
            self._location(node, key).refuse("CONFLICTING_FIELDS", message)
        for key, message in doubts(case, node):
            self.diagnostics.warn("DOUBTFUL_VALUE", node.line_of(key), f'"{key}" {message}')
        if (case.reference_sql or case.checks_sql) and not case.warehouse:
            case = self._with_warehouse(case, node)
        if case.reference_query:
            case = self._with_reference_query(case, node)
        judges: tuple[str, ...] = ()
        if case.rubric or case.expectation:
            case = self._with_rubrics(case, node)
            rubrics = filter(None, self._rubrics(case.rubrics, node))
            judges = tuple(dict.fromkeys(judge for rubric in rubrics for judge in rubric.judge))
        return case, judges

    def _note_needs(self, case: Case, targets: tuple[str, ...], judges: tuple[str, ...], node: MappingNode) -> None:
        self.asked.setdefault(targets, node.line)
        if case.reference_query:
            self.reference_queries.setdefault(targets, node.line_of("referenceQuery"))
        if case.expected_intent in ("REFUSED", "VIEW_CHANGE") or case.expected_refusal_contains or case.expected_chart:
            self.refusals_and_charts.setdefault(targets, node.line)
        for judge in judges:
            self.judges.setdefault(judge, node.line)

    def _targets(self, names: tuple[str, ...], location: Location) -> Any:
        """With the name of a matrix replaced by those of its targets."""
        config = self._project.config
        if config is None or not names:
            return names
        known = dict.fromkeys((*config.groups, *config.targets))
        for name in names:
            if name not in known:
                return location.refuse("UNKNOWN_TARGET", f'names "{name}", which is no target{hint(name, known)}')
        return config.choose(names)

    def _check_warehouse(self, name: Any, location: Location) -> None:
        config = self._project.config
        if config and name is not BAD and name not in config.warehouses:
            location.refuse(
                "UNKNOWN_WAREHOUSE", f'names "{name}", which the config lacks{hint(name, config.warehouses)}'
            )

    def _check_functions(self, calls: tuple[str | CheckCall, ...], location: Location) -> None:
        for call in calls:
            if error := self._project.import_error(CheckCall(function=call) if isinstance(call, str) else call):
                location.refuse("UNKNOWN_CHECK", f"cannot be used: {error}")

    def _with_warehouse(self, case: Case, node: MappingNode) -> Case:
        if self._project.config is None:
            return case
        known = self._project.config.warehouses
        if len(known) == 1:
            return case.model_copy(update={"warehouse": known[0]})
        if not case.reference_sql:  # a check of tables only consults the schema, where there is one
            return case
        advice = f"set warehouse to one of {', '.join(known)}" if known else "add one under warehouses in the config"
        self._location(node, "referenceSql").refuse("MISSING_FIELD", f"needs a warehouse to run in; {advice}")
        return case

    def _with_reference_query(self, case: Case, node: MappingNode) -> Case:
        if case.expected_rows is None:
            return case
        message = '"expectedRows" is ignored, as in Saiku, because the case has a referenceQuery'
        self.diagnostics.warn("IGNORED_FIELD", node.line_of("expectedRows"), message)
        return case.model_copy(update={"expected_rows": None})

    def _with_rubrics(self, case: Case, node: MappingNode) -> Case:
        """A rubric without rules grades an expectation, so each needs the other. An inherited list is made to fit."""
        found = zip(case.rubrics, self._rubrics(case.rubrics, node), strict=True)
        of_rules = tuple(given for given, rubric in found if rubric and rubric.rules)
        if (len(of_rules) < len(case.rubrics)) == bool(case.expectation):
            return case
        if "rubric" not in node:
            return case.model_copy(update={"rubric": (*of_rules, "graded") if case.expectation else of_rules})
        if case.expectation:
            message = '"expectation" is not graded, because every rubric here has rules; add "graded" to rubric'
            self.diagnostics.warn("IGNORED_FIELD", node.line_of("expectation"), message)
        else:
            self._location(node, "rubric").refuse("NO_EXPECTATION", "grades an expectation, but the case has none")
        return case

    def _rubrics(self, given: tuple[str | Rubric, ...], node: MappingNode) -> list[Rubric | None]:
        location = self._location(node, "rubric")
        return [self._project.library.find(each, location) if isinstance(each, str) else each for each in given]

    def _location(self, node: MappingNode, key: str) -> Location:
        return Location(self.diagnostics, key, node.line_of(key))


def _with_lists(node: MappingNode) -> MappingNode:
    """`tags: a, b` is one text to YAML, but two names to whoever left out the brackets."""
    for key in NAME_LISTS.intersection(node):
        if type(names := node[key]) is PlainScalar and "," in names:
            node = node.only(node)  # an alias may share it
            node[key] = located([name.strip() for name in names.split(",") if name.strip()], node.lines[key])
    return node


def _inherit(defaults: dict[str, Any], own: dict[str, Any], node: MappingNode) -> dict[str, Any]:
    """A field that is written, even as null, replaces its default whole.

    But tags add up, vars are merged by key, and rows have one source.
    """
    replaced = node.keys() if ROW_SOURCES.isdisjoint(own) else node.keys() | ROW_SOURCES
    values = {key: value for key, value in defaults.items() if key not in replaced} | own
    if BAD not in (tags := (defaults.get("tags", BAD), own.get("tags", ()))):
        values["tags"] = tuple(dict.fromkeys(tags[0] + tags[1]))
    if own.get("vars", BAD) is not BAD and defaults.get("vars") is not BAD:
        merged = defaults.get("vars", {}) | own["vars"]
        values["vars"] = {name: value for name, value in merged.items() if value is not None}
    return values
