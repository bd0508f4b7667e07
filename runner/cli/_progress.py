"""Live progress on a terminal: a line for each target."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from runner.core.text import one_line
from runner.engine.progress import JUDGING, Progress

if TYPE_CHECKING:
    from runner.diagnosis.queries import QueryCache

REFRESHES = 4  # a second
WINDOW = 30  # seconds over which the rate is taken
COUNTS = {"PASS": "passed", "FAIL": "failed", "DEGRADED": "degraded", "SKIPPED": "skipped", JUDGING: "to judge"}


def live_progress(progress: Mapping[str, Progress]) -> Live:
    history: deque[tuple[float, dict[str, int]]] = deque(maxlen=WINDOW * REFRESHES)

    def table() -> Table:
        now, answered = time.monotonic(), {target: tally.answered for target, tally in progress.items()}
        history.append((now, answered))
        then, before = history[0]
        grid = Table.grid(padding=(0, 2))
        for target, tally in progress.items():
            rate = (answered[target] - before[target]) / (now - then) if now > then else 0
            bar = ProgressBar(tally.planned, answered[target], width=20)
            grid.add_row(Text(one_line(target), "bold"), bar, _figures(tally, rate))
        return grid

    return _live(table)


def live_queries(verb: str, total: int, done: Callable[[], int], queries: "QueryCache") -> Live:
    def table() -> Table:
        grid = Table.grid(padding=(0, 2))
        figures = f"{done():,}/{total:,}  {queries.sent:,} queries"
        grid.add_row(Text(verb, "bold"), ProgressBar(total, done(), width=20), figures)
        return grid

    return _live(table)


def _live(table: Callable[[], Table]) -> Live:
    console = Console(stderr=True)
    return Live(
        get_renderable=table, console=console, refresh_per_second=REFRESHES, transient=True, redirect_stdout=False
    )


def _figures(tally: Progress, rate: float) -> Text:
    left = tally.planned - tally.answered
    parts = [f"{tally.answered:,}/{tally.planned:,}"]
    parts += [f"{tally.counts[status]:,} {word}" for status, word in COUNTS.items() if tally.counts[status]]
    if rate and left > 0:
        parts += [f"{rate:,.1f}/s", f"{timedelta(seconds=round(left / rate))} left"]
    return Text("  ".join(parts))
