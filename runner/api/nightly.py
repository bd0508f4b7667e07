"""A nightly sweep is a run with defaults of its own."""

from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import structlog

from runner.api.options import Options
from runner.compare import pinning
from runner.loading.config import ConfigFile, read_config
from runner.store import runs
from runner.store.database import connect

log = structlog.get_logger()


def tonight(options: Options, label: str) -> Options:
    """The options for a nightly run: every target, compared with the last completed run that has this label."""
    file, last = read_config(Path(options.config)), None
    with closing(connect(Path(options.db), create=True)) as db, suppress(pinning.NoBaseline):
        last = runs.find(db, pinning.pin_run(db, label))
    targets = options.targets or _ready(file, last.plan.targets if last else (), elsewhere=bool(options.cluster))
    options = replace(options, targets=targets, labels=(label,))
    if last and _is_comparable(last.plan.targets, file.choose(targets), file):
        return replace(options, baseline=last.id)
    why = "the last night ran on other targets" if last else "there is no earlier night to compare with"
    log.warning(f"{why}, so the ordinary gates decide")
    return replace(options, baseline_rule=Options.baseline_rule, margin=Options.margin)


def _is_comparable(before: tuple[str, ...], now: tuple[str, ...], file: ConfigFile) -> bool:
    """A baseline's only target stands for every target. Unless it was renamed, its failures would excuse another's."""
    if len(before) == 1:
        return now == before or (len(now) == 1 and before[0] not in file.targets)
    return not set(before).isdisjoint(now)


def _ready(file: ConfigFile, last_targets: tuple[str, ...], *, elsewhere: bool) -> tuple[str, ...]:
    """Leave out targets that were never set up. One that ran last time stays, so that a lost secret is an error."""
    unset = {name: file.unset_variables(name) for name in file.targets if not elsewhere and name not in last_targets}
    ready = tuple(name for name in file.targets if not unset.get(name))
    for name in file.targets:
        if ready and name not in ready:
            log.warning("target left out, since it is not set up", target=name, unset=",".join(unset[name]))
    return ready or file.targets
