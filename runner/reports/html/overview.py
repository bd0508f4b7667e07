"""The tables and charts of a run's page: targets by failure class and suite, and accuracy against cost."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from runner.core.text import clip
from runner.load.json import charts
from runner.render.chart import Axis, Chart, Point, Series
from runner.render.numbers import money, percent, percent_range
from runner.reports.run_summary import RunSummary
from runner.store.browsing import NO_CLASS

MetricsJson = dict[str, Any]  # as in report.json
MOST_ROWS = 60


class Matrix(NamedTuple):
    title: str
    filter: str  # the query parameter that narrows a run's cases to one row
    rows: list[tuple[str, dict[str, MetricsJson]]]  # a name, and its figures on each target that it is planned for
    more: int


def overview(summary: RunSummary) -> dict[str, Any]:
    """What the template of a run needs beside the run itself."""
    if load := summary.get("load"):
        drawn = charts(load["report"]) if load["report"]["stages"] else []
        return {"summary": summary, "load": load, "matrices": [], "charts": drawn}
    targets = summary["targets"]
    classes = [
        (each["failureClass"] or NO_CLASS, target["target"], each)
        for target in targets
        for each in target["failureClasses"]
    ]
    matrices = [_matrix("Suite", "suite", ((each["suiteName"], each["target"], each) for each in summary["suites"]))]
    if any(name != NO_CLASS for name, _, _ in classes):
        matrices.insert(0, _matrix("Failure class", "class", classes))
    cost = cost_chart([(target["target"], target) for target in targets])
    return {"summary": summary, "load": None, "matrices": matrices, "charts": [cost] if cost else []}


def _matrix(title: str, filter: str, cells: Iterable[tuple[str, str, MetricsJson]]) -> Matrix:
    """If there are too many rows, keep those with the most attempts that did not pass."""
    rows: dict[str, dict[str, MetricsJson]] = {}
    for name, target, figures in cells:
        rows.setdefault(name, {})[target] = figures
    worst = sorted(
        rows, key=lambda name: sum(f["totals"]["passed"] - f["totals"]["total"] for f in rows[name].values())
    )
    kept = set(worst[:MOST_ROWS])
    return Matrix(title, filter, [row for row in rows.items() if row[0] in kept], len(rows) - len(kept))


def cost_chart(targets: Sequence[tuple[str, MetricsJson]]) -> Chart | None:
    """None unless the cost and accuracy of two or more are known."""
    known = [(name, f) for name, f in targets if f["costPerCase"] is not None and f["accuracy"] is not None]
    if len(known) < 2:
        return None
    series = [Series(clip(name, 32), [_point(name, f)], style) for style, (name, f) in enumerate(known)]
    costs = [figures["costPerCase"] for _, figures in known]
    y = Axis.shares(min(figures["accuracyInterval"][0] for _, figures in known))
    if 0 < 10 * min(costs) < max(costs):  # one expensive model would squeeze the others into a corner
        x, x_title = Axis.logarithmic(costs, _dollars), "Cost a case, on a log scale"
    else:
        x, x_title = Axis.over(costs, _dollars), "Cost a case"
    return Chart("Accuracy against cost", series, x, y, x_title, scatter=True)


def _dollars(amount: float) -> str:
    return f"${amount:,.9f}".rstrip("0").rstrip(".")


def _point(name: str, figures: MetricsJson) -> Point:
    cost, accuracy, interval = figures["costPerCase"], figures["accuracy"], figures["accuracyInterval"]
    return Point(cost, accuracy, interval, f"{name}: {percent(accuracy)} ({percent_range(interval)}) at {money(cost)}")
