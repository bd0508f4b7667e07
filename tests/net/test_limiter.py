import asyncio
from bisect import bisect_left

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.core.config import Limits
from runner.net.limiter import Limiter, WaitQueue
from tests.net.simulation import Model, drive, now, simulate, window


def busiest(times, seconds):
    times = sorted(times)
    return max(bisect_left(times, at + seconds) - place for place, at in enumerate(times))


async def together(*work):
    return await asyncio.gather(*work)


def test_concurrency_is_used_and_never_exceeded():
    server = Model(spread=0.9)
    simulate(drive(server, 200, Limiter(Limits(concurrency=7))))
    assert server.peak_in_flight == 7


@pytest.mark.parametrize("per_second", [5, 50, 500])
def test_a_declared_limit_shared_by_two_targets_is_nearly_all_used_and_never_refused(per_second):
    server = Model(window(per_second))
    limiter = Limiter(Limits(concurrency=64, requests_per_minute=60 * per_second))
    simulate(together(drive(server, 10 * per_second, limiter), drive(server, 10 * per_second, limiter)))
    assert not server.refused
    assert server.rate() >= 0.93 * per_second
    assert busiest(server.accepted, 1) <= per_second


def test_idle_time_earns_no_burst():
    server, limiter = Model(), Limiter(Limits(concurrency=64, requests_per_minute=1200))

    async def main():
        await drive(server, 1, limiter)
        await asyncio.sleep(60)
        await drive(server, 100, limiter)

    simulate(main())
    assert busiest(server.accepted, 0.1) <= 3


def test_waiting_for_a_turn_is_not_the_agents_time():
    meters, _ = simulate(drive(Model(), 3, Limiter(Limits(requests_per_minute=60))))
    assert [round(call_stats.waited_ms / 1000) for call_stats in meters] == [0, 1, 2]


@pytest.mark.parametrize("estimate", [10, 1000, 5000])
def test_tokens_are_paced_by_what_was_really_used(estimate):
    server = Model(latency=1)
    limiter = Limiter(Limits(concurrency=16, tokens_per_minute=120_000))
    simulate(drive(server, 400, limiter, estimate=estimate, tokens=1000))
    assert 1.7 < server.rate(start=20) <= 2


def test_a_slow_target_does_not_gather_the_slots_of_a_shared_limit():
    slow, quick, limiter = Model(latency=10), Model(latency=0.1), Limiter(Limits(concurrency=8))
    simulate(together(drive(slow, 100, limiter), drive(quick, 2000, limiter)))
    assert quick.rate(15, 45) > 35


def test_targets_take_turns_at_a_shared_rate():
    slow, quick = Model(latency=2), Model(latency=0.01)
    limiter = Limiter(Limits(concurrency=64, requests_per_minute=600))
    simulate(together(drive(slow, 200, limiter), drive(quick, 200, limiter)))
    assert slow.rate(0, 30) == pytest.approx(quick.rate(0, 30), rel=0.05)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 12)), max_size=20))
def test_cancellation_at_any_moment_leaks_no_slot(calls):
    limiter, queue = Limiter(Limits(concurrency=2)), WaitQueue()

    async def call(lasts, cancelled_after):
        async with asyncio.timeout(cancelled_after):
            permit = await limiter.acquire(queue)
            try:
                await asyncio.sleep(lasts)
            finally:
                limiter.release(permit)

    async def main():
        await asyncio.gather(*(call(*each) for each in calls), return_exceptions=True)
        before = now()
        await limiter.acquire(WaitQueue())
        await limiter.acquire(WaitQueue())
        return now() - before

    assert simulate(main()) == 0
