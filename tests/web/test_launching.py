import asyncio
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.project import asked, case, echo, number, report, until, write_config, write_suite
from tests.support.server import Server
from tests.support.serving import serving


@pytest.fixture
def gate():
    return threading.Event()


@pytest.fixture
def agent(tmp_path, gate):
    """Answers cases 0 to 2 at once, and the others when the gate opens."""

    async def answer(request):
        while number(request) > 2 and not gate.is_set():
            await asyncio.sleep(0.01)
        return echo(request)

    with Server(answer) as server:
        write_config(tmp_path, {"t": (server, {"limits": {"concurrency": 1}}), "u": server}, defaultTargets=["t"])
        write_suite(tmp_path, 6)
        yield server


def start(site, **body):
    response = site.post("/api/runs", json=body)
    assert response.status_code == 202, response.text
    assert response.headers["location"] == f"/api/runs/{response.json()['runId']}"
    return response.json()["runId"]


def ended(site, run_id):
    until(lambda: site.get(f"/api/runs/{run_id}").json()["finishedAt"])
    return site.get(f"/api/runs/{run_id}").json()


def test_a_run_is_followed_from_its_start_to_its_reports(tmp_path, agent, gate):
    with serving(tmp_path) as site:
        run_id = start(site)
        until(lambda: site.get(f"/api/runs/{run_id}").json()["totals"]["passed"] == 3)
        run = site.get(f"/api/runs/{run_id}").json()
        assert (run["status"], run["missing"], run["exitCode"]) == ("running", 3, None)
        gate.set()
        run = ended(site, run_id)
    assert (run["status"], run["totals"]["passed"], run["exitCode"]) == ("completed", 6, 0)
    assert (tmp_path / "results" / run_id / "junit.xml").exists()


def test_a_request_that_is_sent_again_with_its_key_starts_nothing_more(tmp_path, agent, gate):
    gate.set()
    with serving(tmp_path) as site:
        ids = [site.post("/api/runs", headers={"Idempotency-Key": key}).json()["runId"] for key in "aab"]
        assert ids[0] == ids[1] != ids[2]
        assert len(site.get("/api/runs").json()["runs"]) == 2


def test_named_suites_and_targets_alone_are_run(tmp_path, cli, agent):
    (tmp_path / "suites" / "cases.csv").write_text("name,question,expectedAnswerContains\ncase-0,item 0.,item\n")
    (tmp_path / "suites" / "file.yaml").write_text("cases: cases.csv\nname: 2025\n")
    (tmp_path / "suites" / "broken.yaml").write_text("name: [")
    with serving(tmp_path) as site:
        run = ended(site, start(site, suites=["2025"], targets=["u"]))
        assert [(each["suiteName"], each["target"]) for each in run["suites"]] == [("2025", "u")]
        assert [card["name"] for card in site.get("/saiku/admin/ai-evals").json()] == ["2025"]
        refused = site.post("/api/runs")
    assert refused.status_code == 503
    assert "broken.yaml:" in refused.json()["error"] and "MALFORMED_YAML" in refused.json()["error"]
    assert cli("rescore", run["runId"]).returncode == 0


def test_a_named_suite_finds_a_rubric_elsewhere_in_the_served_folder(tmp_path, agent):
    for folder in ("mine/a", "mine/b"):
        (tmp_path / folder).mkdir(parents=True)
    write_config(tmp_path, {"t": agent}, noJudge=True)
    write_suite(tmp_path, [case(0, rubric="polite")])
    (tmp_path / "suites" / "s.yaml").rename(tmp_path / "mine" / "a" / "s.yaml")
    (tmp_path / "mine" / "b" / "polite.rubric.yaml").write_text(
        "name: polite\nrules: [{name: kind, description: Kind.}]"
    )
    with serving(tmp_path, "mine") as site:
        assert ended(site, start(site, suites=["s"]))["totals"]["total"] == 1


def test_a_request_cannot_name_anything_else(tmp_path, agent):
    (tmp_path / "outside.yaml").write_text((tmp_path / "suites" / "s.yaml").read_text().replace('"s"', '"outside"'))
    with serving(tmp_path) as site:
        for body, words in [
            ({"suites": ["outside"]}, 'no suite named "outside"'),
            ({"suites": ["../outside.yaml"]}, "no suite named"),
            ({"suites": ["suites/s.yaml"]}, "no suite named"),
            ({"targets": [agent.url]}, "no target named"),
            ({"targets": [{"type": "http", "url": agent.url}]}, "targets: "),
            ({"targets": "t"}, "a list"),
            ({"paths": ["outside.yaml"]}, "paths: is unknown"),
            ({"config": "evals.yaml"}, "config: is unknown"),
            ([], "a JSON object"),
        ]:
            response = site.post("/api/runs", json=body)
            assert response.status_code == 400
            assert words in response.json()["error"]
        assert site.post("/api/runs", content="{").status_code == 400
        assert site.post("/api/runs?target=u").status_code == 400
        assert site.post("/saiku/admin/ai-evals/run?target=none").status_code == 400
    assert agent.requests == []


def test_runs_under_way_are_bounded_and_cancelling_frees_a_place(tmp_path, agent):
    with serving(tmp_path, "--max-runs", "1") as site, ThreadPoolExecutor(3) as pool:
        responses = list(pool.map(lambda _: httpx.post(f"{site.url}/api/runs", timeout=120, trust_env=False), range(3)))
        first, *others = sorted(responses, key=lambda response: response.status_code)
        assert [(each.status_code, each.headers["retry-after"]) for each in others] == [(429, "10")] * 2
        run_id = first.json()["runId"]
        assert site.post(f"/api/runs/{run_id}/cancel").json() == {"runId": run_id, "cancelled": True}
        assert ended(site, run_id)["status"] == "cancelled"
        until(lambda: site.post("/api/runs").status_code == 202)


def test_a_cancel_is_undone_by_resuming_once_however_often_that_is_sent(tmp_path, agent, gate):
    with serving(tmp_path) as site, ThreadPoolExecutor(2) as pool:
        run_id = start(site)
        agent.wait_for(4)
        page = site.post(f"/runs/{run_id}", data={"action": "cancel"}).headers["location"]
        assert ended(site, run_id)["status"] == "cancelled"
        assert ">Resume</button>" in site.get(page).text
        form = {"action": "resume", "view": page}
        responses = pool.map(lambda _: site.post(f"/runs/{run_id}", data=form), range(2))
        assert [each.headers["location"] for each in responses] == [f"/runs/{run_id}"] * 2
        gate.set()
        assert ended(site, run_id)["totals"]["passed"] == 6
    assert asked(agent) == {f"case-{n}": 1 for n in range(6)} | {"case-3": 2}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_server_leaves_its_run_resumable(tmp_path, cli, agent, gate, how):
    with serving(tmp_path, fresh=True) as site:
        run_id = start(site)
        agent.wait_for(4)
        site.process.send_signal(how)
        assert site.process.wait(60) == (-how if how == signal.SIGKILL else 0)
        if how == signal.SIGKILL:
            until(lambda: report(cli)["status"] != "running")
        assert "Traceback" not in site.log()
    stopped = report(cli)
    assert (stopped["status"], stopped["totals"]["total"]) == ("interrupted", 3)
    gate.set()
    until(lambda: cli("resume", run_id).returncode == 0)
    assert report(cli)["totals"]["passed"] == 6
    assert asked(agent) == {f"case-{n}": 1 for n in range(6)} | {"case-3": 2}


@pytest.mark.parametrize("status", ["cancelled", "interrupted"])
def test_a_sweep_that_does_not_finish_is_no_success(tmp_path, agent, status):
    with serving(tmp_path, "--db", "my runs.db") as site, ThreadPoolExecutor(1) as pool:
        sweep = pool.submit(httpx.post, f"{site.url}/saiku/admin/ai-evals/run", timeout=120, trust_env=False)
        agent.wait_for(4)
        if status == "cancelled":
            site.post("/api/runs/latest/cancel")
        else:
            site.process.terminate()
        assert sweep.result().status_code == 503
        assert re.search(f"was {status}.*resume .* --db 'my runs.db'", sweep.result().json()["error"])


def test_a_run_outlives_the_request_for_it(tmp_path, cli, agent, gate):
    with serving(tmp_path) as site:
        done = cli("run", "--server", site.url, "--timeout-minutes", "0.02")
        assert done.returncode == 2
        assert "may still be running" in done.stderr
        agent.wait_for(4)
        gate.set()
        assert ended(site, "latest")["status"] == "completed"


def test_a_run_has_a_process_of_its_own_and_may_print(tmp_path):
    (tmp_path / "agent.py").write_text(
        "import os\nprint('hello')\ndef ask(*args):\n    return f'item 0. {os.getpid()}'\n"
    )
    write_config(tmp_path, {"t": {"type": "python", "function": "agent:ask"}})
    write_suite(tmp_path, 1)
    with serving(tmp_path, fresh=True) as site:
        assert ended(site, start(site))["totals"]["passed"] == 1
        [result] = site.get("/api/runs/latest/results").json()["results"]
        assert int(result["answer"].split()[-1]) != site.process.pid


def test_a_worker_that_dies_frees_its_place_and_the_server_goes_on(tmp_path):
    (tmp_path / "agent.py").write_text("import os\nos._exit(3)\n")
    write_config(tmp_path, {"t": {"type": "python", "function": "agent:ask"}})
    write_suite(tmp_path, 1)
    with serving(tmp_path, "--max-runs", "1") as site:
        assert [site.post("/api/runs").json() for _ in range(2)] == [
            {"error": "the run did not begin; see the server's log"}
        ] * 2
