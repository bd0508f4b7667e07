"""An agent that costs next to nothing, so that the client is what is measured: agent.py DELAY TRACE_BYTES"""

import asyncio
import random
import re
import resource
import sys

import orjson
import uvloop

DELAY, TRACE_BYTES = float(sys.argv[1]), int(sys.argv[2])
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def steps():
    draw = random.Random(0)
    rows = [{"order": n, "region": draw.choice("NESW"), "amount": draw.randrange(10**6) / 100} for n in range(10**5)]
    size = len(orjson.dumps(rows)) / len(rows)
    return [{"tool": "run_sql", "input": {"sql": "SELECT * FROM orders"}, "output": rows[: int(TRACE_BYTES / size)]}]


EXTRA = {"steps": orjson.Fragment(orjson.dumps(steps()))} if TRACE_BYTES else {}


class Agent(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, b""

    def data_received(self, data):
        self.received += data
        head, complete, body = self.received.partition(b"\r\n\r\n")
        if complete and len(body) >= int(LENGTH.search(head)[1]):
            self.received = b""
            reply = orjson.dumps({"answer": orjson.loads(body)["question"], **EXTRA})
            message = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
            asyncio.get_running_loop().call_later(DELAY, self.transport.write, message % (len(reply), reply))


async def main():
    server = await asyncio.get_running_loop().create_server(Agent, "127.0.0.1", 0, backlog=8192)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


resource.setrlimit(resource.RLIMIT_NOFILE, (min(20_000, (hard := resource.getrlimit(resource.RLIMIT_NOFILE)[1])), hard))
uvloop.run(main())
