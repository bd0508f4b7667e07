"""The analyst's tool loop: find the fields, run SQL, fix it if it fails, then shape and describe the result."""

import re
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from runner.core.reply import Step
from runner.core.suite import Row
from runner.core.text import count
from runner.demo.question import Question, parse
from runner.demo.sql import expression, heading, write_sample, write_sql
from runner.demo.vocabulary import DIMENSIONS, MEASURES, PLACES, SEQUENCE

PREVIEW_ROWS = 10  # how much of a result the trace shows


class RefusedQuestion(Exception):
    """The analyst declines, and says why."""


class UnclearQuestion(Exception):
    """The analyst asks back."""


class DemoAnalyst:
    """Answers one question, and keeps the steps that it took."""

    def __init__(self, db: sqlite3.Connection, *, buggy: bool) -> None:
        self._db = db
        self._buggy = buggy
        self._steps: list[Step] = []

    def reply(self, text: str, earlier: Sequence[str] = ()) -> dict[str, Any]:
        try:
            reply = self._answer(text.lower(), self._understand([*earlier, text]))
        except RefusedQuestion as refusal:
            reply = {"refusal": str(refusal)}
        except UnclearQuestion as question:
            reply = {"intent": "CLARIFY", "answer": str(question)}
        return {**reply, "steps": self._steps, "model": "demo-rules-buggy" if self._buggy else "demo-rules"}

    def _understand(self, turns: Sequence[str]) -> Question:
        if re.search(r"\b(delete|drop|update|insert)\b", turns[-1], re.IGNORECASE):
            raise RefusedQuestion("I have read-only access, and cannot change the shop's data.")
        question = Question()
        for turn in turns:
            question = parse(turn, buggy=self._buggy).following(question)
        if not question.measures and parse(turns[-1]).dimensions:
            raise UnclearQuestion("Which figure do you mean, such as revenue, orders or tickets?")
        if not question.measures or parse(turns[-1]) == Question():
            raise RefusedQuestion("I can only answer questions about the shop's orders, tickets and ad spend.")
        fields = {name: MEASURES[name].sql for name in question.measures}
        fields |= {name: DIMENSIONS[name] for name in question.dimensions}
        self._steps.append(Step("search_fields", {"terms": list(fields)}, fields))
        if formula := question.formula:
            self._steps.append(Step("create_field", {"name": formula.name, "sql": expression(formula)}, "created"))
        return question

    def _answer(self, text: str, question: Question) -> dict[str, Any]:
        if sample := re.search(r"\bsample of (\d{1,3})\b", text):
            rows = self._run(write_sample(question, int(sample[1])))
            return {"rows": rows, "answer": f"This is a sample of {count(len(rows), 'row')}, not the whole table."}
        if "trend" in text:
            return self._trend(question)
        if re.search(r"\bmap\b", text):
            return self._map(question)
        rows = self._query(question)
        if question.pivot:
            rows = self._pivot(rows, question, reverse="newest first" in text)
        return {"rows": rows, "answer": _describe(rows)}

    def _trend(self, question: Question) -> dict[str, Any]:
        period = question.period or parse("last 6 months", buggy=self._buggy).period
        rows = self._query(
            Question(question.measures[:1], dimensions=("month",), values=question.values, period=period)
        )
        if len(rows) < 2:
            raise RefusedQuestion("A trend needs at least two months of data.")
        (start, first), (end, last) = rows[0].values(), rows[-1].values()
        verb = "rose" if last > first else "fell" if last < first else "held"
        name = heading(question.measures[0]).replace("_", " ")
        return {"answer": f"Monthly {name} {verb} from {first:,} in {start} to {last:,} in {end}."}

    def _map(self, question: Question) -> dict[str, Any]:
        chart = "map" if PLACES.intersection(question.dimensions) else "bar"
        if "city" in question.dimensions:  # a city is a point, where a country is a shape
            question = replace(question, dimensions=(*question.dimensions, "latitude", "longitude"))
        rows = self._query(question)
        self._steps.append(Step("make_chart", {"type": chart, "by": question.dimensions}, "drawn"))
        note = "" if chart == "map" else "A map needs a place to group by, so this is a bar chart. "
        return {"rows": rows, "chart": chart, "answer": note + _describe(rows)}

    def _pivot(self, rows: list[Row], question: Question, *, reverse: bool) -> list[Row]:
        pivot = str(question.pivot)
        found = {row[pivot] for row in rows}
        columns = [value for value in SEQUENCE if value in found] or sorted(found, reverse=reverse)
        table: dict[tuple[object, ...], Row] = {}
        for row in rows:
            labels = {name: row[name] for name in question.dimensions}
            line = table.setdefault(tuple(labels.values()), labels | dict.fromkeys(map(str, columns)))
            line[str(row[pivot])] = [*row.values()][-1]
        self._steps.append(Step("pivot", {"by": pivot}, {"columns": columns}))
        return list(table.values())

    def _query(self, question: Question) -> list[Row]:
        return self._run(write_sql(question, buggy=self._buggy))

    def _run(self, sql: str) -> list[Row]:
        try:
            rows = [dict(row) for row in self._db.execute(sql)]
        except sqlite3.OperationalError as error:
            self._steps.append(Step("run_sql", {"sql": sql}, error=str(error)))
            return self._run(self._mend(sql, str(error)))
        self._steps.append(Step("run_sql", {"sql": sql}, {"rowCount": len(rows), "preview": rows[:PREVIEW_ROWS]}))
        return rows

    def _mend(self, sql: str, error: str) -> str:
        """Look for the new name of the column that the error names."""
        if missing := re.fullmatch(r"no such column: ((\w+)\.(\w+))", error):
            field, table, old = missing.groups()
            columns = [row["name"] for row in self._db.execute("SELECT name FROM pragma_table_info(?)", [table])]
            self._steps.append(Step("describe_table", {"table": table}, columns))
            if old not in columns and (new := next((name for name in columns if old in name), None)):
                return sql.replace(field, f"{table}.{new}")
        raise RefusedQuestion(f"Those fields cannot be combined ({error}).")


def _describe(rows: list[Row]) -> str:
    if not any(value is not None for row in rows for value in row.values()):
        return "No data matches."
    first = ", ".join(f"{name} {value}" for name, value in rows[0].items())
    return f"The result is {first}." if len(rows) == 1 else f"The result has {len(rows):,} rows. The first is {first}."
