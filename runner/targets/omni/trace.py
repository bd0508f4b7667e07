"""A job's result as a reply. Live results leave the published spec in many ways, so nearly every field is optional."""

import csv
import io
import re
from typing import Any

from pydantic import Field, ValidationError

from runner.core.errors import Fault
from runner.core.reply import Reply, Step, Usage
from runner.core.suite import Row
from runner.loading.nodes import number
from runner.loading.table import MAX_CELL
from runner.targets.protocol import to_reply
from runner.targets.service import ServiceModel

_DIVIDER = re.compile(r"# (FIRST|SAMPLED|LAST) [\d,]+ ROWS.*:")  # between the parts of a truncated CSV


class JobError(ServiceModel):
    message: str | None = None
    detail: Any = None

    def __str__(self) -> str:
        return ": ".join(str(part) for part in (self.message, self.detail) if part) or "no reason was given"


class QueryResult(ServiceModel):
    query: dict[str, Any] | None = None
    query_name: str | None = None
    status: str | None = None
    error: JobError | str | None = None
    csv_result: str | None = None
    csv_result_was_truncated: bool = False
    has_results: bool = True
    total_row_count: int | None = None

    def table(self) -> tuple[list[Row], bool]:
        """The rows, and whether they are only a part."""
        rows = self._rows()
        return rows, self.csv_result_was_truncated or len(rows) < (self.total_row_count or 0)

    def _rows(self) -> list[Row]:
        if not self.has_results:
            return []
        if self.csv_result is None:
            raise Fault("the last query's result has no csvResult")
        csv.field_size_limit(MAX_CELL)
        try:
            header, *records = csv.reader(io.StringIO(self.csv_result.removeprefix("\ufeff"), newline=""))
            # In a table of one column a blank line is a null, unless Omni's count of rows has no place for it.
            keep_blank = len(header) == 1 and self.total_row_count != sum(map(bool, records))
            records = [record or [""] for record in records if record or keep_blank]
            if self.csv_result_was_truncated:
                records = [record for record in records if not _DIVIDER.fullmatch(record[0])]
            cells = [[_cell(text) for text in record] for record in records]
            return to_reply({"columns": header, "rows": cells}).rows or []
        except (csv.Error, ValueError, Fault) as error:
            raise Fault(f"the last query's csvResult is not a table: {error}") from None


def _cell(text: str) -> object:
    """The CSV is made for display. What is not a plain number stays text, and the comparison of rows reads it."""
    return number(text) if text else None


class Action(ServiceModel):
    type: str
    message: str | None = None
    is_error: bool = False
    tool_name: str | None = None
    result: Any = None

    @property
    def query(self) -> QueryResult | None:
        if self.type != "generate_query" or not self.result:
            return None
        try:
            return QueryResult.model_validate(self.result)
        except ValidationError as error:
            raise Fault(f"a query's result has an unexpected shape: {error.errors()[0]['msg']}") from None

    def step(self) -> Step:
        if not (query := self.query):
            if self.is_error:
                return Step(self.tool_name or self.type, error=self.message or "the tool failed")
            return Step(self.type, {"message": self.message}, self.result)
        asked = {"message": self.message, "queryName": query.query_name, "query": query.query}
        if self.is_error or query.status == "error":
            return Step(self.type, asked, error=str(query.error or "the query failed"))
        shown = {"csv_result", "csv_result_was_truncated", "total_row_count"}
        return Step(self.type, asked, query.model_dump(by_alias=True, include=shown))


class Tokens(ServiceModel):
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0

    @property
    def usage(self) -> Usage:
        read, written = self.cache_read_tokens, self.cache_write_tokens
        return Usage(self.input_tokens + read + written, self.output_tokens, read, written)


class ModelUse(ServiceModel):
    tokens: Tokens


class Bucket(ServiceModel):
    tokens_by_model: dict[str, ModelUse]


class JobMetrics(ServiceModel):
    token_buckets: dict[str, Bucket]


class JobResult(ServiceModel):
    actions: list[Action] = Field(default_factory=list)
    message: str | None = None
    result_summary: str | None = None
    metrics: JobMetrics | Any = Field(
        default=None, union_mode="left_to_right"
    )  # undocumented, so any shape is accepted

    @property
    def usage(self) -> Usage | None:
        return sum((use.tokens.usage for _, use in self._models), Usage()) if self._models else None

    @property
    def last_query(self) -> QueryResult | None:
        """The last query that worked. Its rows are the rows of the reply."""
        queries = (action.query for action in reversed(self.actions) if not action.is_error)
        return next((query for query in queries if query and query.status != "error"), None)

    def reply(self) -> Reply:
        answer, query = self.message or self.result_summary, self.last_query
        if not answer and not self.actions:
            raise Fault("the job's result has no message and no actions")
        rows, truncated = query.table() if query else (None, False)
        return Reply(
            answer=answer,
            rows=rows,
            rows_truncated=truncated,
            steps=tuple(action.step() for action in self.actions),
            model="+".join(sorted({name for name, _ in self._models})) or None,  # a downgrade shows here
        )

    @property
    def _models(self) -> list[tuple[str, ModelUse]]:
        buckets = self.metrics.token_buckets.values() if isinstance(self.metrics, JobMetrics) else ()
        return [use for bucket in buckets for use in bucket.tokens_by_model.items()]
