"""pydantic-evals: YAML dataset, openai client. It has no store, so the report is dumped to JSON at the end."""

import json
from pathlib import Path

from common import PEERS, cases, launch, main

SCRIPT = """\
import sys
from pathlib import Path

from openai import AsyncOpenAI
from pydantic_evals import Dataset
from pydantic_evals.reporting import EvaluationReportAdapter

client = AsyncOpenAI(base_url=sys.argv[1], api_key="mock")


async def ask(question: str) -> str:
    reply = await client.chat.completions.create(model="mock", messages=[{"role": "user", "content": question}])
    return reply.choices[0].message.content


dataset = Dataset[str, str, None].from_file("cases.yaml")
report = dataset.evaluate_sync(ask, max_concurrency=int(sys.argv[2]), progress=False)
Path("report.json").write_bytes(EvaluationReportAdapter.dump_json(report))
"""


def prepare(job):
    Path("run_eval.py").write_text(SCRIPT)
    Path("cases.yaml").write_text(
        "name: bench\ncases:\n"
        + "".join(
            f"  - name: {name}\n    inputs: {question}\n    evaluators:\n      - Contains: {expected}\n"
            for name, question, expected in cases(job.n)
        )
    )


def run(job):
    # logfire is not installed (only the no-op logfire-api), so there is no telemetry.
    launch(PEERS / "pydantic/bin/python", "run_eval.py", job.url, job.concurrency, LOGFIRE_SEND_TO_LOGFIRE="false")


resume = run  # It has no resume: all a user can do is run again.


def count(job):
    if not Path("report.json").exists():
        return {"stored": 0}
    report = json.loads(Path("report.json").read_text())
    done, errors = report["cases"], len(report["failures"])
    return {
        "stored": len(done) + errors,
        "errors": errors,
        "passed": sum(case["assertions"]["Contains"]["value"] for case in done),
    }


if __name__ == "__main__":
    main(globals())
