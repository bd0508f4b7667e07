"""Published figures, from local files: a plain CSV, LiveBench's tables and LiteLLM's catalogue."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import ValidationError

from runner.core.errors import InvalidFiles, Problem
from runner.core.text import clip
from runner.loading.coerce import hint
from runner.loading.nodes import Diagnostics, MappingNode
from runner.loading.table import TableFile, TableRecord, folded
from runner.render.numbers import some
from runner.screening.aliases import Aliases
from runner.screening.score_table import ScoreTable, parse_score
from runner.screening.tracker import ModelFacts, Score, ScoreSource

_NOTES = ("benchmark", "version", "source", "date")  # the columns of a CSV that describe a score
_SUMMARIES = ("total", "grandtotal", "sum", "average", "mean", "median")  # rows that a spreadsheet adds
# The share of input and of output tokens in each price, which is for a million tokens.
_PRICES = {"input": (1, 0), "output": (0, 1), "blended": (0.75, 0.25)}


def read_sources(collected: ScoreTable, top: MappingNode, diagnostics: Diagnostics) -> None:
    tracker, aliases = collected.tracker, Aliases(diagnostics)
    if tracker.aliases:
        with _reading(diagnostics, top.lines["aliases"]):
            columns = [source.names or source.type for source in tracker.sources]
            aliases = Aliases.read(collected.file(tracker.aliases), columns, diagnostics)
        collected.names = collected.names or dict.fromkeys(aliases.rows)
    open_list = not collected.names
    # A CSV may be what lists the models, so the catalogues come after it.
    pairs = zip(tracker.sources, top.get("sources") or (), strict=True)
    for source, node in sorted(pairs, key=lambda pair: pair[0].type != "csv"):
        with _reading(diagnostics, node.lines["file"]):
            reader = _Reader(source, node, collected.file(source.file), collected, aliases, diagnostics)
            if source.names and source.names not in aliases.columns:
                diagnostics.error("INVALID_VALUE", node.lines["names"], f'no alias table has a column "{source.names}"')
            elif source.type == "csv":
                reader.csv(open_list=open_list)
            elif source.type == "livebench":
                reader.livebench()
            else:
                reader.litellm()


@contextmanager
def _reading(diagnostics: Diagnostics, line: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        diagnostics.error("UNREADABLE_FILE", line, f"cannot read {error.filename}: {error.strerror}")
    except InvalidFiles as error:
        diagnostics.problems += error.problems


@dataclass(frozen=True)
class _Reader:
    source: ScoreSource
    node: MappingNode
    path: Path
    collected: ScoreTable
    aliases: Aliases
    tracker_diagnostics: Diagnostics

    @property
    def diagnostics(self) -> Diagnostics:
        return self.tracker_diagnostics.about(self.path)

    def csv(self, *, open_list: bool) -> None:
        """A row for each score, or else a row for each model and a column for each capability."""
        spellings = {folded(name): name for name in self.collected.tracker.capabilities}
        for name in self.source.capabilities or ():
            self.collected.capability(name, None, self.tracker_diagnostics, self.node.lines["capabilities"])
        table = TableFile(self.path, ["model"], ["capability", "score", *_NOTES, *spellings.values()])
        long = not {"capability", "score"}.isdisjoint(table.columns)
        if long:
            table = TableFile(self.path, ["model", "capability", "score"], _NOTES)
        rows = self._by_model(table)
        if open_list:
            self.collected.names |= dict.fromkeys(name for name in rows if folded(name) not in _SUMMARIES)
        columns = ["score"] if long else [column for column in table.columns if self._holds_scores(table, column)]
        matched = self._match(rows)
        for model, listed in matched.items():
            for record in rows[listed]:
                for column in columns:
                    heading, line = (record.cells["capability"], record.line) if long else (column, table.line)
                    name = spellings.get(folded(heading), heading)
                    wanted = name in (self.source.capabilities or [name])
                    if wanted and self.collected.capability(name, None, self.diagnostics, line):
                        self._csv_score(model, name, table, record, column)
        taken = set(matched.values())
        if others := [name for name in rows if name not in taken]:
            message = f"passed over {some(others)[1]}, which the tracker does not list"
            self.diagnostics.warn("UNKNOWN_MODEL", rows[others[0]][0].line, message)

    def _holds_scores(self, table: TableFile, column: str) -> bool:
        """Text columns are ignored. A numeric column with an unknown heading may be a misspelt capability."""
        if column in self.collected.tracker.capabilities:
            return True
        cells = (record.cells[column] for record in table)
        return column not in ("model", *_NOTES) and any(re.fullmatch(r"\W*\d[\d\W]*", cell) for cell in cells)

    def _csv_score(self, model: str, name: str, table: TableFile, record: TableRecord, column: str) -> None:
        capability, cells = self.collected.tracker.capabilities[name], record.cells
        if (value := parse_score(table.value(record, column), name, self.diagnostics, record.line)) is None:
            return
        if folded(benchmark := cells.get("benchmark") or capability.benchmark) != folded(capability.benchmark):
            message = f'"{name}" is measured by {capability.benchmark}, and this is "{clip(benchmark, 60)}"'
            self.diagnostics.error("VERSION_MISMATCH", record.line, message)
        version = cells.get("version") or self.source.version
        # A spreadsheet spells a date its own way.
        if cells.get("version") and version != capability.version == table.value(record, "version"):
            version = capability.version
        score = Score(
            value=value, version=version, source=cells.get("source") or self.source.file, date=cells.get("date") or None
        )
        self.collected.add_score(model, name, score, self.diagnostics, record.line)

    def livebench(self) -> None:
        """A category's score is the mean of its tasks, and is missing if any of them is."""
        categories = self._categories()
        table = TableFile(self.path, ["model", *(task for tasks in categories.values() for task in tasks)])
        for file in filter(None, (self.source.file, self.source.categories)):
            dated = re.search(r"\d{4}_\d\d_\d\d", Path(file).name)
            if dated and dated[0].replace("_", "") not in re.sub(r"\D", "", self.source.version or ""):
                message = f"{file} is not of version {self.source.version}; versions are never mixed"
                self.tracker_diagnostics.error("VERSION_MISMATCH", self.node.lines["version"], message)
        figures = {column: [column] for column in table.columns if column != "model"} | categories
        wanted, rows = self._wanted(figures), self._by_model(table)
        for model, listed in self._match(rows).items():
            for record in rows[listed]:
                for name, figure in wanted.items():
                    cells = [table.value(record, task) for task in figures[figure]]
                    values = [
                        v for cell in cells if (v := parse_score(cell, name, self.diagnostics, record.line)) is not None
                    ]
                    if len(values) == len(cells):
                        self._add(model, name, fmean(values), record.line)

    def _categories(self) -> dict[str, list[str]]:
        if not self.source.categories:
            return {}
        path = self.collected.file(self.source.categories)
        categories, text = _json(path)
        for name, tasks in categories.items():
            if not (isinstance(tasks, list) and tasks and all(isinstance(task, str) for task in tasks)):
                message = f'"{name}" must be a list of tasks'
                raise InvalidFiles([Problem("INVALID_VALUE", str(path), _line_of(name, text), message)])
        return categories

    def litellm(self) -> None:
        catalogue, text = _json(self.path)
        wanted, as_of = self._wanted(_PRICES), self.collected.tracker.as_of
        for model, listed in self._match(catalogue).items():
            entry, line = catalogue[listed], _line_of(listed, text)
            try:
                self.collected.add_facts(model, _facts(entry, as_of.date() if as_of else date.today()))
            except (ValidationError, ValueError, TypeError, AttributeError):
                self.diagnostics.error("INVALID_VALUE", line, f'"{listed}" is not an entry as LiteLLM writes them')
                continue
            for name, figure in wanted.items():
                parts = [
                    (share, parse_score(entry.get(f"{kind}_cost_per_token"), name, self.diagnostics, line))
                    for kind, share in zip(("input", "output"), _PRICES[figure], strict=True)
                    if share
                ]
                prices = [share * price for share, price in parts if price is not None]
                if len(prices) == len(parts):
                    self._add(model, name, round(1e6 * sum(prices), 9), line)

    def _wanted(self, figures: Collection[str]) -> dict[str, str]:
        """The valid entries of the source's `scores`. The others are reported as errors."""
        wanted = {}
        for name, figure in self.source.scores.items():
            line = self.node["scores"].lines[name]
            if figure not in figures:
                message = f'{self.source.file} has no figure "{figure}"{hint(figure, figures)}'
                self.tracker_diagnostics.error("INVALID_VALUE", line, message)
            elif self.collected.capability(name, self.source.version, self.tracker_diagnostics, line):
                wanted[name] = figure
        return wanted

    def _by_model(self, table: TableFile) -> dict[str, list[TableRecord]]:
        rows = defaultdict(list)
        for record in table:
            if record.cells["model"]:
                rows[record.cells["model"]].append(record)
            else:
                self.diagnostics.error("BLANK_FIELD", record.line, 'this row has no "model"')
        return rows

    def _match(self, listed: Collection[str]) -> dict[str, str]:
        file = self.source.file
        matched = self.aliases.match(self.collected.names, self.source.names or self.source.type, listed, file)
        if not matched:
            message = f"{file} has none of the models; names match exactly, or through the alias table"
            self.tracker_diagnostics.warn("UNKNOWN_MODEL", self.node.lines["file"], message)
        return matched

    def _add(self, model: str, name: str, value: float, line: int) -> None:
        score = Score(value=value, version=self.source.version, source=self.source.file)
        self.collected.add_score(model, name, score, self.diagnostics, line)


def _facts(entry: Any, today: date) -> ModelFacts:
    """A model that a provider serves has an API until the day it is retired. No catalogue knows of retention."""
    retired = entry.get("deprecation_date")
    available = not retired or date.fromisoformat(retired) > today
    return ModelFacts(
        context_window=entry.get("max_input_tokens") or None,
        structured_output=entry.get("supports_response_schema"),
        tool_calling=entry.get("supports_function_calling"),
        api_available=available if entry.get("litellm_provider") else None,
    )


def _json(path: Path) -> tuple[dict[str, Any], str]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        if isinstance(top := json.loads(text), dict):
            return top, text
        line, why = 1, "it must be an object"
    except (ValueError, RecursionError) as error:
        line, why = getattr(error, "lineno", 1), getattr(error, "msg", "it is too large or too deep")
    raise InvalidFiles([Problem("MALFORMED_JSON", str(path), line, f"this is not JSON as it is published: {why}")])


def _line_of(key: str, text: str) -> int:
    found = re.search(rf'"{re.escape(key)}"\s*:', text)
    return text.count("\n", 0, found.start() if found else 0) + 1
