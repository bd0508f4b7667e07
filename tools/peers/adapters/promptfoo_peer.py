"""promptfoo: YAML config, openai:chat provider, results in its SQLite database."""

import sqlite3
from pathlib import Path

from common import PEERS, cases, launch, main

OFF = ["TELEMETRY", "UPDATE", "REMOTE_GENERATION", "REDTEAM_REMOTE_GENERATION", "SHARING", "SHARE_EMAIL_REQUEST"]


def prepare(job):
    head = (
        "prompts: ['{{question}}']\nproviders:\n  - id: openai:chat:mock\n"
        f"    config:\n      apiBaseUrl: {job.url}\ntests:\n"
    )
    Path("promptfooconfig.yaml").write_text(
        head
        + "".join(
            f"  - description: {name}\n    vars:\n      question: {question}\n"
            f"    assert:\n      - type: contains\n        value: {expected}\n"
            for name, question, expected in cases(job.n)
        )
    )


def run(job, *extra):
    # With telemetry off it still posts one "telemetry disabled" event: HTTPS_PROXY sends that to the mock (404).
    launch(
        PEERS / "node/bin/node",
        PEERS / "promptfoo/node_modules/.bin/promptfoo",
        "eval",
        "-j",
        job.concurrency,
        "--no-cache",
        "--no-progress-bar",
        "--no-table",
        *extra,
        PROMPTFOO_CONFIG_DIR=str(job.workdir / "store"),
        PROMPTFOO_CACHE_ENABLED="false",
        HTTPS_PROXY=job.url.removesuffix("/v1"),
        NO_PROXY="127.0.0.1",
        OPENAI_API_KEY="mock",
        **{f"PROMPTFOO_DISABLE_{name}": "1" for name in OFF},
    )


def resume(job):
    run(job, "--resume")


def count(job):
    db = sqlite3.connect("store/promptfoo.db")
    row = db.execute(
        "select count(*), count(distinct test_idx), total(success), total(failure_reason = 2) from eval_results"
    ).fetchone()
    return dict(zip(["stored", "unique", "passed", "errors"], map(int, row), strict=False))


if __name__ == "__main__":
    main(globals())
