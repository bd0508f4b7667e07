"""Submits a job, and polls until it ends. Each request is retried on its own, so a failed poll never submits again."""

from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import anyio

from runner.core import jsonio
from runner.core.errors import Fault
from runner.core.reply import CallStats, Reply
from runner.core.template import fill, look_up, placeholders
from runner.core.text import clip
from runner.net import transport
from runner.net.client import Client, Request
from runner.net.response import Response
from runner.targets.http import Poll, is_from_job, is_plain_path
from runner.targets.http.reading import ReplyReader
from runner.targets.http.rules import search
from runner.targets.http.urls import fill_url


@dataclass
class PolledJob:
    client: Client
    reader: ReplyReader
    poll: Poll
    submit: Request  # with its own `url` and `headers`, which the later requests start from
    values: dict[str, Any]  # of the placeholders; `reply`, `location` and `last` are added as they become known
    call_stats: CallStats

    async def run(self, seconds: float) -> Reply:
        spent, step = await self.client.call(self.submit, self._read_submitted, self.call_stats)
        if step is None:
            with anyio.move_on_after(seconds - spent):
                step = await self._wait()
        if step is None:
            last = _excerpt(self.values["last"])
            raise Fault(f"the job did not finish within {seconds:g} s; it last said: {last}", "timeout")
        reply = await self.client.call(step, self._read_result, self.call_stats) if isinstance(step, Request) else step
        return replace(reply, session=reply.session or self.reader.session(self.values["reply"]), first_token_ms=None)

    async def _wait(self) -> Reply | Request:
        request, waited_ms = self._request(self.poll.url), self.call_stats.waited_ms
        while True:
            await anyio.sleep(self.poll.every)
            if step := await self.client.call(request, self._read_status, self.call_stats):
                return step
            self.call_stats.waited_ms = waited_ms  # the job was still running, so that time was the agent's

    async def _read_submitted(self, response: Response) -> tuple[float, Reply | Request | None]:
        """Return the seconds that it took, and what follows if the server answered at once, with no job to poll."""
        first = await _document(response)
        self.values |= {"reply": first, "last": first, "location": response.headers.get("location")}
        response.tokens = self.submit.tokens  # what the job really uses is charged when it ends
        if missing := self._missing(self.poll.url):
            if step := self._next_step(first, response):
                return 0, step
            raise Fault(f"poll.url needs {{{{{missing}}}}}, which is not in the first reply: {response.excerpt}")
        return response.elapsed_ms / 1000, None

    async def _read_status(self, response: Response) -> Reply | Request | None:
        self.values["last"] = status = await _document(response)
        response.tokens = 0
        return self._next_step(status, response)

    async def _read_result(self, response: Response) -> Reply:
        return await self.reader.read(response, self.values["last"])

    def _next_step(self, status: Any, response: Response) -> Reply | Request | None:
        """The reply, or the request for the result, or None while the job runs."""
        if self.poll.failed and search(self.poll.failed, status, "poll.failed"):
            raise Fault(f"the job failed: {_excerpt(status)}")
        if status is None or not search(self.poll.until, status, "poll.until"):
            return None
        missing = self._missing(self.poll.result or "")
        if missing and not missing.startswith("last"):
            raise Fault(f"poll.result needs {{{{{missing}}}}}, which is not in the first reply")
        if self.poll.result and not missing:
            return self._request(self.poll.result)
        return self.reader.read_data(status, response)

    def _found(self, template: str) -> dict[str, Any]:
        """The values of the placeholders that come from the job's replies."""
        return {
            name: look_up(name, self.values) if is_plain_path(name) else search(name, self.values, f"{{{{{name}}}}}")
            for name in filter(is_from_job, placeholders(template))
        }

    def _missing(self, template: str) -> str | None:
        return next((name for name, value in self._found(template).items() if value in (None, "")), None)

    def _request(self, template: str) -> Request:
        """Headers and the token go only to the target's own server, or to one that the config names."""
        base, found = self.submit.url, self._found(template)
        assert base
        url = fill_url(template, self.values | found, base, links=found)
        written = fill(template, self.values | dict.fromkeys(found), "url")
        if transport.same_server(base, url) or urlsplit(written)[:2] == urlsplit(str(url))[:2]:
            return Request("GET", url=url, headers=self.submit.headers, token=self.submit.token)
        return Request("GET", url=url, headers=transport.request_headers(url, {}))


async def _document(response: Response) -> Any:
    """A job that is not done may be answered with a status alone."""
    return None if response.ok and not (await response.body()).strip() else await response.json()


def _excerpt(status: Any) -> str:
    """An error is often the last field of a long status, so it is shown first."""
    if isinstance(status, dict) and status.get("error"):
        status = {"error": status["error"], **status}
    return clip(jsonio.dumps(status).decode(), 300)
