"""Agents of known capacity and service time, on virtual time."""

import heapq
from math import inf
from random import Random

from runner.load.arrivals import arrivals
from runner.load.throughput import RequestTimes

SPREADS = {
    "fixed": lambda dice: 1,
    "uniform": lambda dice: dice.uniform(0.5, 1.5),
    "exponential": lambda dice: dice.expovariate(1),
    "long-tailed": lambda dice: dice.lognormvariate(-0.32, 0.8),
}


class QueueingAgent:
    """Each worker takes `service` seconds on average. Without `queues`, it refuses what exceeds its capacity."""

    def __init__(self, capacity, service, spread="fixed", seed=0, *, queues=True, timeout=inf):
        self.timeout = timeout
        self.capacity, self.service, self.queues = capacity, service, queues
        self.spread, self.dice = SPREADS[spread], Random(seed)

    def open_loop(self, rate, seconds, kind="poisson"):
        self._rest()
        return [self._ask(at) for at in arrivals(kind, rate, seconds, self.dice)]

    def closed_loop(self, users, seconds):
        self._rest()
        ready, requests = [0.0] * users, []
        while ready[0] < seconds:
            requests.append(self._ask(ready[0]))
            heapq.heapreplace(ready, requests[-1].ended)
        return requests

    def _rest(self):
        self._free_at, self._accepted = [0.0] * round(self.capacity * self.service), {}

    def _ask(self, at):
        takes = self.service * self.spread(self.dice)
        if not self.queues:
            self._accepted[int(at)] = self._accepted.get(int(at), 0) + 1
            accepted = self._accepted[int(at)] <= self.capacity
            return RequestTimes(at, at, at + (takes if accepted else 0.001), accepted)
        ended = max(at, self._free_at[0]) + takes
        heapq.heapreplace(self._free_at, ended)
        return RequestTimes(at, at, min(ended, at + self.timeout), ended <= at + self.timeout)
