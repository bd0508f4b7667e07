"""What users stored with a release still opens whole, and can still be worked with.

`record.py` made each numbered folder with that release. Never edit one to make a test pass.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.release.record import PROJECT, READINGS, TARGETS, service
from tests.support.project import report, verdicts
from tests.support.server import Server
from tests.support.serving import serving

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/evals.db"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, tmp_path):
    """The release's folder. The test's own folder holds the project, as the release left it."""
    shutil.copytree(PROJECT, tmp_path, dirs_exist_ok=True)
    shutil.copy(request.param / "export.jsonl", tmp_path)
    (tmp_path / "results").mkdir()
    shutil.copy(request.param / "evals.db", tmp_path / "results")
    return request.param


@pytest.fixture
def server(release, tmp_path, monkeypatch):
    """The agent, model and judge of the stored runs. They listen on a new port, so the stored address is changed."""
    with Server(service) as server:
        with closing(sqlite3.connect(tmp_path / "results/evals.db")) as db, db:
            db.execute(
                "UPDATE runs SET plan = replace(plan, ?, ?)", (read(release / "service.json")["url"], server.url)
            )
        monkeypatch.setenv("SERVICE_URL", server.url)
        yield server


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def printed(done, status=0):
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def restricted(new, old):
    """`new` without the keys that `old` lacks, since a later version may add keys."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: restricted(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [restricted(*pair) for pair in zip(new, old, strict=True)]
    return old if isinstance(old, float) and new == pytest.approx(old) else new


def of_target(report, target):
    return [(case, repeat, status) for _, name, case, repeat, status in verdicts(report) if name == target]


@pytest.mark.parametrize("name", READINGS)
def test_a_command_prints_all_that_the_release_printed(release, cli, name):
    old = read(release / f"{name}.json")
    assert restricted(printed(cli(*READINGS[name].split(), "--format", "json")), old) == old


def test_every_trace_and_judgement_is_exported_as_it_was(release, cli):
    old = [json.loads(line) for line in (release / "export.jsonl").read_text(encoding="utf-8").splitlines()]
    assert restricted([json.loads(line) for line in cli("export", "complete").stdout.splitlines()], old) == old
    old = read(release / "judged-export.json")
    assert any(result["judgements"] for result in old)
    assert restricted(printed(cli("export", "judged", "--format", "json")), old) == old


@pytest.mark.parametrize("run", ["complete", "judged", "load", "interrupted"])
def test_the_reports_of_a_run_can_be_written(release, cli, tmp_path, run):
    done = cli("report", run, "--out", "out")  # JSON, JUnit and Markdown
    assert done.returncode == 0, done.stderr
    run_id = read(tmp_path / "out/report.json")["runId"]
    for form in ("text", "html"):
        assert run_id in cli("report", run, "--format", form).stdout, form


def test_the_dashboard_shows_every_run(release, tmp_path, server):
    pages = ["/", "/runs", "/runs/complete/cases/1?target=buggy&repeat=1"]
    pages += [
        f"{prefix}/runs/{run}" for prefix in ("", "/api") for run in ("complete", "judged", "load", "interrupted")
    ]
    with serving(tmp_path) as site:
        assert {page: site.get(page).status_code for page in pages} == dict.fromkeys(pages, 200)


def test_an_interrupted_run_resumes_and_keeps_its_results(release, cli, server):
    before = printed(cli("export", "interrupted", "--format", "json"))
    resumed = printed(cli("resume", "interrupted", "--format", "json"), 1)
    after = printed(cli("export", "interrupted", "--format", "json"))
    assert 0 < len(before) < len(after) == 4 * len(TARGETS)
    assert [result for result in before if result not in after] == []
    fresh = printed(cli("run", *(f"--target={name}" for name in TARGETS), "--format", "json"), 1)
    assert verdicts(resumed) == verdicts(fresh)


@pytest.mark.parametrize(("run", "flags"), [("complete", ["--no-judge"]), ("judged", [])])
def test_a_rescore_gives_the_same_verdicts_without_asking_the_agent(release, cli, server, run, flags):
    rescored = printed(cli("rescore", run, *flags, "--format", "json"), 1)
    assert verdicts(rescored) == verdicts(report(cli, run))
    assert "/ask" not in [request.path for request in server.requests]


@pytest.mark.parametrize("kind", ["run", "report.json"])
def test_a_baseline_excuses_old_failures_and_catches_new_ones(release, cli, tmp_path, kind):
    flags = ("--no-judge", "--baseline", "complete" if kind == "run" else release / "report.json", "--format", "json")
    assert printed(cli("run", "-t", "buggy", *flags))["totals"]["failed"] == 2
    config = tmp_path / "evals.yaml"
    config.write_text(config.read_text().replace("demo: {type: demo}", "demo: {type: demo, buggy: true}"))
    assert printed(cli("run", "-t", "demo", *flags), 1)["totals"]["failed"] == 2


def test_an_export_replays_to_the_same_verdicts(release, cli, tmp_path):
    config = tmp_path / "evals.yaml"
    config.write_text(config.read_text().replace("target: demo", "target: buggy"))
    replayed = printed(cli("run", "-t", "recorded", "--repeats", 2, "--no-judge", "--format", "json"), 1)
    assert of_target(replayed, "recorded") == of_target(read(release / "report.json"), "buggy")


def test_the_replies_of_a_stored_run_can_be_reused(release, cli, server):
    stored = report(cli, "interrupted")
    new = printed(
        cli("run", "--reuse", "interrupted", *(f"--target={name}" for name in TARGETS), "--format", "json"), 1
    )
    assert [each["reused"] for each in new["targets"]] == [each["totals"]["total"] for each in stored["targets"]]
    assert set(verdicts(stored)) < set(verdicts(new))
