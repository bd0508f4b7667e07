import json
from contextlib import asynccontextmanager

import anyio
import pytest

from runner.core.errors import EvalError, Fault
from runner.core.reply import Ask, Reply, Step, Usage
from runner.core.secrets import Secrets
from runner.net.limiter import Limiter
from runner.targets import TargetContext, open_target
from runner.targets.python import PythonConfig

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def agent(folder, source, **fields):
    (folder / "own_agent.py").write_text(source)
    settings = PythonConfig(type="python", function="own_agent:ask", **fields)
    async with open_target(settings, TargetContext("own", Limiter(settings.limits), Secrets(), None, folder)) as target:
        yield lambda: target.ask(Ask(question="Revenue?", suite="s", case="c", repeat=2))


def untraced(**fields):
    return Reply(**fields, steps_unknown=True)


@pytest.mark.parametrize(
    ("returned", "reply"),
    [
        ("request['question'] + request['params']['mood'] + str(request['repeat'])", untraced(answer="Revenue?!2")),
        ("[{'a': Decimal('19.10'), 'b': date(2025, 3, 1)}]", untraced(rows=[{"a": 19.1, "b": "2025-03-01"}])),
        ("{'columns': ('a', 'b'), 'rows': numpy.array([[1, 2]])}", untraced(rows=[{"a": 1, "b": 2}])),
        (
            "{'steps': [{'tool': 'sql', 'output': numpy.int64(1)}], 'usage': {'inputTokens': 3, 'outputTokens': 0}}",
            Reply(steps=(Step("sql", output=1),), usage=Usage(3)),
        ),
        ("Reply(refusal='No.')", Reply(refusal="No.")),
    ],
)
@pytest.mark.parametrize("define", ["def", "async def"])
async def test_what_a_function_may_return(tmp_path, define, returned, reply):
    imports = (
        "import numpy\nfrom datetime import date\nfrom decimal import Decimal\nfrom runner.core.reply import Reply"
    )
    async with agent(tmp_path, f"{imports}\n{define} ask(request): return {returned}", params={"mood": "!"}) as ask:
        assert await ask() == reply


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("request['nope']", r"own_agent:ask crashed: KeyError: 'nope' \(own_agent.py, line 1\)"),
        ("raise SystemExit", "crashed: SystemExit"),
        ("return None", "returned None, not a dict"),
        ("return {'answr': 'Hi'}", "has no answer"),
        ("return {'rows': 5}", '"rows" should be a list of objects'),
    ],
)
async def test_a_function_that_breaks_is_a_fault(tmp_path, body, message):
    async with agent(tmp_path, f"def ask(request): {body}") as ask:
        with pytest.raises(Fault, match=message):
            await ask()


@pytest.mark.parametrize("source", ["", "ask = 5", "def ask(a, b): pass", "raise ValueError"])
async def test_a_function_that_cannot_be_called_stops_the_run_before_it_starts(tmp_path, source):
    with pytest.raises(EvalError, match='target "own"'):
        async with agent(tmp_path, source):
            pass


async def test_plain_functions_run_side_by_side(tmp_path):
    source = "import threading\nall_in = threading.Barrier(50)\ndef ask(request): return str(all_in.wait(60))"
    answers = set()
    async with agent(tmp_path, source, limits={"concurrency": 50}) as ask, anyio.create_task_group() as group:

        async def one():
            answers.add((await ask()).answer)

        for _ in range(50):
            group.start_soon(one)
    assert len(answers) == 50


def test_a_function_that_never_returns_is_degraded_and_does_not_hold_up_the_exit(tmp_path, cli):
    project = tmp_path / "project"
    project.mkdir()
    (project / "agent.py").write_text(
        "import threading\n"
        "def ask(request):\n"
        "    print('This must stay out of the JSON report.')\n"
        "    return 'Hi' if request['case'] == 'quick' else threading.Event().wait()"
    )
    (project / "evals.yaml").write_text("targets: {own: {type: python, function: 'agent:ask', timeout: 2}}")
    cases = [{"name": name, "question": "?", "expectedAnswerContains": ["Hi"]} for name in ("quick", "stuck")]
    (tmp_path / "s.yaml").write_text(json.dumps({"name": "s", "cases": cases}))

    done = cli("run", "s.yaml", "-c", "project/evals.yaml", "--format", "json", timeout=60)

    outcomes = json.loads(done.stdout)["suites"][0]["outcomes"]
    assert [(each["status"], each["reason"]) for each in outcomes] == [("PASS", None), ("DEGRADED", "timeout")]
    assert done.returncode == 2


async def returning(folder, fields):
    source = f"from runner.core.reply import *\ndef ask(request): return Reply({fields})"
    async with agent(folder, source) as ask:
        return await ask()


@pytest.mark.parametrize(
    ("fields", "reply"),
    [
        ("answer=5, duration_ms=7", Reply(answer="5", duration_ms=7)),
        ("failure='gave up'", Reply(failure="gave up", intent="INSIGHT")),
        ("rows=[], rows_truncated=True", Reply(rows=[], rows_truncated=True)),
        ("steps=[Step('sql', 1)], usage=Usage(4, 3, 2, 1)", Reply(steps=(Step("sql", 1),), usage=Usage(4, 3, 2, 1))),
    ],
)
async def test_a_reply_is_read_as_a_dict_is(tmp_path, fields, reply):
    assert await returning(tmp_path, fields) == reply


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ("", "no answer"),
        ("answer='ok', usage=Usage(10**30, 1)", "counts of tokens"),
        ("answer='ok', model=5", '"model" should be text'),
        ("answer='ok', duration_ms='slow'", "milliseconds"),
    ],
)
async def test_a_reply_of_the_wrong_shape_is_a_fault(tmp_path, fields, says):
    with pytest.raises(Fault, match=says):
        await returning(tmp_path, fields)


FLAKY = """import runner
calls = []
{define} ask(request):
    calls.append(request.pop("question"))
    if len(calls) < 3:
        raise runner.Fault("not now", "{kind}")
    return str(len(calls))
"""


@pytest.mark.parametrize(("define", "kind"), [("def", "rate-limit"), ("async def", "server")])
async def test_a_fault_that_may_pass_is_retried(tmp_path, define, kind):
    async with agent(tmp_path, FLAKY.format(define=define, kind=kind)) as ask:
        assert (await ask()).answer == "3"


@pytest.mark.parametrize(
    ("kind", "retries", "stored"), [("request", 4, "request"), ("server", 0, "server"), ("busy", 4, "crash")]
)
async def test_a_fault_keeps_its_kind(tmp_path, kind, retries, stored):
    async with agent(tmp_path, FLAKY.format(define="def", kind=kind), retries=retries) as ask:
        with pytest.raises(Fault, match="not now") as raised:
            await ask()
    assert raised.value.kind == stored


async def test_a_thread_that_outlasts_the_timeout_keeps_its_slot(tmp_path):
    source = """import threading, time
busy, calls = threading.Lock(), []
def ask(request):
    if not busy.acquire(blocking=False):
        return "overlapped"
    calls.append(1)
    time.sleep(1 if len(calls) == 1 else 0)
    busy.release()
    return str(len(calls))
"""
    async with agent(tmp_path, source, timeout=0.5, limits={"concurrency": 1}) as ask:
        with pytest.raises(Fault, match="gave no reply"):
            await ask()
        assert (await ask()).answer == "2"


async def test_threads_that_never_return_stop_the_target(tmp_path, monkeypatch):
    monkeypatch.setattr("runner.targets.threads.EXTRA_WAIT", 0)
    source = "import time\ndef ask(request): time.sleep(3)"
    async with agent(tmp_path, source, timeout=0.1, limits={"concurrency": 1}) as ask:
        for message in ("gave no reply", "have still not returned"):
            with pytest.raises(Fault, match=message):
                await ask()
