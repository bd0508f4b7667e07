"""inspect-ai: JSONL dataset (it has no YAML loader), includes() scorer, results in a .eval log."""

import json
from pathlib import Path

from common import PEERS, cases, launch, main

INSPECT = PEERS / "inspect/bin/inspect"
TASK = """\
from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.scorer import includes
from inspect_ai.solver import generate


@task
def bench():
    return Task(dataset=json_dataset("cases.jsonl"), solver=generate(), scorer=includes())
"""
COUNT = """\
import glob, json, os
from inspect_ai.log import read_eval_log, read_eval_log_sample_summaries
logs = []
for path in sorted(glob.glob("logs/*.eval"), key=os.path.getmtime):
    rows = read_eval_log_sample_summaries(path)
    logs.append(dict(status=read_eval_log(path, header_only=True).status, stored=len(rows),
                     passed=sum(any(s.value == "C" for s in (r.scores or {}).values()) for r in rows),
                     errors=sum(bool(r.error) for r in rows)))
print(json.dumps({**logs[-1], "earlier_logs": logs[:-1]} if logs else {"stored": 0}))
"""


def prepare(job):
    Path("task.py").write_text(TASK)
    Path("cases.jsonl").write_text(
        "".join(
            json.dumps({"id": name, "input": question, "target": expected}) + "\n"
            for name, question, expected in cases(job.n)
        )
    )


def inspect(job, *argv):
    # Telemetry is opt-in (INSPECT_TELEMETRY), and the cache is off by default.
    launch(
        INSPECT,
        *argv,
        "--max-connections",
        job.concurrency,
        "--display",
        "none",
        "--log-dir",
        "logs",
        OPENAI_API_KEY="mock",
        OPENAI_BASE_URL=job.url,
    )


def run(job):
    inspect(job, "eval", "task.py", "--model", "openai/mock", "-M", "responses_api=false")


def resume(job):
    inspect(job, "eval-retry", max(Path("logs").glob("*.eval")))


def count(job):
    launch(PEERS / "inspect/bin/python", "-c", COUNT)


if __name__ == "__main__":
    main(globals())
