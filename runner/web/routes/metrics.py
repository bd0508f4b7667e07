"""The latest figures of each suite on each target, in Prometheus's text format."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from runner.store import trends
from runner.store.database import Database
from runner.store.trends import TrendPoint
from runner.web.state import state_of

Samples = list[tuple[dict[str, str], float | None]]  # each with its further labels; None is unknown, and left out
_STATUSES = ("passed", "failed", "degraded", "skipped")


class Gauge(NamedTuple):
    name: str
    help: str
    samples: Callable[[TrendPoint], Samples]


def _figure(name: str) -> Callable[[TrendPoint], Samples]:
    return lambda point: [({}, point.figures[name])]


def _attempts(point: TrendPoint) -> Samples:
    return [({"status": status}, point.figures["totals"][status]) for status in _STATUSES]


def _latency(point: TrendPoint) -> Samples:
    return [({"percentile": name}, ms / 1000) for name, ms in (point.figures["latencyMs"] or {}).items()]


GAUGES = (
    Gauge("pass_rate", "The share of attempts that passed.", _figure("passRate")),
    Gauge("coverage", "The share of attempts that got a verdict.", _figure("coverage")),
    Gauge("accuracy", "The mean over the cases that got a verdict.", _figure("accuracy")),
    Gauge("attempts", "Attempts, by how they ended.", _attempts),
    Gauge("latency_seconds", "The agent's own time for one attempt.", _latency),
    Gauge("cost_dollars", "What the agent cost for the whole suite.", _figure("cost")),
    Gauge("cost_per_case_dollars", "What the agent cost for one attempt.", _figure("costPerCase")),
    Gauge("last_run_timestamp_seconds", "When the run began.", lambda point: [({}, point.started_at / 1000)]),
)


async def metrics(request: Request) -> Response:
    return Response(await state_of(request).read(_page), media_type="text/plain; version=0.0.4")


def _page(db: Database) -> str:
    subjects = [(suite, target) for suite, targets in trends.subjects(db).items() for target in targets]
    latest = [point for subject in subjects for point in trends.trend_points(db, *subject, 1)]
    return "".join(f"{line}\n" for gauge in GAUGES for line in _lines(gauge, latest))


def _lines(gauge: Gauge, latest: list[TrendPoint]) -> Iterator[str]:
    name = f"evalrunner_{gauge.name}"
    yield f"# HELP {name} {gauge.help}"
    yield f"# TYPE {name} gauge"
    for point in latest:
        for further, value in gauge.samples(point):
            if value is not None:
                labels = {"suite": point.suite, "target": point.target, "kind": point.kind, **further}
                yield f"{name}{{{','.join(map(_label, labels, labels.values()))}}} {value}"


def _label(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'{name}="{escaped}"'


routes = [Route("/metrics", metrics)]
