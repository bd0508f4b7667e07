import json
import random

from runner.core.outcome import Result, Trace
from runner.core.reply import Reply
from runner.store import results, runs
from tests.support.project import report
from tests.support.stored import outcome, store_run


def listed(cli, *flags):
    return [run["runId"] for run in json.loads(cli("runs", "--format", "json", *flags).stdout)["runs"]]


def test_runs_are_listed_newest_first_and_filtered(cli, db):
    old = store_run(db, [outcome(suite="dates")], labels=["main"])
    new = store_run(db, [outcome(target="gpt")], status="cancelled")
    assert listed(cli) == [new.id, old.id]
    assert listed(cli, "--label", "main") == listed(cli, "--suite", "dates") == [old.id]
    assert listed(cli, "-t", "gpt") == listed(cli, "--status", "cancelled") == listed(cli, "--limit", 1) == [new.id]
    assert old.id in cli("runs").stdout


def test_latest_passes_over_load_runs_and_archived_ones(cli, db):
    first, second = store_run(db, [outcome()]), store_run(db, [outcome()])
    store_run(db, [outcome()], mode="load")
    assert cli("archive", "latest").returncode == 0
    assert runs.find(db, "latest").id == first.id
    assert listed(cli, "--archived") == [second.id]
    assert report(cli, second.id)["totals"]["passed"] == 1
    cli("unarchive", second.id)
    assert runs.find(db, "latest").id == second.id


def test_a_label_stands_for_the_newest_run_that_has_it(cli, db):
    first, second = store_run(db, [outcome()], labels=["main"]), store_run(db, [outcome()])
    cli("relabel", second.id, "--add", "main")
    assert runs.find(db, "main").id == second.id
    cli("relabel", "main", "--remove", "main")
    assert runs.find(db, "main").id == first.id
    assert cli("relabel", "main", "--add", "latest").returncode == 2


def test_delete_needs_a_yes_and_touches_no_other_run(cli, db):
    kept, doomed = store_run(db, [outcome()]), store_run(db, [outcome()])
    assert cli("delete", doomed.id).returncode == 2
    assert cli("delete", doomed.id, "--yes").returncode == 0
    assert listed(cli) == [kept.id]
    for table in ("results", "cases", "entries"):
        assert db.execute(f"SELECT run FROM {table}").fetchall() == [(kept.key,)]


def test_prune_says_what_it_would_do_then_drops_old_traces_and_nothing_else(cli, db):
    def bulky(**record):
        traced = [Result(outcome(n), Trace(Reply(answer=random.randbytes(20_000).hex()))) for n in range(10)]
        return store_run(db, traced, **record)

    def traces(run):
        return [each.outcome.case_id for each in results.results(db, run) if not each.trace.pruned]

    old, unfinished, baseline = bulky(labels=["main"]), bulky(status="interrupted"), bulky(labels=["main"])
    newest = bulky()
    db.execute("UPDATE runs SET finished_at = 0")
    db.execute("INSERT INTO labels VALUES (?, 't', 3, 1, 'pass', NULL, 0)", (old.key,))
    db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    size, before = db.path.stat().st_size, report(cli, old.id)

    assert "Would drop 9 traces of 1 run" in cli("prune", "--keep-last", 1).stdout
    assert len(traces(old)) == 10
    assert cli("prune", "--keep-last", 1, "--yes").returncode == 0
    assert traces(old) == [3]
    assert [len(traces(run)) for run in (unfinished, baseline, newest)] == [10, 10, 10]
    assert report(cli, old.id) == before
    assert db.path.stat().st_size < size - 9 * 40_000
