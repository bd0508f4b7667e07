"""A load run: the same asking, scoring and storing as any run, fed by a schedule."""

import gc
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from random import Random
from time import perf_counter
from typing import Any, NamedTuple

import anyio
import structlog
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint

from runner.analysis.load import measure
from runner.analysis.load_gates import breaches
from runner.core.load import DROPPED, WARM_UP, Load, Stage
from runner.core.outcome import Mismatch, Outcome, Result, Trace
from runner.core.reply import Ask
from runner.core.run import Run
from runner.core.suite import Case, Suite
from runner.engine.arrivals import arrivals, next_stage, request_count
from runner.engine.asking import Asker
from runner.engine.attempt import Attempt
from runner.engine.judging import judging
from runner.engine.pulse import Pulse
from runner.engine.rig import Rig
from runner.engine.sitting import Sitting
from runner.store import cases
from runner.store import load as stored
from runner.store.database import Database

_FEWEST_ERRORS = 20  # before the error ceiling applies
_BLIP = 5  # seconds, before it cuts a stage short
# Late requests go out so many at a time, with replies read in between. All at once, each would open a new connection,
# and the cost of that would make the next ones later still.
_CATCH_UP = 8

log = structlog.get_logger()


class _Card(NamedTuple):
    case_id: int
    suite: Suite
    case: Case


@dataclass
class _DueAttempt(Attempt):
    stage: int = 0
    due: float = 0
    lag_ms: float | None = None

    def ask(self) -> Ask:
        self.lag_ms = round((perf_counter() - self.due) * 1000, 3)
        return super().ask()

    def outcome(self, **findings: Any) -> Outcome:
        return super().outcome(stage=self.stage, lag_ms=self.lag_ms, **findings)


async def work_through_stages(sitting: Sitting, rig: Rig) -> None:
    """Leaves the run, with its stages, in `sitting.run`."""
    load = Load.model_validate(sitting.run.plan.load)
    deck = await sitting.store.call(_deck, sitting.run, load.seed)
    repeats: Counter[int] = Counter()
    held: dict[float, bool] = {}

    async def run(stage: Stage, seconds: float) -> None:
        await _prime(sitting, rig, deck)
        if sitting.stop.status:
            return
        log.info("stage" if stage.number else "warming up", load=str(stage), seconds=seconds)
        sitting.run = await sitting.store.call(stored.record, sitting.run, stage)
        gc.collect()  # now, and not in the middle of the schedule
        burst = _Burst(sitting, rig, load, stage, seconds)
        ended = await burst.send(_deal(deck, repeats))
        sitting.run = await sitting.store.call(stored.record, sitting.run, ended)
        async with judging(sitting, rig):  # only now, so that judges take no CPU or quota from what is measured
            pass
        more_to_come = stage.number < len(load.rate or load.concurrency)
        # To a search, so many errors only mean that the rate is too high.
        if not load.search and (burst.gave_up or (burst.over_ceiling and more_to_come)):
            why = f"over {load.stop_at_error_rate:.0%} of requests at {stage} ended in an error"
            sitting.stop.request("interrupted", why)

    number = 1
    while not sitting.stop.status and (stage := next_stage(load, number, held)):
        if number == 1 and load.warm_up:
            await run(stage.model_copy(update={"number": WARM_UP}), load.warm_up)
        await run(stage, load.duration)
        if load.search:
            held[stage.level] = not breaches(sitting.run.plan, await sitting.store.call(measure, sitting.run, stage))
        number += 1


def _deck(db: Database, run: Run, seed: int) -> list[_Card]:
    """Shuffled, so that a stage too short for all the cases still gets a fair mix."""
    suites = {suite.name: suite for suite in run.plan.suites}
    deck = [_Card(each.id, suites[each.suite], Case.model_validate_json(each.body)) for each in cases.records(db, run)]
    Random(seed).shuffle(deck)
    return deck


def _deal(deck: list[_Card], repeats: Counter[int]) -> Iterator[tuple[_Card, int]]:
    """Every stage starts from the top, so that stages can be compared on the same cases."""
    for card in cycle(deck):
        repeats[card.case_id] += 1
        yield card, repeats[card.case_id]


async def _prime(sitting: Sitting, rig: Rig, deck: list[_Card]) -> None:
    """Run the reference queries beforehand, so that no request is late for waiting on one."""
    [lane] = rig.lanes.values()
    assert isinstance(lane.examiner, Asker)
    with sitting.stop.seat():
        for _, suite, case in deck:
            await lane.examiner.reference(case, suite)


class _Burst:
    """The sending of one stage. A request that finds no slot stays due, and so needs no queue."""

    def __init__(self, sitting: Sitting, rig: Rig, load: Load, stage: Stage, seconds: float) -> None:
        [self._target] = sitting.run.plan.targets
        self._examiner = rig.lanes[self._target].examiner
        self._timeout = rig.config.targets[self._target].timeout
        self._sitting, self._load, self._stage, self._seconds = sitting, load, stage, seconds
        self._slots = anyio.Semaphore(stage.concurrency or load.max_in_flight, fast_acquire=True)
        self._started = perf_counter()
        self._sent = self._queued = self._errors = 0
        self._sending = True
        self.gave_up = False  # at the error ceiling, with requests still to come

    @property
    def over_ceiling(self) -> bool:
        """Requests in flight count as sound, since quick failures come in before slow answers."""
        return self._errors >= _FEWEST_ERRORS and self._errors > self._load.stop_at_error_rate * self._sent

    async def send(self, cards: Iterator[tuple[_Card, int]]) -> Stage:
        """Send all that falls due, wait for the replies, and return the stage as it went."""
        tally, rate = self._sitting.tallies[self._target], self._stage.rate
        tally.planned = tally.answered + (request_count(rate, self._seconds) if rate else 0)
        pulse = Pulse()
        async with anyio.create_task_group() as watchers:
            watchers.start_soon(pulse.keep)
            async with anyio.create_task_group() as requests:
                with self._sitting.stop.seat() as self._seat:
                    await (self._open_loop(rate, cards, requests) if rate else self._closed_loop(cards, requests))
                self._sending = False
                cut_short = self._seat.scope.cancel_called
                seconds = min(self._seconds, perf_counter() - self._started) if cut_short else self._seconds
            watchers.cancel_scope.cancel()
        return self._stage.model_copy(update={"seconds": seconds, "queued": self._queued, "stall_ms": pulse.stall_ms()})

    async def _open_loop(self, rate: float, cards: Iterator[tuple[_Card, int]], requests: TaskGroup) -> None:
        for place, offset in enumerate(arrivals(self._load.arrivals, rate, self._seconds, Random(self._load.seed))):
            if place % _CATCH_UP == 0:
                await checkpoint()
            due = self._started + offset
            while (early := due - perf_counter()) > 0:  # noqa: ASYNC110 (timers count whole milliseconds)
                await anyio.sleep(math.ceil(early * 1000) / 1000)
            self._queued += not self._slots.value
            await self._slots.acquire()
            requests.start_soon(self._request, self._attempt(*next(cards), due))

    async def _closed_loop(self, cards: Iterator[tuple[_Card, int]], requests: TaskGroup) -> None:
        while True:
            await self._slots.acquire()
            if (now := perf_counter()) - self._started >= self._seconds:
                return
            self._sitting.tallies[self._target].planned += 1
            requests.start_soon(self._request, self._attempt(*next(cards), now))

    def _attempt(self, card: _Card, repeat: int, due: float) -> _DueAttempt:
        return _DueAttempt(*card, self._target, repeat, stage=self._stage.number, due=due)

    async def _request(self, attempt: _DueAttempt) -> None:
        try:
            with self._sitting.stop.seat() as seat:
                if not self._sitting.stop.status:
                    seat.meter = attempt.meter
                    await self._sitting.record(await self._result(attempt))
        finally:
            self._slots.release()

    async def _result(self, attempt: _DueAttempt) -> Result:
        if (waited := perf_counter() - attempt.due) > self._timeout:
            attempt.lag_ms = round(waited * 1000, 3)
            why = Mismatch("target", f"never sent: it had waited the whole timeout of {self._timeout:g} s for its turn")
            return Result(
                attempt.outcome(status="DEGRADED", cause="target", reason=DROPPED, mismatches=(why,)), Trace()
            )
        self._sent += 1
        result = await self._examiner.examine(attempt)
        if result.outcome.cause == "target":
            self._note_error(result.outcome)
        return result

    def _note_error(self, outcome: Outcome) -> None:
        self._errors += 1
        if not outcome.calls:
            self._sitting.stop.request("interrupted", f"the target was stopped: {outcome.mismatches[0].message}")
        elif self._sending and self.over_ceiling and perf_counter() - self._started >= _BLIP:
            self.gave_up = True
            self._seat.scope.cancel()
