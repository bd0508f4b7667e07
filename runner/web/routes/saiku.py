"""Saiku's four admin routes, in its own formats. What it calls a run is our `SuiteRun`: one suite on one target."""

from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import ConfigDict
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from runner.core.errors import Problem
from runner.core.gates import UNTRUSTED
from runner.core.spec import Spec
from runner.gates import exit_status
from runner.store import runs, suite_runs, trends
from runner.store.database import Database
from runner.store.suite_runs import SuiteRun
from runner.store.trends import TrendPoint
from runner.summary.run import summarize
from runner.web.errors import HTTPError
from runner.web.routes import wire
from runner.web.routes.wire import Json
from runner.web.state import state_of

PREFIXES = ("/saiku/admin/ai-evals", "/rest/saiku/admin/ai-evals")
MOST = 10_000  # runs in one reply


class HistoryQuery(Spec):
    model_config = ConfigDict(extra="ignore")  # as Saiku does

    target: str | None = None
    limit: int | None = None

    def size(self, default: int) -> int:
        return default if self.limit is None else min(max(self.limit, 1), MOST)


class RunSuitesQuery(Spec):
    target: tuple[str, ...] = ()


async def list_suites(request: Request) -> Response:
    return Json(await state_of(request).read(_latest_runs, wire.query(request, HistoryQuery).target))


def _latest_runs(db: Database, target: str | None) -> list[dict[str, Any]]:
    latest = [each for suite in trends.subjects(db) for each in trends.trend_points(db, suite, target, 1)]
    return [{"name": run["suiteName"], "latest": run} for run in _as_runs(db, latest)]


async def list_runs(request: Request) -> Response:
    query = wire.query(request, HistoryQuery)
    return Json(await state_of(request).read(_history, request.path_params["suite"], query.target, query.size(50)))


def _history(db: Database, suite: str, target: str | None, limit: int) -> list[dict[str, Any]]:
    return _as_runs(db, trends.trend_points(db, suite, target, limit)[::-1])


async def trend(request: Request) -> Response:
    query = wire.query(request, HistoryQuery)
    found = await state_of(request).read(
        trends.trend_points, request.path_params["suite"], query.target, query.size(100)
    )
    return Json([_point(point) for point in found])


def _point(point: TrendPoint) -> dict[str, Any]:
    figures = point.figures
    return {"startedAt": point.started_at, "passRate": figures["passRate"], "total": figures["totals"]["total"]}


def _as_runs(db: Database, points: list[TrendPoint]) -> list[dict[str, Any]]:
    cubes = cache(partial(_cube_refs, db))
    return [
        {
            "runId": point.entry_id,
            "suiteName": point.suite,
            "cubeRef": cubes(point.run_id).get(point.suite),
            "startedAt": point.started_at,
            "elapsedMs": point.figures["totalDurationMs"],
            **point.figures["totals"],
            "passRate": point.figures["passRate"],
        }
        for point in points
    ]


def _cube_refs(db: Database, run_id: str) -> dict[str, str]:
    return {
        suite.name: "/".join((cube.connection_name, cube.catalog, cube.schema_name, cube.cube_name))
        for suite in runs.find(db, run_id).plan.suites
        if (cube := suite.cube)
    }


async def run_suites(request: Request) -> Response:
    """Run every valid suite, and answer when the run has ended."""
    state = state_of(request)
    launch = await state.launch(wire.query(request, RunSuitesQuery).target, (), skip_broken=True)
    await launch.ended()
    run_id = launch.started.run_id
    results, status, report_only = (
        await state.read(_results, run_id, state.command("resume", run_id)) if run_id else ([], UNTRUSTED, UNTRUSTED)
    )
    skipped = [_skip(path, problem) for path, problem in launch.started.skipped.items()]
    if skipped:
        status, report_only = status or UNTRUSTED, UNTRUSTED
    passed, total = (sum(result[name] for result in results) for name in ("passed", "total"))
    remark = f", {len(skipped)} skipped" if skipped else ""
    reply = {
        "suites": len(results),
        "total": total,
        "passed": passed,
        "results": results,
        "skipped": skipped,
        "hasFailures": status != 0,
        "summary": f"{passed}/{total} cases passed across {len(results)} suite(s){remark}",
    }
    headers = {"X-Exit-Code": str(status), "X-Report-Only-Exit-Code": str(report_only)}
    return Json(reply, headers=headers | ({"X-Run-Id": run_id} if run_id else {}))


def _results(db: Database, run_id: str, resume: str) -> tuple[list[dict[str, Any]], int, int]:
    """Each suite's result, and the exit status without and with --no-fail-on-regression.

    An unfinished run is an error, because its counts could mislead.
    """
    run = runs.find(db, run_id)
    if run.status != "completed" or not run.decision:
        why = f" ({run.stop_reason})" if run.stop_reason else ""
        raise HTTPError(503, f"run {run.id} was {run.status}{why}; `{resume}` finishes it")
    several = len(run.plan.targets) > 1
    report_only = exit_status(run, summarize(db, run), run.decision.breaches, report_only=True)
    return [_result(entry, several) for entry in suite_runs.of(db, run)], run.decision.exit_code, report_only


def _result(entry: SuiteRun, name_target: bool) -> dict[str, Any]:
    assert entry.figures
    totals = entry.figures["totals"]
    line = "{passed}/{total} passed, {failed} failed, {degraded} degraded, {skipped} skipped".format_map(totals)
    return {
        "suiteName": entry.suite,
        "runId": entry.id,
        "passed": totals["passed"],
        "total": totals["total"],
        "oneLine": f"{line} on {entry.target}" if name_target else line,
    }


def _skip(path: Path, problem: Problem) -> dict[str, str]:
    return {"suiteName": path.name, "reason": f"{problem.code}: {problem.message} ({problem.file}:{problem.line})"}


routes = [
    route
    for prefix in PREFIXES
    for route in (
        Route(prefix, list_suites),
        Route(f"{prefix}/", list_suites),
        Route(f"{prefix}/run", run_suites, methods=["POST"]),
        Route(f"{prefix}/{{suite:path}}/runs", list_runs),
        Route(f"{prefix}/{{suite:path}}/trend", trend),
    )
]
