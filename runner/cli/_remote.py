"""`run --server`: have an evalrunner or a Saiku run its own suites, as `saiku eval` does."""

import asyncio
from collections.abc import Mapping
from typing import Any, NoReturn

import typer
from pydantic import ConfigDict, ValidationError

from runner.cli._output import print_json
from runner.core.errors import EvalError, Fault
from runner.core.gates import AGENT_FAILED, UNTRUSTED
from runner.core.secrets import Secrets
from runner.core.spec import Spec
from runner.core.text import one_line
from runner.net import transport
from runner.net.headers import basic
from runner.net.response import Response

PATH = "/rest/saiku/admin/ai-evals/run"
SAIKU_PASSWORD = "admin"  # what `saiku eval` sends when it is given none
MAX_REPLY = 2**25  # bytes


class _LenientModel(Spec):
    model_config = ConfigDict(extra="ignore")


class _RemoteResult(_LenientModel):
    suite_name: str
    passed: int
    total: int
    one_line: str | None = None

    @property
    def mark(self) -> str:
        return "SKIP" if not self.total else "PASS" if self.passed >= self.total else "FAIL"


class _RemoteSkip(_LenientModel):
    suite_name: str
    reason: str | None = None


class _RemoteSweep(_LenientModel):
    total: int | None = None
    results: tuple[_RemoteResult, ...] = ()
    skipped: tuple[_RemoteSkip, ...] = ()
    has_failures: bool | None = None
    summary: str | None = None


def run_remotely(
    server: str, username: str, password: str | None, *, timeout_minutes: float, no_fail: bool, format: str
) -> NoReturn:
    reply, headers = asyncio.run(_post(server, username, password, timeout_minutes))
    try:
        sweep = _RemoteSweep.model_validate(reply)
    except ValidationError:
        raise EvalError("the server's reply is not the result of a run; check --server") from None
    # An evalrunner states its own decision. Saiku says only whether anything failed.
    stated = headers.get("X-Report-Only-Exit-Code" if no_fail else "X-Exit-Code")
    failed = bool(sweep.has_failures) and not no_fail
    status = AGENT_FAILED * failed if stated is None else {"0": 0, "1": AGENT_FAILED}.get(stated, UNTRUSTED)
    if not (status == AGENT_FAILED or sweep.total or any(each.total for each in sweep.results)):
        skips = (f"it skipped {each.suite_name} ({each.reason or 'no reason given'})" for each in sweep.skipped)
        raise EvalError(one_line(f"the server ran no case; {next(skips, 'check that it has suites')}"))
    if format == "json":
        print_json(reply)
    else:
        print("\n".join(map(one_line, _lines(sweep, status))))
    raise typer.Exit(status)


async def _post(server: str, username: str, password: str | None, minutes: float) -> tuple[Any, Mapping[str, str]]:
    """Once, and never again: a second try would start a second run, or help to lock the account."""
    base = transport.parse_url(server)
    url = base.copy_with(path=base.path.rstrip("/") + PATH, userinfo=b"")
    username, password = base.username or username, password or base.password or None
    credentials = basic(username, password or SAIKU_PASSWORD)
    secrets = Secrets([password, credentials["Authorization"].split()[1]] if password else ())
    headers = transport.request_headers(url, {"Accept": "application/json", **credentials})
    pool = transport.Transport(transport.tls_context(None), secrets, use_proxy=True)
    try:
        async with asyncio.timeout(minutes * 60 or 60):  # Saiku reads 0 as 1 too
            raw = await pool.send(transport.new_request("POST", url, headers, b""))
            try:
                return await _read(Response(raw, MAX_REPLY, 0)), raw.headers
            finally:
                await raw.aclose()
    except TimeoutError:
        problem = f"no reply within --timeout-minutes {minutes:g}; the server may still be running its suites"
    except transport.ERRORS as error:
        problem = str(transport.explain(error))
    except Fault as fault:
        problem = str(fault)
    finally:
        await pool.close()
    raise EvalError(secrets.mask(problem))


async def _read(response: Response) -> Any:
    if response.status == 200:
        return await response.json()
    await response.body()
    advice = "; check --username and --password" if response.status in (401, 403) else ""
    raise Fault(f"the server answered HTTP {response.status}: {response.excerpt}{advice}")


def _lines(sweep: _RemoteSweep, status: int) -> list[str]:
    rows = [(each.mark, each.suite_name, each.one_line or f"{each.passed}/{each.total}") for each in sweep.results]
    rows += [("SKIP", each.suite_name, each.reason or "") for each in sweep.skipped]
    width = max((len(name) for _, name, _ in rows), default=0)
    if status == UNTRUSTED:
        closing = "The result cannot be trusted: a suite is broken, or attempts have no verdict."
    elif sweep.has_failures:
        closing = "There are failures." if status else "There are failures, which --no-fail-on-regression lets pass."
    elif any(mark != "PASS" for mark, _, _ in rows):
        closing = "Every gate held: the server allows what did not pass, such as a known quality gap."
    else:
        closing = "Every suite passed."
    table = [f"{mark}  {name:{width}}  {detail}" for mark, name, detail in rows]
    return [*table, "", *filter(None, (sweep.summary, closing))]
