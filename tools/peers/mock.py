"""Fast mock of OpenAI's POST /v1/chat/completions on 127.0.0.1 (HTTP/1.1 keep-alive).

A question holding `case-<n>` is answered with `answer-<n>.`; GET /stats gives the counters.
--rps admits that many requests per fixed one-second window and answers the rest 429 at once.
"""

import argparse
import asyncio
import json
import re
import time

import uvloop

LENGTH = re.compile(rb"\r\ncontent-length:\s*(\d+)", re.I)
CASE = re.compile(rb"case-(\d+)")
OK = (
    b'{"id":"chatcmpl-%b","object":"chat.completion","created":1700000000,"model":"mock",'
    b'"choices":[{"index":0,"message":{"role":"assistant","content":"It is answer-%b."},'
    b'"finish_reason":"stop"}],"usage":{"prompt_tokens":12,"completion_tokens":6,"total_tokens":18}}'
)
LIMITED = (
    b'{"error":{"message":"Rate limit reached for requests","type":"requests",'
    b'"param":null,"code":"rate_limit_exceeded"}}'
)


def response(status, body, extra=b""):
    return b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n%b\r\n%b" % (
        status,
        len(body),
        extra,
        body,
    )


class State:
    def __init__(self, latency, rps, retry_after):
        self.latency, self.rps = latency, rps
        self.limited = response(b"429 Too Many Requests", LIMITED, b"retry-after: %d\r\n" % retry_after)
        self.counts = dict.fromkeys(
            ["requests", "ok", "429", "abandoned", "other", "connections", "in_flight", "peak_in_flight"], 0
        )
        self.answered, self.others = set(), set()
        self.first = self.last = None
        self.window = self.used = 0

    def admit(self, now):
        window = int(now - self.first)
        if window != self.window:
            self.window, self.used = window, 0
        self.used += 1
        return not self.rps or self.used <= self.rps

    def stats(self):
        return {
            **self.counts,
            "unique_ok": len(self.answered),
            "mock_cpu_s": round(time.process_time(), 2),
            "first_request_at": self.first,
            "last_answer_at": self.last,
            "other_requests": sorted(self.others),
        }


class Connection(asyncio.Protocol):
    def __init__(self, state):
        self.state, self.buffer, self.counted = state, b"", False

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        self.buffer += data
        while (end := self.buffer.find(b"\r\n\r\n")) >= 0:
            head = self.buffer[:end]
            length = LENGTH.search(head)
            total = end + 4 + (int(length[1]) if length else 0)
            if len(self.buffer) < total:
                return
            body, self.buffer = self.buffer[end + 4 : total], self.buffer[total:]
            if head.startswith(b"POST /v1/chat/completions "):
                self.complete(body)
            elif head.startswith(b"GET /stats "):
                self.transport.write(response(b"200 OK", json.dumps(self.state.stats()).encode()))
            else:
                self.state.counts["other"] += 1
                self.state.others.add(head.split(b"\r\n")[0].decode("latin-1"))
                self.transport.write(response(b"404 Not Found", b"{}"))

    def complete(self, body):
        state, counts, now = self.state, self.state.counts, time.time()
        state.first = state.first or now
        counts["requests"] += 1
        counts["connections"] += not self.counted
        self.counted = True
        if not state.admit(now):
            counts["429"] += 1
            self.transport.write(state.limited)
            return
        counts["in_flight"] += 1
        counts["peak_in_flight"] = max(counts["peak_in_flight"], counts["in_flight"])
        case = found[1] if (found := CASE.search(body)) else b"0"
        if state.latency:
            asyncio.get_running_loop().call_later(state.latency, self.answer, case)
        else:
            self.answer(case)

    def answer(self, case):
        state = self.state
        state.counts["in_flight"] -= 1
        if self.transport.is_closing():
            state.counts["abandoned"] += 1
            return
        self.transport.write(response(b"200 OK", OK % (case, case)))
        state.counts["ok"] += 1
        state.answered.add(case)
        state.last = time.time()


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8099)
    parser.add_argument("--latency", type=float, default=0, help="seconds")
    parser.add_argument("--rps", type=int, default=0, help="0: no limit")
    parser.add_argument("--retry-after", type=int, default=1, help="seconds")
    args = parser.parse_args()
    state = State(args.latency, args.rps, args.retry_after)
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(state), "127.0.0.1", args.port, backlog=4096
    )
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(main())
