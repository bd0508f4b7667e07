"""The extra reports of a nightly run: its failure bundle, and its comparison with the baseline."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TextIO

from runner.compare import sides
from runner.compare import text as comparison
from runner.compare.comparison import compare
from runner.core.errors import EvalError
from runner.core.run import Run
from runner.reports import bundle
from runner.store.database import Database

BUNDLE_SIZE = 5_000_000  # bytes


def files(db: Database, run: Run) -> Iterator[tuple[str, Callable[[TextIO], object]]]:
    yield "failures.md", partial(bundle.write, db, run, options=bundle.BundleOptions(max_size=BUNDLE_SIZE))
    if run.plan.baseline:
        yield "comparison.md", partial(_write_comparison, db, run, run.plan.baseline)


def _write_comparison(db: Database, run: Run, baseline: str, stream: TextIO) -> None:
    try:
        pairs = sides.pairs(db, baseline, [run.id])
    except EvalError:  # the baseline gate gives the reason, and the exit status
        stream.write("There is no comparison, since the night before can no longer be read.\n")
    else:
        comparison.write_markdown(compare(pairs, run.plan.margin), None, stream)
