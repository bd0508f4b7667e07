import json
import signal
import subprocess
import sys

import pytest

from runner.core.errors import EvalError, Fault
from runner.core.reply import Ask
from runner.targets.command import CommandConfig
from tests.support.judges import outcomes
from tests.support.project import finish, started, until, write_config, write_suite
from tests.support.targets import opened

pytestmark = pytest.mark.anyio

# It starts one child in its own group and one in another, and writes the three process ids to a file.
TREE = """import os, subprocess, sys, time
children = [subprocess.Popen(["sleep", "60"], start_new_session=apart) for apart in (False, True)]
with open(sys.argv[1] + ".new", "w") as file:
    print(os.getpid(), *(child.pid for child in children), file=file)
os.rename(file.name, sys.argv[1])
time.sleep(60)
"""


def python(source, *arguments):
    return [sys.executable, "-S", "-c", source, *map(str, arguments)]


async def ask(command, question="Revenue?", **settings):
    async with opened(CommandConfig(type="command", command=command, **{"retries": 0, **settings})) as target:
        return await target.ask(Ask(question=question, suite="s", case="c"))


def all_ended(pids):
    states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(pids.read_text().split())], capture_output=True)
    return all(state.startswith(b"Z") for state in states.stdout.split())


async def test_it_gets_the_default_request_and_may_give_the_default_reply():
    reply = await ask(python("import json, sys; print(json.dumps({'rows': [json.load(sys.stdin)]}))"))
    assert reply.rows == [{"question": "Revenue?", "history": [], "suite": "s", "case": "c"}]


@pytest.mark.parametrize("text", ["$(echo a); `b` 'c' \"d\" {{case}} é", "42", '{"total": 5}', '{"answer": cut'])
async def test_an_argument_stays_text_and_other_output_is_the_answer(text):
    assert (await ask(["printf", "%s\n", "{{question}}"], text)).answer == text


async def test_a_program_need_not_read_its_input():
    assert (await ask(["echo", "hi"], "x" * 2**20)).answer == "hi"


@pytest.mark.parametrize(
    ("command", "question", "message"),
    [
        (python("import sys; print('ok'); sys.exit('noise\\n' * 9999 + 'no key')"), "?", "(?s)status 1: … .*no key$"),
        (python("import os; os.kill(os.getpid(), 9)"), "?", "ended by signal 9"),
        (["true"], "?", "wrote nothing"),
        (["echo", '{"rows": 5}'], "?", "should be a list of objects"),
        (["yes"], "?", "larger than maxReplyBytes"),
        (["echo", "{{question}}"], "a\0b", "cannot run echo"),
    ],
)
async def test_what_is_no_reply_is_a_fault(command, question, message):
    with pytest.raises(Fault, match=message) as raised:
        await ask(command, question, maxReplyBytes=10_000)
    assert len(str(raised.value)) < 2500


@pytest.mark.parametrize(("program", "advice"), [("./no-such-agent", "no program"), ("echo {{question}}", "as a list")])
async def test_a_missing_program_stops_the_run_before_it_starts(program, advice):
    with pytest.raises(EvalError, match=advice):
        await ask([program])


async def test_a_child_that_keeps_the_output_open_does_not_hold_up_the_reply():
    assert (await ask(["sh", "-c", "sleep 60 & echo done"], timeout=30)).answer == "done"


async def test_a_timeout_is_retried(tmp_path):
    script = 'if [ -e "$0" ]; then echo second; else touch "$0"; sleep 60; fi'
    assert (await ask(["sh", "-c", script, str(tmp_path / "tried")], timeout=1, retries=1)).answer == "second"


async def test_the_whole_tree_ends_at_the_deadline(tmp_path):
    with pytest.raises(Fault, match="no reply in 2 s"):
        await ask(python(TREE, tmp_path / "pids"), timeout=2)
    until(lambda: all_ended(tmp_path / "pids"), timeout=10)


@pytest.mark.parametrize("presses", [1, 2])
def test_the_whole_tree_ends_on_ctrl_c(tmp_path, presses):
    write_config(tmp_path, {"a": {"type": "command", "command": python(TREE, "pids")}})
    write_suite(tmp_path, 1)
    with started(tmp_path, "run") as process:
        until((tmp_path / "pids").exists)
        process.send_signal(signal.SIGINT)
        if presses == 2:
            next(line for line in process.stderr if "stopping" in line)
            process.send_signal(signal.SIGINT)
        finish(process)
    until(lambda: all_ended(tmp_path / "pids"), timeout=10)


@pytest.mark.parametrize(("inherited", "status"), [(signal.SIG_DFL, 130), (signal.SIG_IGN, 0)])
def test_a_closed_terminal_stops_the_run_except_under_nohup(tmp_path, inherited, status):
    script = 'touch asked; until [ -e hung-up ]; do sleep 0.05; done; echo "$0"'
    agent = {"type": "command", "command": ["sh", "-c", script, "{{question}}"], "limits": {"concurrency": 1}}
    write_config(tmp_path, {"a": agent})
    write_suite(tmp_path, 2)
    with started(tmp_path, "run", preexec_fn=lambda: signal.signal(signal.SIGHUP, inherited)) as process:
        until((tmp_path / "asked").exists)
        process.send_signal(signal.SIGHUP)
        if status:
            next(line for line in process.stderr if "stopping" in line)
        (tmp_path / "hung-up").touch()
        assert finish(process) == status


def test_a_run_passes_fails_and_degrades_with_secrets_masked(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT_TOKEN", "hunter2hunter2")
    script = 'case "$0" in *0.) echo "$0";; *1.) echo no;; *) echo "bad key $1" >&2; exit 3;; esac'
    write_config(
        tmp_path, {"a": {"type": "command", "command": ["sh", "-c", script, "{{question}}", "${AGENT_TOKEN}"]}}
    )
    write_suite(tmp_path, 3)
    done = cli("run", "--format", "json")
    assert [each["status"] for each in outcomes(done)] == ["PASS", "FAIL", "DEGRADED"]
    assert "status 3: bad key ***" in json.dumps(outcomes(done))
    assert "hunter2" not in done.stdout + done.stderr


async def test_rules_read_output_of_another_shape():
    command = ["echo", '{"result": {"text": "Up 4%"}}']
    assert (await ask(command, extract={"answer": "result.text"})).answer == "Up 4%"
    with pytest.raises(Fault, match="the output starts"):
        await ask(command, extract={"answer": "text"})


async def test_an_inherited_secret_is_masked_in_its_error(monkeypatch):
    monkeypatch.setenv("PROVIDER_API_KEY", "hunter2hunter2")
    with pytest.raises(Fault, match=r"bad key \*\*\*$"):
        await ask(["sh", "-c", 'echo "bad key $PROVIDER_API_KEY" >&2; exit 1'])
