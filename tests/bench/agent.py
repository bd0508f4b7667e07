"""An agent that costs next to nothing, so that the client is what is measured: agent.py DELAY TRACE_BYTES

At a URL that ends in `?window=N` or `?bucket=N` it takes N requests a second, and the rest get a 429.
A GET of that URL tells when each request was accepted, and how many were refused.
"""

import asyncio
import random
import re
import resource
import sys
import time
from functools import cache

import orjson
import uvloop

DELAY, TRACE_BYTES = float(sys.argv[1]), int(sys.argv[2])
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
QUERY = re.compile(rb"\w+ /ask\?(\S+)")
REFUSAL = b"HTTP/1.1 429 Too Many Requests\r\nretry-after: 1\r\ncontent-length: 0\r\n\r\n"


def steps():
    draw = random.Random(0)
    orders = range(max(10**5, TRACE_BYTES // 40))
    rows = [{"order": n, "region": draw.choice("NESW"), "amount": draw.randrange(10**6) / 100} for n in orders]
    size = len(orjson.dumps(rows)) / len(rows)
    return [{"tool": "run_sql", "input": {"sql": "SELECT * FROM orders"}, "output": rows[: int(TRACE_BYTES / size)]}]


EXTRA = {"steps": orjson.Fragment(orjson.dumps(steps()))} if TRACE_BYTES else {}


@cache
class Limit:
    """A fixed window of one second, or a token bucket that holds one second's worth."""

    def __init__(self, text):
        self.kind, rate = text.decode().split("=")
        self.rate = self.left = float(rate)
        self.last, self.accepted, self.refused = time.monotonic(), [], 0

    def admits(self):
        now = time.monotonic()
        passed = now - self.last if self.kind == "bucket" else int(now) - int(self.last)
        self.left, self.last = min(self.rate, self.left + passed * self.rate), now
        if self.left < 1:
            self.refused += 1
            return False
        self.left -= 1
        self.accepted.append(now)
        return True


def ok(value):
    body = orjson.dumps(value)
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body)


class Agent(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        head, complete, body = self.received.partition(b"\r\n\r\n")
        limit = (query := QUERY.match(head)) and Limit(query[1])
        if complete and head.startswith(b"GET"):
            self.transport.write(ok({"accepted": limit.accepted, "refused": limit.refused}))
        elif complete and len(body) >= int(LENGTH.search(head)[1]):
            self.received = b""
            if limit and not limit.admits():
                self.transport.write(REFUSAL)
            else:
                reply = ok({"answer": orjson.loads(body)["question"], **EXTRA})
                asyncio.get_running_loop().call_later(DELAY, self.transport.write, reply)


async def main():
    server = await asyncio.get_running_loop().create_server(Agent, "127.0.0.1", 0, backlog=8192)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


resource.setrlimit(resource.RLIMIT_NOFILE, (min(20_000, (hard := resource.getrlimit(resource.RLIMIT_NOFILE)[1])), hard))
uvloop.run(main())
