"""evalrunner itself, from the executable whose full path is in $EVALRUNNER."""

import json
import os
import subprocess
from pathlib import Path

from common import cases, launch, main

COMMAND = os.environ["EVALRUNNER"]


def prepare(job):
    Path("evals.yaml").write_text(
        f"targets:\n  mock:\n    type: model\n    api: openai-chat\n    baseUrl: {job.url}\n    model: mock\n"
        f"    limits: {{concurrency: {job.concurrency}}}\n"
    )
    Path("bench.eval.yaml").write_text(
        "name: bench\ncases:\n"
        + "".join(
            f"  - name: {name}\n    question: {question}\n    expectedAnswerContains: [{expected}]\n"
            for name, question, expected in cases(job.n)
        )
    )


def run(job):
    launch(COMMAND, "run", "bench.eval.yaml")


def resume(job):
    launch(COMMAND, "resume", "latest")


def count(job):
    report = json.loads(subprocess.check_output([COMMAND, "report", "latest", "--format", "json"]))
    return report["totals"]


if __name__ == "__main__":
    main(globals())
