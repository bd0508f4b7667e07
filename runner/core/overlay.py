"""Settings that come from several places, where the nearer wins."""

from typing import TypeVar

from runner.core.spec import Spec

S = TypeVar("S", bound=Spec)


def overlay(base: S, nearer: S | None) -> S:
    """`base`, with every value that `nearer` sets."""
    return base if nearer is None else base.model_copy(update={k: v for k, v in nearer if v is not None})
