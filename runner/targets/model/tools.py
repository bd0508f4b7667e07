"""The analyst's tools, and the results that they give while answering one question."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from runner.core import jsonio
from runner.core.reply import Step
from runner.core.text import clip, count, suggest
from runner.llm import Call, Tool
from runner.targets.model import TOOLS, ModelConfig
from runner.targets.model.catalog import SchemaCatalog
from runner.warehouse import SqlError, Table, Warehouse

_CHARTS = ("bar", "line", "area", "pie", "scatter", "map", "heatmap", "table")
_MAX_CELL_CHARS = 300  # for one value that the model is shown
_MAX_PREVIEW_CHARS = 16_000  # for all the rows that it is shown

_TEXT = {"type": "string"}
_CHARTED = {"type": "integer", "description": "The number of the result; by default the latest."}
_ANSWERING = {
    "type": "integer",
    "description": "The number of the result whose rows answer the question, or 0 if the answer rests on no query.",
}
_PARAMETERS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {  # the required ones, then the optional
    "search_fields": ({"query": _TEXT}, {}),
    "describe_table": ({"table": _TEXT}, {}),
    "run_sql": ({"sql": _TEXT}, {}),
    "make_chart": ({"type": {**_TEXT, "enum": _CHARTS}}, {"result": _CHARTED, "x": _TEXT, "y": _TEXT}),
    "answer": ({"text": _TEXT, "result": _ANSWERING}, {}),
    "refuse": ({"reason": _TEXT}, {}),
}
FINAL_TOOLS = ("answer", "refuse")


def tool_definitions(descriptions: dict[str, str]) -> list[Tool]:
    return [
        Tool(name, descriptions[name], {"type": "object", "properties": needed | optional, "required": list(needed)})
        for name, (needed, optional) in _PARAMETERS.items()
    ]


class ToolUsageError(Exception):
    """The model used a tool wrongly. It is told so, and may try again."""


@dataclass(frozen=True, slots=True)
class FinalAnswer:
    text: str
    is_refusal: bool = False
    table: Table | None = None


class ToolRunner:
    """Runs the tools for one question, and keeps their results, which are numbered from 1."""

    def __init__(
        self, settings: ModelConfig, warehouse: Warehouse, catalog: SchemaCatalog, as_of: datetime | None
    ) -> None:
        self.chart: str | None = None
        self._settings = settings
        self._warehouse = warehouse
        self._catalog = catalog
        self._as_of = as_of
        self._results: list[Table] = []
        self._charted: Table | None = None

    @property
    def shown(self) -> Table | None:
        """The result that the user would see if the model names none: the one in the chart, or else the latest."""
        return self._charted or (self._results[-1] if self._results else None)

    async def use(self, call: Call) -> Step | FinalAnswer:
        """A mistake by the model becomes the step's error. Only a warehouse that is down raises."""
        try:
            if call.name in FINAL_TOOLS:
                return self._end(call)
            return Step(call.name, call.arguments, await self._output(call))
        except (ToolUsageError, SqlError) as error:
            return Step(call.name, call.arguments, error=str(error))

    async def _output(self, call: Call) -> Any:
        match call.name:
            case "search_fields":
                found = self._catalog.search(_text(call, "query"))
                return found or f"Nothing matches. The tables are: {self._catalog.overview()}."
            case "describe_table":
                return self._describe(_text(call, "table"))
            case "run_sql":
                return await self._run(_text(call, "sql"))
            case "make_chart":
                return self._draw(call)
        raise ToolUsageError(f'there is no tool "{clip(call.name)}"; the tools are {", ".join(TOOLS)}')

    def _describe(self, name: str) -> dict[str, Any]:
        if table := self._catalog.describe(name):
            return table
        raise ToolUsageError(f'there is no table "{clip(name)}"{suggest(clip(name), self._catalog.names)}')

    async def _run(self, sql: str) -> dict[str, Any]:
        table = await self._warehouse.query(sql, self._as_of, self._settings.max_rows)
        self._results.append(table)
        rows, total = _preview(table, self._settings.preview_rows), len(table.rows)
        output: dict[str, Any] = {"result": len(self._results), "rowCount": total}
        if table.truncated:
            output["note"] = f"The query has more than {count(total, 'row')}, so this result is incomplete."
        elif len(rows) < total:
            output["note"] = f"You see the first {len(rows)} of {total:,} rows. The user would see them all."
        return output | {"columns": list(table.columns), "rows": rows}

    def _draw(self, call: Call) -> str:
        kind = _text(call, "type").strip().lower()
        if kind not in _CHARTS:
            raise ToolUsageError(f'"type" must be one of {", ".join(_CHARTS)}')
        table = self._result(call.arguments.get("result") or len(self._results))
        for axis in ("x", "y"):
            if (column := call.arguments.get(axis)) and column not in table.columns:
                raise ToolUsageError(f'"{axis}" must be one column of the result: {", ".join(table.columns)}')
        self.chart, self._charted = kind, table
        return f"The {kind} chart is on screen."

    def _end(self, call: Call) -> FinalAnswer:
        if call.name == "refuse":
            return FinalAnswer(_text(call, "reason"), is_refusal=True)
        text, number = _text(call, "text"), call.arguments.get("result")
        if number is None:
            return FinalAnswer(text, table=self.shown)
        return FinalAnswer(text, table=None if number in (0, "0") else self._result(number))

    def _result(self, number: Any) -> Table:
        if not self._results:
            raise ToolUsageError("no query has given a result yet")
        for each, table in enumerate(self._results, 1):
            if number in (each, str(each)):
                return table
        raise ToolUsageError(f'"result" must be the number of a result, from 1 to {len(self._results)}')


def _text(call: Call, name: str) -> str:
    if not isinstance(call.arguments, dict):
        raise ToolUsageError("the arguments are not a JSON object")
    value = call.arguments.get(name)
    if not isinstance(value, str) or not value.strip():
        raise ToolUsageError(f'"{name}" is required, as text')
    return value


def _preview(table: Table, most: int) -> list[list[Any]]:
    rows: list[list[Any]] = []
    size = 0
    for row in table.rows[:most]:
        cells = [_cell(value) for value in row.values()]
        size += len(jsonio.dumps(cells))
        if rows and size > _MAX_PREVIEW_CHARS:
            break
        rows.append(cells)
    return rows


def _cell(value: Any) -> Any:
    text = jsonio.dumps(value).decode() if isinstance(value, list | dict) else value
    return clip(text, _MAX_CELL_CHARS) if isinstance(text, str) and len(text) > _MAX_CELL_CHARS else value
