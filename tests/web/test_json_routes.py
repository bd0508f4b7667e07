import json
from contextlib import closing

import pytest

from runner.api.lifecycle import publish
from runner.api.options import Options
from runner.core.outcome import Mismatch, Result, Trace
from runner.core.reply import Reply
from runner.store import runs
from runner.store.database import connect
from tests.support.project import echo, write_config, write_suite
from tests.support.server import Server
from tests.support.serving import serving
from tests.support.stored import outcome, store_run

ODD = 'a/b "c"\\?é'
HTML = "<script>alert(1)</script>"


def attempts(failing):
    for case_id in range(12):
        for target in ("t", ODD):
            for repeat in (1, 2):
                wrong = case_id in failing and target == "t"
                yield Result(
                    outcome(
                        case_id,
                        "FAIL" if wrong else "PASS",
                        suite="first" if case_id < 8 else "second",
                        failure_class="odd" if case_id % 2 else "even",
                        target=target,
                        repeat=repeat,
                        answer=HTML,
                        mismatches=(Mismatch("rows", "wrong"),) if wrong else (),
                    ),
                    Trace(Reply(answer=HTML)),
                )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("stored")


@pytest.fixture(scope="module")
def ids(folder):
    """Five runs, oldest first: the second is cancelled, and the third is archived."""
    with closing(connect(folder / "results" / "evals.db", create=True)) as db:
        stored = [
            store_run(db, attempts({1}), labels=["base"]),
            store_run(db, [outcome(suite="other")], status="cancelled"),
            store_run(db, [outcome()]),
            store_run(db, [outcome()]),
            store_run(db, attempts({2, 9})),
        ]
        runs.set_archived(db, stored[2], True)
        return [publish(db, run, Options(out=folder / "results" / run.id)).run.id for run in stored]


@pytest.fixture(scope="module")
def site(folder, ids):
    with serving(folder) as site:  # with no config
        yield site
        assert "Traceback" not in site.log()


def every(site, path, member, **params):
    found, cursor = [], None
    while True:
        page = site.get(path, params={**params, "cursor": cursor}).json()
        assert len(page[member]) <= params.get("limit", 100)
        found += page[member]
        if not (cursor := page["nextCursor"]):
            return found


def places(results):
    return [(int(each["caseName"].removeprefix("case-")), each["target"], each["repeat"]) for each in results]


@pytest.mark.parametrize("limit", [1, 2, 4, 50])
def test_runs_are_paged_newest_first_as_the_command_lists_them(site, folder, cli, limit):
    listed = json.loads(cli("runs", "--format", "json", cwd=folder).stdout)["runs"]
    assert len(listed) == 4
    assert every(site, "/api/runs", "runs", limit=limit) == listed


@pytest.mark.parametrize(
    ("params", "wanted"),
    [
        ({"status": "cancelled"}, [1]),
        ({"archived": "true"}, [2]),
        ({"label": "base"}, [0]),
        ({"suite": "second"}, [4, 0]),
        ({"target": ODD}, [4, 0]),
        ({"target": "none"}, []),
    ],
)
def test_runs_are_filtered(site, ids, params, wanted):
    assert [run["runId"] for run in every(site, "/api/runs", "runs", limit=1, **params)] == [ids[n] for n in wanted]


def test_a_run_is_its_report_without_the_outcomes(site, folder, ids):
    report = json.loads((folder / "results" / ids[0] / "report.json").read_text())
    for suite in report["suites"]:
        del suite["outcomes"]
    assert site.get("/api/runs/base").json() == {**report, "mode": "accuracy", "labels": ["base"], "archived": False}
    assert site.get("/api/runs/latest").json()["runId"] == ids[4]


@pytest.mark.parametrize("limit", [1, 7, 48, 1000])
def test_paging_gives_every_result_once(site, limit):
    wanted = [(case, target, repeat) for case in range(12) for target in (ODD, "t") for repeat in (1, 2)]
    assert places(every(site, "/api/runs/latest/results", "results", limit=limit)) == wanted


@pytest.mark.parametrize(
    ("params", "cases"),
    [
        ({"status": "FAIL"}, [2, 9]),
        ({"status": "not_passed"}, [2, 9]),
        ({"status": "FAIL", "suite": "second"}, [9]),
        ({"status": "PASS", "target": "t", "failureClass": "odd"}, [1, 3, 5, 7, 11]),
        ({"target": "t", "search": "CASE-1"}, [1, 10, 11]),
        ({"suite": "none"}, []),
    ],
)
def test_results_are_filtered(site, params, cases):
    found = every(site, "/api/runs/latest/results", "results", limit=3, **params)
    assert places(found) == [(case, "t", repeat) for case in cases for repeat in (1, 2)]


def test_a_result_comes_with_its_trace_whatever_its_target_is_called(site):
    [listed] = site.get("/api/runs/latest/results", params={"target": ODD, "limit": 1}).json()["results"]
    response = site.get(f"/api/runs/latest/results/{listed['resultId']}")
    assert response.headers["content-type"] == "application/json"
    assert response.json().items() > listed.items()
    assert HTML in response.json()["steps"][-1].values()


def test_a_comparison_is_that_of_the_command(site, folder, cli):
    reply = site.get("/api/compare", params={"base": "base:t", "candidate": ["latest:t", f"latest:{ODD}"]}).json()
    printed = cli("compare", "base:t", "latest:t", f"latest:{ODD}", "--format", "json", cwd=folder).stdout
    assert reply == json.loads(printed)
    assert [case["caseName"] for case in reply["comparisons"][0]["broken"]] == ["case-2", "case-9"]


def test_a_comparison_reads_no_file(site, folder, ids):
    report = folder / "results" / ids[0] / "report.json"
    assert report.exists()
    for ref in (report, f"{report}:t", f"latest:/../{report}", f"latest:{report}:t"):
        for params in ({"base": ref, "candidate": "latest"}, {"base": "latest", "candidate": ref}):
            response = site.get("/api/compare", params=params)
            assert "there is no run" in response.text or "only stored runs" in response.text


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/api/runs?limit=0", 400, "limit: "),
        ("/api/runs?limit=1001", 400, "limit: "),
        ("/api/runs?limit=1&limit=2", 400, "only once"),
        (f"/api/runs?cursor={10**30}", 400, "cursor: "),
        ("/api/runs?staus=running", 400, 'did you mean "status"'),
        ("/api/runs/none", 404, 'no run "none"'),
        ("/api/runs/none/results", 404, 'no run "none"'),
        ("/api/runs/latest/results?status=WRONG", 400, "status: "),
        ("/api/runs/latest/results?cursor=é", 400, "nextCursor"),
        ("/api/runs/latest/results/e30", 400, "resultId"),
        ("/api/runs/latest/results/Wzk5LCJ0IiwxXQ", 404, "no such result"),
        ("/api/runs/latest/cancel", 405, "Method Not Allowed"),
        ("/api/compare", 400, "base: "),
        ("/api/compare?base=latest&margin=nan", 400, "margin: "),
        ("/api/compare?base=latest:t", 400, "nothing to compare"),
        ("/api/compare?base=latest:none", 400, 'no target "none"'),
        ("/api/none", 404, "Not Found"),
    ],
)
def test_a_bad_request_is_explained(site, path, status, words):
    response = site.get(path)
    assert response.status_code == status
    assert words in response.json()["error"]


def test_without_a_config_nothing_can_be_started(site):
    for response in (site.post("/api/runs"), site.post("/saiku/admin/ai-evals/run"), site.get("/api/choices")):
        assert response.status_code == 503
        assert "there is no config file" in response.json()["error"]
    assert "no run can be started" in site.log()


def test_an_ended_run_cannot_be_cancelled(site):
    assert site.post("/api/runs/latest/cancel").status_code == 409


def test_an_empty_folder_is_served_and_left_empty_until_a_run_appears(tmp_path, cli):
    with serving(tmp_path) as site, Server(echo) as agent:
        assert site.get("/api/runs").json() == {"runs": [], "nextCursor": None}
        assert site.get("/saiku/admin/ai-evals").json() == []
        assert all(line.startswith("#") for line in site.get("/metrics").text.splitlines())
        assert site.post("/api/runs/latest/cancel").status_code == 404
        assert list(tmp_path.iterdir()) == []

        write_config(tmp_path, {"t": agent})
        write_suite(tmp_path, 2)
        cli("load", "-t", "t", "--rate", "20", "--duration", "0.5s")
        [listed] = site.get("/api/runs").json()["runs"]
        run = site.get(f"/api/runs/{listed['runId']}").json()
        assert (run["mode"], run["stages"][0]["offeredRate"]) == ("load", 20)
        assert site.get("/saiku/admin/ai-evals").json() == []
        assert site.get("/api/choices").json() == {"suites": ["s"], "targets": ["t"], "defaultTargets": ["t"]}


def test_a_file_that_is_no_database_is_refused_at_the_start(tmp_path, cli):
    (tmp_path / "notes.txt").write_text("not a database " * 20)
    done = cli("serve", "--port", "0", "--db", "notes.txt", timeout=120)
    assert done.returncode == 2
    assert "cannot open the database notes.txt" in done.stderr
