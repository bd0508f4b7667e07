"""The options of a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, cast

from pydantic import TypeAdapter

from runner.core.errors import EvalError
from runner.core.gates import BaselineRule, Gates
from runner.core.hints import CONFIG, DB
from runner.core.run import Budget
from runner.core.spec import checking_option
from runner.engine.selection import Filters


@dataclass(frozen=True, kw_only=True)
class Options(Filters):
    """The flags of `evalrunner run`, under the same names."""

    paths: Sequence[Path | str] = ()  # default: suites/
    config: Path | str = CONFIG
    targets: Sequence[str] = ()
    repeats: int = 1
    judge: bool | None = None  # None leaves it to the config's noJudge
    explain: bool | None = None  # None leaves it to the config

    sample: int | None = None
    seed: int = 0
    failed_in: str | None = None
    reuse: str | None = None
    shard: tuple[int, int] | None = None  # (I, N), with I from 1

    gates: Gates = field(default_factory=Gates)  # these and the budget override the config's, value by value
    budget: Budget = field(default_factory=Budget)
    fail_on_regression: bool = True
    baseline: str | None = None
    baseline_rule: BaselineRule = "broken"
    margin: float = 0.05
    confirm: int = 0

    db: Path | str = DB
    out: Path | str | None = None  # default: results/<run id>/
    labels: Sequence[str] = ()

    cluster: str | None = None  # the address of a dask.distributed scheduler
    workers: int | None = None  # or the number of local worker processes to start

    def __post_init__(self) -> None:
        for each in fields(self):
            default = each.default_factory() if callable(each.default_factory) else each.default
            value = getattr(self, each.name)
            if value is None or (type(value) is type(default) and value == default):
                value = default
            else:
                with checking_option(each.name):
                    value = TypeAdapter(cast(Any, each.type)).validate_python(_plain(value, is_list=default == ()))
            object.__setattr__(self, each.name, value)
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise EvalError("a shard is I/N, with I from 1 to N")
        for name, least in (("repeats", 1), ("sample", 1), ("workers", 1), ("confirm", 0)):
            if (value := getattr(self, name)) is not None and value < least:
                raise EvalError(f"{name} must be at least {least}")
        if not 0 <= self.margin <= 1:
            raise EvalError("margin must be from 0 to 1")
        if self.cluster and self.workers:
            raise EvalError("give a cluster or a number of local workers, not both")


def margin_warning(rule: BaselineRule, margin: float) -> str | None:
    """A margin is not refused under another rule, because it still says what a comparison calls equivalent."""
    if rule == "margin" or margin == Options.margin:
        return None
    return f"--margin is not a gate under the rule `{rule}`; add --baseline-rule margin"


def _plain(value: object, *, is_list: bool) -> object:
    """One value may stand for a list, any collection for a sequence, and any path-like object for a path."""
    if not is_list:
        return Path(value) if isinstance(value, PathLike) else value
    values = value if isinstance(value, Iterable) and not isinstance(value, str | PathLike) else (value,)
    return (list if isinstance(value, list) else tuple)(_plain(each, is_list=False) for each in values)
