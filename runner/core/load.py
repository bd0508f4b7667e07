"""The settings of a load run, and the stages that it has run."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from runner.core.spec import Seconds, Share, Spec

Arrivals = Literal["poisson", "constant"]
Rate = Annotated[float, Field(gt=0, le=100_000)]  # requests a second

WARM_UP = 0  # the number of the warm-up stage, which no metric counts
DROPPED = "dropped"  # the `reason` of a request that waited the target's whole timeout to be sent
UNJUDGED = "UNJUDGED"  # in place of a status, where the run stopped before a reply's judge was asked


class Stage(Spec):
    """An open loop at a `rate`, or a closed one at a `concurrency`."""

    number: int
    rate: float | None = None
    concurrency: int | None = None
    seconds: float = 0  # how long requests were scheduled for; set when the stage ends
    queued: int = 0  # how many requests had to wait for `max_in_flight` or, in a closed loop, for our scoring
    stall_ms: int = 0  # how late our own event loop ran, at p95

    @property
    def level(self) -> float:
        return self.rate or self.concurrency or 0

    def __str__(self) -> str:
        return f"{self.rate:,g}/s" if self.rate else f"{self.concurrency:,} at once"


class LoadPlan(Spec):
    """The flags of `evalrunner load`, stored as `Plan.load`. The p95 objective is in `Plan.gates`."""

    rate: tuple[Rate, ...] = ()
    concurrency: tuple[PositiveInt, ...] = ()
    duration: Seconds
    warm_up: Seconds | None = None
    arrivals: Arrivals = "poisson"
    seed: int = 0
    max_in_flight: PositiveInt = 4000  # the default is lowered to fit the limit on open files
    stop_at_error_rate: Share = 0.9
    min_accuracy: Share | None = None
    max_error_rate: Share | None = None
    search: bool = False
    processes: Annotated[int, Field(ge=1, le=64)] = 1

    stages: tuple[Stage, ...] = ()  # those begun so far
