import time

import pytest

from tests.support.project import case, echo, number, write_config, write_suite
from tests.support.server import Response, Server
from tests.support.serving import serving

BASE = "/saiku/admin/ai-evals"
CUBE = {"connectionName": "conn", "catalog": "cat", "schema": "sch", "cubeName": "Orders"}
GAP = 'gaps/"new"'
both_prefixes = pytest.mark.parametrize("base", [BASE, f"/rest{BASE}"])


def good(request):
    return echo(request, usage={"inputTokens": 1000, "outputTokens": 0})


def bad(request):
    return {"answer": "no"} if number(request) == 3 else echo(request)


def unanswerable(n=0):
    return case(n, expectedAnswerContains=["never"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("saiku")


@pytest.fixture(scope="module")
def site(folder):
    with Server(good) as first, Server(bad) as second:
        targets = {"good": (first, {"price": {"input": 2, "output": 2}}), "bad": second}
        write_config(folder, targets, defaultTargets=["good"])
        write_suite(folder, 4, "shop", cube=CUBE)
        write_suite(folder, [unanswerable()], "zz", kind="quality-gap")
        gaps = folder / "suites" / "zz.yaml"
        gaps.write_text(gaps.read_text().replace('"zz"', f"'{GAP}'"))
        with serving(folder) as site:
            yield site


@pytest.fixture(scope="module")
def sweeps(site):
    """On the default target, on the bad one, and on both."""
    paths = [f"{BASE}/run", f"/rest{BASE}/run?target=bad", f"{BASE}/run?target=good&target=bad"]
    return [site.post(path).json() for path in paths]


def test_a_quality_gap_that_fails_is_no_failure(sweeps):
    assert sweeps[0] == {
        "suites": 2,
        "total": 5,
        "passed": 4,
        "results": [
            {
                "suiteName": "shop",
                "runId": 1,
                "passed": 4,
                "total": 4,
                "oneLine": "4/4 passed, 0 failed, 0 degraded, 0 skipped",
            },
            {
                "suiteName": GAP,
                "runId": 2,
                "passed": 0,
                "total": 1,
                "oneLine": "0/1 passed, 1 failed, 0 degraded, 0 skipped",
            },
        ],
        "skipped": [],
        "hasFailures": False,
        "summary": "4/5 cases passed across 2 suite(s)",
    }


def test_a_regression_is_a_failure_and_each_target_has_its_own_id(sweeps):
    assert [sweep["hasFailures"] for sweep in sweeps] == [False, True, True]
    assert [(each["runId"], each["oneLine"]) for each in sweeps[2]["results"][:2]] == [
        (5, "4/4 passed, 0 failed, 0 degraded, 0 skipped on good"),
        (6, "3/4 passed, 1 failed, 0 degraded, 0 skipped on bad"),
    ]


@both_prefixes
def test_runs_are_newest_first(site, sweeps, base):
    newest, older = site.get(f"{base}/shop/runs?target=bad").json()
    assert older["runId"] == sweeps[1]["results"][0]["runId"]
    assert older["startedAt"] < newest.pop("startedAt") < time.time() * 1000
    assert isinstance(newest.pop("elapsedMs"), int)
    tallies = {"total": 4, "passed": 3, "failed": 1, "degraded": 0, "skipped": 0, "passRate": 0.75}
    assert newest == {"runId": 6, "suiteName": "shop", "cubeRef": "conn/cat/sch/Orders", **tallies}
    assert len(site.get(f"{base}/shop/runs").json()) == 4
    assert len(site.get(f"{base}/gaps%2F%22new%22/runs").json()) == 4


@both_prefixes
def test_suites_are_by_name_with_their_latest_run(site, sweeps, base):
    for query in ("", "?target=good"):
        cards = site.get(base + query).json()
        assert [card["name"] for card in cards] == [GAP, "shop"]
        assert cards[1] == {"name": "shop", "latest": site.get(f"{base}/shop/runs{query}").json()[0]}
    assert site.get(f"{base}/").json() == site.get(base).json()


@both_prefixes
def test_a_trend_is_the_latest_runs_oldest_first(site, sweeps, base):
    latest = site.get(f"{base}/shop/runs?limit=3").json()
    points = [{name: run[name] for name in ("startedAt", "passRate", "total")} for run in reversed(latest)]
    assert site.get(f"{base}/shop/trend?limit=3").json() == points
    assert [point["passRate"] for point in site.get(f"{base}/shop/trend?target=good").json()] == [1, 1]


@pytest.mark.parametrize("route", ["runs", "trend"])
def test_limits_and_unknown_names_are_as_in_saiku(site, sweeps, route):
    sizes = {"limit=0": 1, "limit=-5": 1, f"limit={10**30}": 4, "_=123": 4, "target=none": 0}
    assert {query: len(site.get(f"{BASE}/shop/{route}?{query}").json()) for query in sizes} == sizes
    assert site.get(f"{BASE}/none/{route}").json() == []
    assert site.get(f"{BASE}/shop/{route}?limit=many").status_code == 400


def test_metrics_are_the_latest_figures(site, sweeps):
    response = site.get("/metrics")
    assert response.headers["content-type"] == "text/plain; version=0.0.4; charset=utf-8"
    samples = [line.rsplit(" ", 1) for line in response.text.splitlines() if not line.startswith("#")]
    values = {name.removeprefix("evalrunner_"): float(value) for name, value in samples}
    assert len(values) == len(samples)
    on_good, on_bad = (f'suite="shop",target="{name}",kind="regression"' for name in ("good", "bad"))
    [listed, *_] = site.get("/api/runs?target=good").json()["runs"]
    run = site.get(f"/api/runs/{listed['runId']}").json()
    assert values[f"pass_rate{{{on_bad}}}"] == 0.75
    assert values[f"coverage{{{on_bad}}}"] == 1
    assert values[f'attempts{{{on_bad},status="failed"}}'] == 1
    assert values[f'latency_seconds{{{on_good},percentile="p95"}}'] == run["suites"][0]["latencyMs"]["p95"] / 1000
    assert values[f"last_run_timestamp_seconds{{{on_good}}}"] == run["startedAt"] / 1000
    assert values[f"cost_dollars{{{on_good}}}"] == pytest.approx(0.008)
    assert f"cost_dollars{{{on_bad}}}" not in values  # unknown is not zero
    assert values[r'pass_rate{suite="gaps/\"new\"",target="good",kind="quality-gap"}'] == 0


def test_a_part_of_a_suite_moves_no_figure(site, sweeps, folder, cli):
    before = [site.get(path).text for path in ("/metrics", f"{BASE}/shop/trend")]
    assert cli("run", "-t", "bad", "--case", "case-3", cwd=folder).returncode == 1
    assert [site.get(path).text for path in ("/metrics", f"{BASE}/shop/trend")] == before


def test_a_broken_suite_is_skipped_and_the_others_run(tmp_path):
    with Server(echo) as agent, serving(tmp_path) as site:
        write_config(tmp_path, {"t": agent})
        (tmp_path / "suites").mkdir()
        assert site.post(f"{BASE}/run").status_code == 503

        (tmp_path / "suites" / "bad.eval.yaml").write_text("cases: [{name: c, question: q, expectedIntent: QUERY}]")
        reply = site.post(f"{BASE}/run").json()
        assert (reply["suites"], reply["results"], reply["hasFailures"]) == (0, [], True)

        write_suite(tmp_path, 2)
        (tmp_path / "suites" / "twin.yaml").write_text((tmp_path / "suites" / "s.yaml").read_text())
        response = site.post(f"{BASE}/run")
        assert response.headers["x-run-id"] == site.get("/api/runs/latest").json()["runId"]
    reply = response.json()
    assert (reply["summary"], reply["hasFailures"]) == ("2/2 cases passed across 1 suite(s), 2 skipped", True)
    codes = {skip["suiteName"]: skip["reason"].split(": ")[0] for skip in reply["skipped"]}
    assert codes == {"bad.eval.yaml": "MISSING_FIELD", "twin.yaml": "DUPLICATE_NAME"}


def test_an_outage_is_a_failure_even_in_a_quality_gap(tmp_path):
    with Server(lambda request: Response(status=401)) as agent, serving(tmp_path) as site:
        write_config(tmp_path, {"t": agent})
        write_suite(tmp_path, 1, kind="quality-gap")
        reply = site.post(f"{BASE}/run").json()
    assert reply["results"][0]["oneLine"] == "0/1 passed, 0 failed, 1 degraded, 0 skipped"
    assert reply["hasFailures"] is True
