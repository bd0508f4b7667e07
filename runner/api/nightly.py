"""A nightly sweep is a run with defaults of its own, and two more files."""

from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import structlog

from runner.analysis import baseline, sides
from runner.analysis.comparison import compare
from runner.api.conduct import Finished
from runner.api.options import Options
from runner.core.gates import Gates
from runner.core.overlay import overlay
from runner.loading.config import ConfigFile, read_config
from runner.reports import bundle, comparison
from runner.store import runs
from runner.store.database import connect

BUNDLE_SIZE = 5_000_000  # bytes

log = structlog.get_logger()


def tonight(options: Options, label: str) -> Options:
    """Every target, held to the last completed run with this label."""
    file, last = read_config(Path(options.config)), None
    with closing(connect(Path(options.db), create=True)) as db, suppress(baseline.NoBaseline):
        last = runs.find(db, baseline.check(db, label, file.targets))
    targets = options.targets or _ready(file, last.plan.targets if last else (), elsewhere=bool(options.cluster))
    options = replace(options, targets=targets, labels=(label,))
    if last:
        return replace(options, baseline=last.id)
    log.warning("there is no earlier night to compare with, so tonight's failures only set the baseline")
    return replace(options, gates=overlay(overlay(Gates(min_pass_rate=0), file.gates), options.gates))


def write_findings(finished: Finished) -> None:
    run = finished.run
    with closing(connect(finished.db)) as db, db.snapshot():
        with (finished.out / "failures.md").open("w", encoding="utf-8") as stream:
            bundle.write(db, run, stream, bundle.Options(max_size=BUNDLE_SIZE))
        if run.plan.baseline:
            comparisons = compare(sides.pairs(db, run.plan.baseline, [run.id]), run.plan.margin)
            with (finished.out / "comparison.md").open("w", encoding="utf-8") as stream:
                comparison.write_markdown(comparisons, None, stream)


def _ready(file: ConfigFile, last_night: tuple[str, ...], *, elsewhere: bool) -> tuple[str, ...]:
    """A target that was never set up is left out. One that ran last night stays, so that a lost secret is an error."""
    unset = {name: file.unset_variables(name) for name in file.targets if not elsewhere and name not in last_night}
    ready = tuple(name for name in file.targets if not unset.get(name))
    for name in file.targets:
        if ready and name not in ready:
            log.warning("target left out, since it is not set up", target=name, unset=",".join(unset[name]))
    return ready or file.targets
