"""Run scenarios against peers (mock on core 1, peer on core 0), appending to $PEERS/results.jsonl. Use run.sh."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = Path(os.environ["PEERS"])
TIME_LIMIT = float(os.environ.get("TIME_LIMIT", 240))  # seconds
BASE = "http://127.0.0.1:8099"
ADAPTERS = {
    "promptfoo": "promptfoo_peer.py",
    "inspect": "inspect_ai_peer.py",
    "pydantic": "pydantic_evals_peer.py",
    "evalrunner": "evalrunner_peer.py",
}
SCENARIOS = {
    "A1": {"n": 1, "concurrency": 64},  # the time to start and exit
    "A2k": {"n": 2000, "concurrency": 64},  # instant replies
    "A20k": {"n": 20000, "concurrency": 64},
    "B": {"n": 5000, "concurrency": 500, "latency": 1},  # slow replies
    "C": {"n": 1000, "concurrency": 200, "latency": 0.05, "rps": 50},  # an undeclared rate limit
    "D": {"n": 2000, "concurrency": 32, "latency": 0.2, "kill_at": 1000},  # killed halfway, then resumed
}


def stats():
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(BASE + "/stats", timeout=10) as reply:
        return json.load(reply)


def timed(argv, env, output, kill_at=None):
    """Run argv under /usr/bin/time -v; kill -9 it at the time limit, or once the mock has answered kill_at requests."""
    report, started, killed = output.with_suffix(".time"), time.time(), None
    with output.open("w") as log:
        timer = subprocess.Popen(
            ["taskset", "-c", "0", "/usr/bin/time", "-v", "-o", report, *argv],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    while timer.poll() is None:
        if not killed:
            killed = (
                "time limit"
                if time.time() - started > TIME_LIMIT
                else "halfway"
                if kill_at and stats()["ok"] >= kill_at
                else None
            )
            if killed:
                for pid in Path(f"/proc/{timer.pid}/task/{timer.pid}/children").read_text().split():
                    os.kill(int(pid), signal.SIGKILL)
        time.sleep(0.01)
    fields = dict(line.strip().rsplit(": ", 1) for line in report.read_text().splitlines() if ": " in line)
    clock = fields["Elapsed (wall clock) time (h:mm:ss or m:ss)"].split(":")
    if kill_at:
        time.sleep(0.5)  # let the mock drop the requests that were in flight
    mock = stats()
    for key in ("first_request_at", "last_answer_at"):
        mock[key] = mock[key] and round(mock[key] - started, 2)
    return {
        "rc": timer.returncode,
        "killed": killed,
        "wall_s": round(sum(float(part) * 60**i for i, part in enumerate(reversed(clock))), 2),
        "cpu_s": round(float(fields["User time (seconds)"]) + float(fields["System time (seconds)"]), 2),
        "rss_mib": round(int(fields["Maximum resident set size (kbytes)"]) / 1024),
        "mock": mock,
    }


def measure(peer, scenario, n, concurrency, latency=0, rps=0, kill_at=None):
    work = PEERS / "work" / f"{peer}-{scenario}"
    shutil.rmtree(work, ignore_errors=True)
    (work / "home").mkdir(parents=True)
    env = {
        "PATH": f"{PEERS}/node/bin:/usr/bin:/bin",
        "HOME": str(work / "home"),
        "TMPDIR": str(PEERS / "tmp"),
        "PEERS": str(PEERS),
        "EVALRUNNER": os.environ.get("EVALRUNNER", ""),
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "NO_COLOR": "1",
    }

    def adapter(verb):
        return [
            sys.executable,
            "-S",
            HERE / "adapters" / ADAPTERS[peer],
            verb,
            BASE + "/v1",
            str(n),
            str(concurrency),
            work,
        ]

    def phase(verb, kill_at=None):
        result = timed(adapter(verb), env, work / f"{verb}.log", kill_at)
        counted = subprocess.run(adapter("count"), env=env, capture_output=True, text=True, timeout=120)
        result["disk"] = json.loads(counted.stdout) if counted.returncode == 0 else counted.stderr[-300:]
        return result

    subprocess.run(adapter("prepare"), env=env, check=True)
    mock = subprocess.Popen(
        ["taskset", "-c", "1", sys.executable, HERE / "mock.py", "--latency", str(latency), "--rps", str(rps)],
        stdout=subprocess.PIPE,
    )
    try:
        assert mock.stdout.readline() == b"ready\n", "the mock did not start"
        result = {"peer": peer, "scenario": scenario, **phase("run", kill_at)}
        if kill_at:
            shutil.copytree(
                work,
                work / "at-kill",
                ignore=lambda _, names: [name for name in names if name == "at-kill" or name.endswith(".sock")],
            )
            result["resume"] = phase("resume")  # the mock's counters carry on from the first phase
        return result
    finally:
        mock.kill()
        mock.wait()


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not a loopback-only namespace: use run.sh"
    for scenario in sys.argv[2].split(","):
        for peer in sys.argv[1].split(","):
            line = json.dumps(measure(peer, scenario, **SCENARIOS[scenario]))
            print(line, flush=True)
            with (PEERS / "results.jsonl").open("a") as results:
                results.write(line + "\n")
