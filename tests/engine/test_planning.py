"""The case fields `vars`, `targets` and `skip`, through the real commands."""

import json
from xml.etree import ElementTree

import pytest

from tests.support.project import asked, case, echo, report, slow_echo, verdicts, write_config, write_suite
from tests.support.server import Server

STRICT = ("--min-coverage", 1, "--min-pass-rate", 1, "--max-latency-p95", "60s")


@pytest.fixture
def agents(tmp_path):
    with Server(echo) as a, Server(echo) as b:
        write_config(tmp_path, {"a": a, "b": b})
        yield a, b


def statuses(cli, *flags):
    return {(target, name): status for _, target, name, _, status in verdicts(report(cli, "latest", *flags))}


def test_vars_are_merged_by_key_and_fill_a_body(cli, tmp_path, agents):
    a, b = agents
    body = {"question": "{{question}}", "case": "{{case}}", "who": "t-{{vars.tenant}}", "all": "{{vars}}"}
    write_config(tmp_path, {"a": a, "b": (b, {"body": body})})
    cases = [case(0), case(1, vars={"tenant": 7, "db": None, "debug": False})]
    write_suite(tmp_path, cases, defaults={"vars": {"tenant": "acme", "db": "shop"}})
    assert cli("run").returncode == 0
    expected = {"case-0": {"tenant": "acme", "db": "shop"}, "case-1": {"tenant": 7, "debug": False}}
    assert {each.json["case"]: each.json["vars"] for each in a.requests} == expected
    assert {each.json["case"]: each.json["all"] for each in b.requests} == expected
    assert {each.json["who"] for each in b.requests} == {"t-acme", "t-7"}


def test_a_placeholder_that_a_selected_case_does_not_set_is_never_sent(cli, tmp_path, agents):
    a, b = agents
    write_config(tmp_path, {"a": a, "b": (b, {"body": {"question": "{{question}}", "who": "{{vars.tenant}}"}})})
    unused = [case(3, skip="later"), case(4, targets=["a"])]
    write_suite(tmp_path, [case(0, vars={"tenant": 0}), case(1), case(2, vars={"other": 1}), *unused])
    for command in ("validate", "run"):
        done = cli(command)
        assert done.returncode == 2
        said = 'target "b" sends {{vars.tenant}}, which is not set for case "case-1" and 1 other case;'
        assert f"s.yaml:14: MISSING_FIELD: {said}" in done.stdout + done.stderr
    assert not a.requests
    assert not b.requests
    assert cli("run", "--case", "case-0").returncode == 0
    assert cli("run", "-t", "a").returncode == 0


def test_a_rescore_follows_todays_vars_targets_and_skip(cli, tmp_path, agents):
    write_suite(tmp_path, [case(0), case(1, vars={"n": 1}), case(2), case(3, skip="later"), case(4)])
    assert cli("run", "-t", "a", "--label", "first").returncode == 0
    write_suite(tmp_path, [case(0), case(1, vars={"n": 2}), case(2, skip="flaky"), case(3), case(4, targets=["b"])])
    done = cli("rescore", "first")
    assert (done.returncode, "left out 1 case" in done.stderr) == (2, True)
    reasons = {each["caseName"]: each["reason"] for each in report(cli)["suites"][0]["outcomes"]}
    assert reasons == {"case-0": None, "case-1": "no-reply", "case-2": "skip", "case-3": "no-reply"}


def test_a_case_is_planned_only_for_its_targets(cli, tmp_path, agents):
    a, b = agents
    write_suite(tmp_path, [case(0), case(1, targets=["b"], failureClass="rare")])
    write_suite(tmp_path, [case(2), case(3)], "only-a", defaults={"targets": "a"})
    plan = json.loads(cli("run", "--dry-run", "--repeats", 2, "--format", "json").stdout)
    assert [each["attempts"] for each in plan["targets"]] == [6, 4]

    assert cli("run", "--repeats", 2, "--out", "out", *STRICT).returncode == 0
    assert asked(a) == {"case-0": 2, "case-2": 2, "case-3": 2}
    assert asked(b) == {"case-0": 2, "case-1": 2}
    targets = report(cli)["targets"]
    assert [(each["totals"]["total"], each["missing"], each["coverage"]) for each in targets] == [(6, 0, 1), (4, 0, 1)]
    assert [each["failureClass"] for each in targets[0]["failureClasses"]] == [None]
    junit = ElementTree.parse(tmp_path / "out" / "junit.xml").getroot()
    assert {each.get("name"): each.get("tests") for each in junit} == {"only-a [a]": "4", "s [a]": "2", "s [b]": "4"}
    assert cli("report", "latest", "--format", "html").stdout.count("not planned") == 2
    assert cli("run", "--baseline", "latest", "--baseline-rule", "worse").returncode == 0


def test_targets_may_name_a_matrix_and_nothing_unknown(cli, tmp_path, agents):
    a, b = agents
    write_config(tmp_path, {"a": a, "grid": (b, {"matrix": {"retries": [0, 1]}})})
    write_suite(tmp_path, [case(0, targets=["grid"])])
    assert cli("run").returncode == 0
    assert (asked(a), asked(b)) == ({}, {"case-0": 2})
    write_suite(tmp_path, [case(0, targets=["gird"])])
    done = cli("validate")
    assert done.returncode == 2
    assert 's.yaml:10: UNKNOWN_TARGET: "targets" names "gird", which is no target' in done.stdout


def test_shards_with_such_cases_merge_into_the_whole_run(cli, tmp_path, agents):
    fields = [{}, {"targets": ["a"]}, {"targets": ["b"]}, {"skip": "later"}]
    write_suite(tmp_path, [case(n, **fields[n % 4]) for n in range(16)])
    for index in (1, 2):
        cli("run", "--shard", f"{index}/2", "--db", f"{index}.db")
    assert cli("merge", "1.db", "2.db").returncode == 0
    assert cli("run", "--db", "whole.db").returncode == 0
    assert len(statuses(cli)) == 24
    assert statuses(cli) == statuses(cli, "--db", "whole.db")


def test_under_a_budget_targets_keep_abreast_on_the_cases_that_they_share(cli, tmp_path):
    usage = {"inputTokens": 10, "outputTokens": 0}
    with Server(slow_echo(0.005)) as a, Server(lambda request: echo(request, usage=usage)) as b:
        one = {"limits": {"concurrency": 1}}
        write_config(tmp_path, {"a": (a, one), "b": (b, one)})
        write_suite(tmp_path, [case(n, targets=["a"] if n < 20 or n >= 50 else []) for n in range(60)])
        done = cli("run", "--max-tokens", 100, timeout=60)
        assert done.returncode == 2
        assert "of 90 attempts" in done.stdout
        assert len(b.requests) == 10
        assert abs(len(a.requests) - 30) <= 3
        assert cli("resume", "latest", "--max-tokens", 10_000, timeout=60).returncode == 0
        assert asked(a) == {f"case-{n}": 1 for n in range(60)}
        assert asked(b) == {f"case-{n}": 1 for n in range(20, 50)}


def test_a_skipped_case_is_listed_needs_no_warehouse_and_breaks_no_gate(cli, tmp_path, agents):
    a, _ = agents
    write_config(
        tmp_path,
        {"a": (a, {"runSql": True})},
        warehouses={"w": {"url": "${NO_SUCH_WAREHOUSE_URL}"}, "shop": {"url": "demo"}},
    )
    skipped = case(1, skip="The table is being rebuilt", referenceSql="SELECT 1", warehouse="w")
    write_suite(tmp_path, [case(0, skip=False, warehouse="shop"), skipped])
    write_suite(tmp_path, [case(2)], "parked", defaults={"skip": "Not this quarter"})
    done = cli("run", "--repeats", 2, *STRICT)
    assert done.returncode == 0
    assert asked(a) == {"case-0": 2}
    assert "SKIPPED: case-1" in done.stdout
    assert "skip: The table is being rebuilt" in done.stdout
    assert cli("validate", "--references").returncode == 0


@pytest.mark.parametrize("change", [{"skip": "later"}, {"targets": ["b"]}])
def test_leaving_a_case_out_breaks_no_baseline(cli, tmp_path, agents, change):
    write_suite(tmp_path, [case(0), case(1, targets=["b"])])
    write_suite(tmp_path, [case(2)], "gaps", kind="quality-gap")
    assert cli("run", "--out", "base").returncode == 0
    write_suite(tmp_path, [case(0, **change), case(1, targets=["b"])])
    assert cli("run", "--baseline", "base/report.json", "--baseline-rule", "worse", "--out", "new").returncode == 0
    for candidate in ("latest", "new/report.json"):
        done = cli("compare", "base/report.json", candidate, "--baseline-rule", "broken")
        assert done.returncode == 0
        assert "edited" not in done.stdout


@pytest.mark.parametrize(
    ("fields", "said"), [({"skip": "later"}, "nothingScored"), ({"targets": ["b"]}, "leave out a")]
)
def test_a_run_that_leaves_everything_out_exits_2(cli, tmp_path, agents, fields, said):
    write_suite(tmp_path, 2, defaults=fields)
    done = cli("run", "-t", "a", "--no-fail-on-regression")
    assert done.returncode == 2
    assert said in done.stdout + done.stderr
    assert cli("load", "-t", "a", "--rate", 10, "--duration", "0.5s").returncode == 2
    assert not agents[0].requests


def test_a_load_run_leaves_them_out(cli, tmp_path, agents):
    write_suite(tmp_path, [case(0), case(1, skip="later"), case(2, targets=["b"])])
    assert cli("load", "-t", "a", "--rate", 20, "--duration", "0.5s").returncode == 0
    assert set(asked(agents[0])) == {"case-0"}
