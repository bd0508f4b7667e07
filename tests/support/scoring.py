"""Scoring one reply, as the engine does."""

from pathlib import Path

import anyio

from runner.core.reply import Reply
from runner.core.suite import Case
from runner.scoring.scorer import Scorer
from runner.warehouse import Warehouses


def case(**fields):
    return Case.model_validate({"name": "case", "question": "?", **fields})


def score(fields, *, folder=Path(), duration_ms=10, **reply):
    return anyio.run(Scorer(Warehouses({}, folder), folder).score, case(**fields), Reply(**reply), duration_ms, None)


def messages(verdict):
    return [f"{each.path}: {each.message}" for each in verdict.mismatches]
