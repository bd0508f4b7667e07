"""The real client and limiter against modelled servers, on a clock that jumps, so that minutes pass in no time."""

import asyncio
import math
import random
import selectors
from dataclasses import dataclass, field
from unittest.mock import patch

import httpx

from runner.core.config import EndpointConfig, Limits
from runner.core.errors import Fault
from runner.core.reply import CallStats
from runner.net.client import Client, Request
from runner.net.limiter import Limiter

START = 1000.0


class _JumpingSelector(selectors.DefaultSelector):
    now = START

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and no timer is set"
        self.now += timeout + 1e-6
        return []


def simulate(main):
    selector = _JumpingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with (
        patch("runner.net.caller.perf_counter", loop.time),
        patch("runner.net.client.perf_counter", loop.time),
        patch("runner.net.limiter.perf_counter", loop.time),
        patch("runner.net.retry.perf_counter", loop.time),
        patch("runner.net.retry.random", random.Random(1)),
        asyncio.Runner(loop_factory=lambda: loop) as runner,
    ):
        return runner.run(main)


def now():
    return asyncio.get_running_loop().time() - START


# A rule says whether a server takes a request now.


def unlimited(server):
    return True


def window(limit, seconds=1):
    used = {}

    def admits(server):
        key = now() // seconds
        used[key] = used.get(key, 0) + 1
        server.remaining, server.reset = max(0, limit - used[key]), (key + 1) * seconds - now()
        return used[key] <= limit

    return admits


def bucket(rate, size):
    level, filled_at = size, 0

    def admits(server):
        nonlocal level, filled_at
        level, filled_at = min(size, level + rate * (now() - filled_at)), now()
        taken = level >= 1
        level -= taken
        return taken

    return admits


def at_once(limit):
    return lambda server: server.in_flight < limit


def by_chance(share):
    dice = random.Random(2)
    return lambda server: dice.random() >= share


def each_call(times, share=1):
    """Refuses the first tries of a call, whatever the load."""
    dice, left = random.Random(2), {}

    def admits(server):
        left[server.request] = left.get(server.request, times * (dice.random() < share)) - 1
        return left[server.request] < 0

    return admits


def until(moment, rule, then=unlimited):
    return lambda server: (rule if now() < moment else then)(server)


@dataclass
class Model:
    admits: object = unlimited
    latency: float = 0.05
    spread: float = 0  # of the latency, either way
    status: int = 429
    retry_after: object = 1  # seconds, None, or "reset" for the rest of the window
    tells_remaining: bool = False
    accepted: list = field(default_factory=list)
    refused: list = field(default_factory=list)
    in_flight: int = 0
    peak_in_flight: int = 0
    dice: random.Random = field(default_factory=lambda: random.Random(3))

    async def send(self, request):
        await asyncio.sleep(self.dice.uniform(0.001, 0.003))
        self.request = request
        taken = self.admits(self)
        headers = {}
        if self.tells_remaining:
            headers = {"x-ratelimit-remaining": str(self.remaining), "x-ratelimit-reset": f"{self.reset:.3f}"}
        if not taken:
            self.refused.append(now())
            if self.retry_after is not None:
                headers["retry-after"] = str(math.ceil(self.reset) if self.retry_after == "reset" else self.retry_after)
            return httpx.Response(self.status, headers=headers, stream=httpx.ByteStream(b"{}"))
        self.accepted.append(now())
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        await asyncio.sleep(self.latency * (1 + self.dice.uniform(-self.spread, self.spread)))
        self.in_flight -= 1
        return httpx.Response(200, headers=headers, stream=httpx.ByteStream(b"{}"))

    def rate(self, start=0, end=None):
        end = end or self.accepted[-1]
        return sum(start <= at < end for at in self.accepted) / (end - start)


async def drive(server, calls, limiter, estimate=0, tokens=None, **settings):
    """Make so many calls, as a run's workers do. Return their meters, and the faults of those that were lost."""
    client = Client(EndpointConfig(**settings), httpx.URL("http://model"), httpx.Headers(), server, limiter)
    meters, faults = [CallStats() for _ in range(calls)], []
    waiting = iter(meters)

    async def read(response):
        await response.json()
        response.tokens = tokens

    async def work():
        for call_stats in waiting:
            try:
                await client.call(Request(tokens=estimate), read, call_stats)
            except Fault as fault:
                faults.append(fault)

    await asyncio.gather(*(work() for _ in range(limiter.limits.concurrency)))
    return meters, faults


def run(server, calls, concurrency, **settings):
    return simulate(drive(server, calls, Limiter(Limits(concurrency=concurrency)), **settings))[1]
