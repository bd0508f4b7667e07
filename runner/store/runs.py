"""Runs as records."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from secrets import token_hex
from typing import Any

from runner.core import hints, jsonio
from runner.core.clock import now_ms
from runner.core.errors import EvalError
from runner.core.gates import FailedGate, GateResult
from runner.core.run import CaseRecord, Mode, Plan, Run, RunStatus
from runner.core.secrets import Secrets
from runner.store import cases, locks, suite_runs
from runner.store.database import Database

LATEST = "latest"
_SELECT = """SELECT key, id, mode, status, case_count, archived, git_commit, started_at, finished_at, stop_reason,
    labels, decision, plan, (SELECT coalesce(sum(entries.case_count), 0) FROM entries WHERE run = key) FROM runs"""
_HAS_LABEL = "EXISTS (SELECT 1 FROM json_each(labels) WHERE value = :label)"


def new_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{token_hex(3)}"


def create(
    db: Database,
    run_id: str,
    plan: Plan,
    records: Iterable[CaseRecord],
    *,
    mode: Mode = "accuracy",
    labels: Sequence[str] = (),
    git_commit: str | None = None,
    secrets: Secrets | None = None,
) -> Run:
    """Store a run with all its cases, or nothing. Claim its id first, or it will show as interrupted."""
    if secrets:
        records = (cases.masked(db, record, secrets) for record in records)
    with db.transaction():
        [key] = db.execute(
            """INSERT INTO runs (id, mode, status, labels, git_commit, started_at, plan)
            VALUES (?, ?, 'running', ?, ?, ?, ?) RETURNING key""",
            (run_id, mode, _labels_json(labels), git_commit, now_ms(), plan.model_dump_json()),
        ).fetchone()
        db.execute("UPDATE runs SET case_count = ? WHERE key = ?", (cases.insert(db, key, records), key))
        suite_runs.insert(db, key, plan)
    return find(db, run_id)


def find(db: Database, name: str) -> Run:
    """By its id, as `latest`, or as the newest unarchived run with that label."""
    row = db.execute(f"{_SELECT} WHERE id = ?", (name,)).fetchone()
    if row is None:
        wanted = "mode != 'load'" if name == LATEST else _HAS_LABEL
        row = db.execute(f"{_SELECT} WHERE NOT archived AND {wanted} ORDER BY key DESC", {"label": name}).fetchone()
    if row is None:
        raise EvalError(f'there is no run "{name}" in {db.path}; `{hints.command("runs", db=db.path)}` lists them')
    return _run(db, row)


def exists(db: Database, run_id: str) -> bool:
    return db.execute("SELECT 1 FROM runs WHERE id = ?", (run_id,)).fetchone() is not None


def recent(
    db: Database,
    *,
    archived: bool | None = False,
    label: str | None = None,
    suite: str | None = None,
    target: str | None = None,
    before: int | None = None,
) -> Iterator[Run]:
    """Newest first, read as they are taken. None leaves a filter out, and `before` is a key to page from."""
    rows = db.execute(
        f"""{_SELECT} WHERE key < coalesce(:before, 1 << 62) AND archived = coalesce(:archived, archived)
        AND (:label IS NULL OR {_HAS_LABEL})
        AND (coalesce(:suite, :target) IS NULL OR EXISTS (SELECT 1 FROM entries WHERE run = key
            AND suite = coalesce(:suite, suite) AND target = coalesce(:target, target)))
        ORDER BY key DESC""",
        {"archived": archived, "label": label, "suite": suite, "target": target, "before": before},
    )
    return (_run(db, row) for row in rows)


def reopen(db: Database, run: Run, plan: Plan) -> Run:
    db.execute(
        """UPDATE runs SET status = 'running', cancel_requested = 0, finished_at = NULL, stop_reason = NULL,
        decision = NULL, plan = ? WHERE key = ?""",
        (plan.model_dump_json(), run.key),
    )
    return find(db, run.id)


def finish(db: Database, run: Run, figures: suite_runs.Figures) -> None:
    """Record how a run ended, with the figures that trends will read."""
    decision = run.decision and jsonio.dumps(run.decision).decode()
    with db.transaction():
        db.execute(
            "UPDATE runs SET status = ?, started_at = ?, finished_at = ?, stop_reason = ?, decision = ? WHERE key = ?",
            (run.status, run.started_at, run.finished_at, run.stop_reason, decision, run.key),
        )
        suite_runs.set_figures(db, run, figures)


def request_cancel(db: Database, run: Run) -> None:
    if run.status != "running":
        raise EvalError(f"run {run.id} is not running: it is {run.status}")
    db.execute("UPDATE runs SET cancel_requested = 1 WHERE key = ?", (run.key,))


def cancel_requested(db: Database, run: Run) -> bool:
    return bool(db.execute("SELECT cancel_requested FROM runs WHERE key = ?", (run.key,)).fetchone()[0])


def set_archived(db: Database, run: Run, archived: bool) -> None:
    db.execute("UPDATE runs SET archived = ? WHERE key = ?", (archived, run.key))


def set_labels(db: Database, run: Run, labels: Sequence[str]) -> None:
    db.execute("UPDATE runs SET labels = ? WHERE key = ?", (_labels_json(labels), run.key))


def delete(db: Database, run: Run) -> None:
    lock = locks.claim(db, run.id)
    try:
        with db.transaction():
            for table in (
                "results",
                "cases",
                "entries",
                "synopses",
                "jobs",
                "labels",
                "baselines",
                "baseline_attempts",
                "explanations",
            ):
                db.execute(f"DELETE FROM {table} WHERE run = ?", (run.key,))
            db.execute("DELETE FROM runs WHERE key = ?", (run.key,))
    finally:
        lock.close()
    locks.forget(db, run.id)


def _labels_json(labels: Sequence[str]) -> str:
    for label in labels:
        if label == LATEST or not re.fullmatch(r"[^:\x00-\x1f\x7f-\x9f]+", label):
            raise EvalError(f'{label!r} cannot be a label: a label is one line, holds no colon and is not "latest"')
    return jsonio.dumps(list(dict.fromkeys(labels))).decode()


def _run(db: Database, row: Any) -> Run:
    key, run_id, mode, status, case_count, archived, commit, started, finished, reason, labels, decision = row[:-2]
    plan, attempts_each_repeat = Plan.model_validate_json(row[-2]), row[-1]
    run = Run(
        key=key,
        id=run_id,
        mode=mode,
        status=status,
        plan=plan,
        case_count=case_count,
        attempt_count=attempts_each_repeat * plan.repeats,
        labels=tuple(jsonio.loads(labels)),
        archived=bool(archived),
        git_commit=commit,
        started_at=started,
        finished_at=finished,
        stop_reason=reason,
        decision=_decision(**jsonio.loads(decision)) if decision else None,
    )
    if status == "running" and not locks.is_claimed(db, run_id):
        return _after_exit(db, run)
    return run


def _after_exit(db: Database, run: Run) -> Run:
    """Its process is gone: it either died, or finished in the moment since we read its row."""
    status: RunStatus = db.execute("SELECT status FROM runs WHERE key = ?", (run.key,)).fetchone()[0]
    return replace(run, status="interrupted") if status == "running" else find(db, run.id)


def _decision(exit_code: int, breaches: list[dict[str, Any]], notes: list[str]) -> GateResult:
    return GateResult(exit_code, tuple(FailedGate(**breach) for breach in breaches), tuple(notes))
