"""Runs or targets compared, and one case's two traces side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from starlette.requests import Request
from starlette.routing import Route

from runner.compare import text as wording
from runner.compare.comparison import Comparison, compare
from runner.compare.sides import Side
from runner.core import jsonio
from runner.core.explanation import Explanation
from runner.reports import run_summary, side_by_side
from runner.reports.html.changes import trace_diff
from runner.reports.html.overview import MetricsJson, cost_chart
from runner.reports.html.result_view import FULL_LIMITS, PAGE_LIMITS, ResultView
from runner.reports.html.values import TextView, show_text
from runner.store import cases, explanations, runs
from runner.store.database import Database
from runner.web import lookup
from runner.web.errors import HTTPError
from runner.web.pages.rendering import page, render, url, whole_number
from runner.web.state import state_of

OFFERED = 25  # runs in the form
LISTED = 50  # cases of each kind
MOST_REPEATS = 45
WIDEST_SETTING = 300  # characters


def comparison(db: Database, request: Request) -> str:
    base = request.query_params.get("base", "")
    candidates = list(filter(None, request.query_params.getlist("candidate")))
    offered = list(islice((run for run in runs.recent(db) if run.mode != "load"), OFFERED))
    pairs = lookup.pairs(db, base, candidates) if base else []
    whole = "whole" in request.query_params
    with db.snapshot():
        figures = _figures(db, [side for pair in pairs for side in pair])
        return render(
            "compare.html",
            base=base,
            candidates=candidates,
            offered=offered,
            comparisons=_compared(db, pairs),
            cost=cost_chart([(name, each) for name, _, each in figures]),
            uncosted=[(name, _has_price(side)) for name, side, each in figures if _lacks_cost(each)],
            reused={side.name: each.get("reused") for _, side, each in figures},
            failing={side.name for _, side, each in figures if each["totals"]["failed"]},
            explained={side.name: _explained(db, side) for pair in pairs for side in pair},
            wording=wording,
            setting=partial(_setting, limit=FULL_LIMITS.characters if whole else WIDEST_SETTING),
            most=LISTED,
            command=state_of(request).command,
        )


@dataclass(frozen=True)
class _CacheKey:
    """Identifies a comparison of finished runs. It changes when one of them finishes again, or is explained."""

    version: tuple[tuple[object, ...], ...]
    pairs: Sequence[tuple[Side, Side]] = field(compare=False)


def _compared(db: Database, pairs: Sequence[tuple[Side, Side]]) -> list[Comparison]:
    """Cached, because pairing reads every case and a reader returns to this page after each trace."""
    ended = [(side.name, run) for pair in pairs for side in pair if (run := side.run) and run.finished_at]
    if len(ended) < 2 * len(pairs):
        return compare(pairs)
    version = tuple((name, run.finished_at, hash(tuple(explanations.of(db, run)))) for name, run in ended)
    return _compare_cached(_CacheKey(version, pairs))


@lru_cache(maxsize=8)
def _compare_cached(ended: _CacheKey) -> list[Comparison]:
    return compare(ended.pairs)


def _explained(db: Database, side: Side) -> dict[tuple[str, str], Explanation]:
    found = explanations.of(db, side.run, target=side.target) if side.run else ()
    return {(each.suite, each.case): each.explanation for each in found}


def _figures(db: Database, sides: Sequence[Side]) -> list[tuple[str, Side, MetricsJson]]:
    """Each side once, with a short name and its figures."""
    by_id = {side.run_id: side.run for side in sides if side.run}
    figures = {
        (run.id, each["target"]): each for run in by_id.values() for each in run_summary.read(db, run)["targets"]
    }
    named = {side.target if len(by_id) == 1 else f"{side.target} ({side.run_id[-6:]})": side for side in sides}
    return [(name, side, each) for name, side in named.items() if (each := figures.get((side.run_id, side.target)))]


def _lacks_cost(figures: MetricsJson) -> bool:
    return figures["costPerCase"] is None and figures["accuracy"] is not None


def _has_price(side: Side) -> bool:
    return bool(side.run and side.run.plan.config.get("targets", {}).get(side.target, {}).get("price"))


def _setting(value: Any, other: Any, limit: int) -> TextView:
    text, other_text = ("(not set)" if each is None else jsonio.dumps(each).decode() for each in (value, other))
    return show_text(text, limit, other=other_text)


def traces(db: Database, request: Request) -> str:
    query = request.query_params
    base, candidate, suite, case = (query.get(name) for name in ("base", "candidate", "suite", "case"))
    if not (base and candidate and suite and case):
        raise HTTPError(400, "give base, candidate, suite and case")
    pairs = lookup.pairs(db, base, [candidate])
    if len(pairs) > 1:
        raise HTTPError(400, "name one target of the candidate, as RUN:TARGET")
    repeats = whole_number(query.get("baseRepeat")) or None, whole_number(query.get("candidateRepeat")) or None
    whole = "whole" in query
    views, place = [], {"suite": suite, "case": case, "whole": 1 if whole else None}
    with db.snapshot():
        columns = side_by_side.columns(db, *pairs[0], f"{suite}/{case}", repeats)
        for column, role in zip(columns, ("base", "candidate"), strict=True):
            run, outcome = column.side.run, column.result.outcome
            assert run
            asked, explanation = cases.get(db, run, outcome.case_id), explanations.get(db, run, outcome)
            views.append(ResultView(asked, column.result, FULL_LIMITS if whole else PAGE_LIMITS, role, explanation))
            place |= {role: column.side.name, f"{role}Repeat": outcome.repeat}
    return render(
        "traces.html",
        columns=columns,
        views=views,
        whole=whole,
        here=partial(url, "/compare/case", **place),
        trace_diff=trace_diff,
        most_repeats=MOST_REPEATS,
    )


routes = [Route("/compare", page(comparison)), Route("/compare/case", page(traces))]
