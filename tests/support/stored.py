"""Runs put straight into a database, for tests of what reads them."""

from dataclasses import replace

from runner.core.outcome import Outcome, Result, Trace
from runner.core.run import CaseRecord, Plan
from runner.core.secrets import Secrets
from runner.core.suite import Case, Suite
from runner.store import rows, runs


def outcome(case_id=0, status="PASS", **fields):
    defaults = {"suite": "s", "case": f"case-{case_id}", "target": "t", "duration_ms": 100.0}
    return Outcome(case_id=case_id, status=status, **(defaults | fields))


def store_run(db, results, *, status="completed", cases=None, labels=(), mode="accuracy", **plan):
    """Store outcomes or results, with the plan and the cases that they imply. `cases` gives a Case by its id."""
    results = [each if isinstance(each, Result) else Result(each, Trace()) for each in results]
    outcomes = sorted((each.outcome for each in results), key=lambda each: each.case_id)
    implied = {
        "suites": [Suite(name=name) for name in dict.fromkeys(each.suite for each in outcomes)],
        "targets": list(dict.fromkeys(each.target for each in outcomes)),
        "repeats": max((each.repeat for each in outcomes if not each.confirming), default=1),
    }
    records = []
    for case_id, each in {each.case_id: each for each in outcomes}.items():
        case = (cases or {}).get(case_id) or Case(name=each.case, question=f"{each.case}?", expected_intent="QUERY")
        body = case.model_dump_json(exclude_defaults=True).encode()
        records.append(CaseRecord(case_id, each.suite, each.case, each.failure_class, case.tags, 0, body))
    run = runs.create(db, runs.new_id(), Plan(**(implied | plan)), records, mode=mode, labels=labels)
    encoded = [rows.encode(run.key, each, Secrets()) for each in results]
    with db.transaction():
        for row in encoded:
            db.execute(f"INSERT INTO results ({rows.COLUMNS}) VALUES ({','.join('?' * len(row))})", row)
    runs.finish(db, replace(run, status=status, finished_at=run.started_at + 1000), {})
    return runs.find(db, run.id)
