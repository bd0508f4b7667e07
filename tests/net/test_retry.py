"""Rules that take seconds or minutes to show, on the simulated clock."""

import pytest

from runner.core.config import Limits
from runner.core.errors import FatalTargetError
from runner.net.limiter import Limiter
from tests.net.simulation import Model, by_chance, drive, each_call, run, simulate, unlimited, until


def test_backoff_doubles_with_jitter():
    server = Model(by_chance(1), status=500, retry_after=None)
    [fault] = run(server, 1, 1)
    gaps = [later - earlier for earlier, later in zip(server.refused, server.refused[1:], strict=False)]
    assert fault.kind == "server"
    assert all(most / 2 <= gap < most for gap, most in zip(gaps, [0.5, 1, 2, 4], strict=True))


def test_a_rate_limit_is_bounded_by_time_and_not_by_retries():
    server = Model(until(50, by_chance(1)))
    assert run(server, 20, 4, retries=0, timeout=60) == []


def test_endless_refusals_stop_the_target_once_the_timeout_has_passed():
    server = Model(by_chance(1))
    faults = run(server, 500, 8, timeout=10)
    assert [(type(fault), fault.kind) for fault in faults] == [(FatalTargetError, "quota")] * 500
    assert 10 < server.refused[-1] < 12


def test_one_call_that_is_always_refused_fails_alone():
    first = []

    def admits(server):
        first[:] = first or [server.request]
        return server.request is not first[0]

    [fault] = run(Model(admits, latency=1), 200, 8, timeout=10)
    assert (isinstance(fault, FatalTargetError), fault.kind) == (False, "rate-limit")


@pytest.mark.parametrize("status", [500, 503, 403])
def test_a_server_that_fails_every_call_is_stopped(status):
    server = Model(by_chance(1), status=status, retry_after=None)
    faults = run(server, 1000, 8)
    assert len(faults) == 1000
    assert isinstance(faults[-1], FatalTargetError)
    assert len(server.refused) < 130


def test_a_blip_loses_nothing():
    server = Model(until(1, unlimited, until(4, by_chance(1))), status=502, retry_after=None)
    assert run(server, 500, 8) == []


def test_cases_that_always_fail_do_not_stop_the_rest():
    server = Model(each_call(99, share=0.4), status=500, retry_after=None, latency=20)
    faults = run(server, 300, 64)
    assert 80 < len(faults) < 160
    assert not any(isinstance(fault, FatalTargetError) for fault in faults)


@pytest.mark.parametrize("status", [429, 503])
def test_a_limiter_that_is_not_adaptive_neither_retries_nor_backs_off(status):
    server = Model(by_chance(1), status=status)
    _, faults = simulate(drive(server, 100, Limiter(Limits(), adaptive=False)))
    assert len(faults) == len(server.refused) == 100
    assert server.refused[-1] < 0.1
