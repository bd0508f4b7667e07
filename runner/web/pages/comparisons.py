"""Runs or targets compared, and one case's two traces side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any

from starlette.requests import Request
from starlette.routing import Route

from runner.compare import text as wording
from runner.compare.comparison import Comparison, compare
from runner.compare.sides import Side
from runner.core import jsonio
from runner.core.text import clip
from runner.render.chart import Chart
from runner.reports import run_summary, side_by_side
from runner.reports.html.changes import mark_changes
from runner.reports.html.overview import cost_chart
from runner.reports.html.result_view import ResultView
from runner.store import cases, runs
from runner.store.database import Database
from runner.web import lookup
from runner.web.errors import HTTPError
from runner.web.pages.rendering import page, render

OFFERED = 25  # runs in the form
LISTED = 50  # cases of each kind


def comparison(db: Database, request: Request) -> str:
    base = request.query_params.get("base", "")
    candidates = list(filter(None, request.query_params.getlist("candidate")))
    offered = list(islice((run for run in runs.recent(db) if run.mode != "load"), OFFERED))
    pairs = lookup.pairs(db, base, candidates) if base else []
    with db.snapshot():
        return render(
            "compare.html",
            base=base,
            candidates=candidates,
            offered=offered,
            comparisons=_compared(pairs),
            cost=_cost_chart(db, [side for pair in pairs for side in pair]),
            wording=wording,
            setting=_setting,
            most=LISTED,
        )


@dataclass(frozen=True)
class _CacheKey:
    """Identifies a comparison of finished runs. It changes when one of them is resumed and finishes again."""

    version: tuple[tuple[str, int | None], ...]
    pairs: Sequence[tuple[Side, Side]] = field(compare=False)


def _compared(pairs: Sequence[tuple[Side, Side]]) -> list[Comparison]:
    """Cached, because pairing reads every case and a reader returns to this page after each trace."""
    version = tuple((side.name, side.run.finished_at if side.run else None) for pair in pairs for side in pair)
    return _compare_cached(_CacheKey(version, pairs)) if all(ended for _, ended in version) else compare(pairs)


@lru_cache(maxsize=8)
def _compare_cached(ended: _CacheKey) -> list[Comparison]:
    return compare(ended.pairs)


def _cost_chart(db: Database, sides: Sequence[Side]) -> Chart | None:
    by_id = {side.run_id: side.run for side in sides if side.run}
    figures = {
        (run.id, each["target"]): each for run in by_id.values() for each in run_summary.read(db, run)["targets"]
    }
    named = {
        side.target if len(by_id) == 1 else f"{side.target} ({side.run_id[-6:]})": figures[side.run_id, side.target]
        for side in sides
        if (side.run_id, side.target) in figures
    }
    return cost_chart(list(named.items()))


def _setting(value: Any) -> str:
    return "(not set)" if value is None else clip(jsonio.dumps(value).decode(), 300)


def traces(db: Database, request: Request) -> str:
    base, candidate, suite, case = (request.query_params.get(name) for name in ("base", "candidate", "suite", "case"))
    if not (base and candidate and suite and case):
        raise HTTPError(400, "give base, candidate, suite and case")
    pairs = lookup.pairs(db, base, [candidate])
    if len(pairs) > 1:
        raise HTTPError(400, "name one target of the candidate, as RUN:TARGET")
    with db.snapshot():
        columns = [side_by_side.column(db, side, f"{suite}/{case}") for side in pairs[0]]
        views = [
            ResultView(cases.get(db, each.side.run, each.result.outcome.case_id), each.result, anchor=role)
            for each, role in zip(columns, ("base", "candidate"), strict=True)
            if each.side.run
        ]
    return render("traces.html", columns=columns, views=views, mark_changes=mark_changes)


routes = [Route("/compare", page(comparison)), Route("/compare/case", page(traces))]
