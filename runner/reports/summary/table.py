"""The summary's one table: suites by targets or, where the targets do not fit across, a row for each target."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner.core.text import count
from runner.render import layout
from runner.render.numbers import UNKNOWN, duration, money, percent, percent_range
from runner.reports.run_report import RunReport
from runner.reports.summary.screen import Screen, fit, pad
from runner.summary.metrics import Metrics
from runner.summary.run import SuiteSummary

_WIDEST_NAME = 32
_FEWEST_ROWS = 3
_FIGURES = ("accuracy", "95% interval", "p95", "cost")
# From the gravest to the mildest. Each colour has a sign, so that colour is never the only cue.
_SIGNS = {"red": "✕", "yellow": "!", "dim": " ", "green": "✓"}


class _Cell(NamedTuple):
    text: str
    style: str | None = None


class _TableRow(NamedTuple):
    name: str
    cells: Sequence[_Cell]

    @property
    def gravity(self) -> int:
        return min((list(_SIGNS).index(cell.style) for cell in self.cells if cell.style), default=len(_SIGNS))


def results_table(report: RunReport, screen: Screen, most_lines: int) -> list[str]:
    rows = _by_suite(report, most_lines)
    if len(report.summary.targets) > 1 and sum(_widths(rows)) + 2 * len(rows[0].cells) > screen.width:
        rows = _by_target(report, most_lines)
    lines = list(_lines(rows, screen))
    if len(report.summary.targets) == 1:
        figures = report.summary.targets[0].figures
        texts = _figures(figures)
        if (interval := texts.pop("95% interval")) != UNKNOWN:
            texts["accuracy"] += f" ({interval})"
        known = [f"{name} {text}" for name, text in texts.items() if text != UNKNOWN]
        room = screen.width - sum(_widths(rows)) - 4
        while known and len(", ".join(known)) > room:
            known.pop()
        lines[-1] += screen.paint("dim", f"  {', '.join(known)}") if known else ""
    return [line.rstrip() for line in lines]


def _by_suite(report: RunReport, most_lines: int) -> list[_TableRow]:
    targets = report.summary.targets
    suites: dict[str, list[SuiteSummary]] = {}
    for each in report.summary.entries:
        suites.setdefault(each.suite.name, []).append(each)

    def row(name: str, entries: Sequence[SuiteSummary]) -> _TableRow:
        return _TableRow(name, [_passes(report, [each for each in entries if each.target == t.name]) for t in targets])

    footer = [row("All", report.summary.entries)] if len(suites) > 1 else []
    if len(targets) > 1:
        figures = [_figures(target.figures) for target in targets]
        names = (name for name in _FIGURES if any(each[name] != UNKNOWN for each in figures))
        footer += [_TableRow(name, [_Cell(each[name]) for each in figures]) for name in names]
    rows = {name: row(_suite_name(entries[0]), entries) for name, entries in suites.items()}
    kept = _gravest(rows, most_lines - 1 - len(footer))
    if others := [name for name in suites if name not in kept]:
        footer.insert(0, row(count(len(others), "other suite"), [each for name in others for each in suites[name]]))
    return [_TableRow("Suite", [_Cell(fit(target.name, _WIDEST_NAME)) for target in targets]), *kept.values(), *footer]


def _by_target(report: RunReport, most_lines: int) -> list[_TableRow]:
    figures = {target.name: _figures(target.figures) for target in report.summary.targets}
    names = [name for name in _FIGURES if any(each[name] != UNKNOWN for each in figures.values())]
    rows = {}
    for target, own in figures.items():
        passes = _passes(report, [each for each in report.summary.entries if each.target == target])
        rows[target] = _TableRow(fit(target, _WIDEST_NAME), [passes, *(_Cell(own[name]) for name in names)])
    kept = _gravest(rows, most_lines - 1)
    footer = []
    if others := len(rows) - len(kept):
        passes = _passes(report, [each for each in report.summary.entries if each.target not in kept])
        footer = [_TableRow(count(others, "other target"), [passes, *(_Cell("") for _ in names)])]
    return [_TableRow("Target", [_Cell(name) for name in ("passed", *names)]), *kept.values(), *footer]


def _gravest(rows: dict[str, _TableRow], room: int) -> dict[str, _TableRow]:
    """All the rows if they fit, or else the gravest, in their own order and with room for a row of the others."""
    if len(rows) <= (room := max(room, _FEWEST_ROWS)):
        return rows
    kept = set(sorted(rows, key=lambda name: rows[name].gravity)[: room - 1])
    return {name: row for name, row in rows.items() if name in kept}


def _suite_name(each: SuiteSummary) -> str:
    kind = " (quality gap)" if each.suite.kind == "quality-gap" else ""
    return fit(each.suite.name, _WIDEST_NAME - len(kind)) + kind


def _passes(report: RunReport, entries: Sequence[SuiteSummary]) -> _Cell:
    passed, planned = sum(each.figures.totals.passed for each in entries), sum(each.figures.planned for each in entries)
    if not planned:
        return _Cell(UNKNOWN)
    if any(map(report.triage.decides, entries)):
        style = "red"
    elif sum(each.scored for each in entries) < planned:
        style = "yellow"
    else:
        style = "green" if passed == planned else "dim"
    return _Cell(f"{passed:,}/{planned:,}", style)


def _figures(figures: Metrics) -> dict[str, str]:
    return {
        "accuracy": percent(figures.accuracy),
        "95% interval": percent_range(figures.interval),
        "p95": duration(figures.latency.p95 if figures.latency else None),
        "cost": money(figures.cost),
    }


def _text(cell: _Cell) -> str:
    return f"{cell.text} {_SIGNS[cell.style] if cell.style else ' '}"


def _widths(rows: Sequence[_TableRow]) -> list[int]:
    columns = zip(*([row.name, *map(_text, row.cells)] for row in rows), strict=True)
    return [max(map(layout.width, column)) for column in columns]


def _lines(rows: Sequence[_TableRow], screen: Screen) -> Iterator[str]:
    first, *widths = _widths(rows)
    for number, row in enumerate(rows):
        texts = [pad(_text(cell), width, right=True) for cell, width in zip(row.cells, widths, strict=True)]
        cells = [
            screen.paint(cell.style, text) if cell.style else text for cell, text in zip(row.cells, texts, strict=True)
        ]
        line = "  ".join([pad(row.name, first), *cells])
        yield line if number else screen.paint("bold", line.rstrip())
