import pytest

from runner.compare.pinning import NoBaseline, check
from runner.core.errors import EvalError
from runner.core.gates import Gates
from runner.core.suite import Case, Suite
from runner.gates import decide
from runner.store import runs
from runner.summary.run import summarize
from tests.support.stored import store_run
from tests.support.verdicts import attempts, rendered


@pytest.fixture(params=["run", "file"])
def against(request, db, tmp_path):
    """Decide a candidate against a base, which is once a stored run and once its report.json."""

    def decided(base, candidate, **plan):
        ref = store_run(db, base).id
        if request.param == "file":
            (tmp_path / "report.json").write_text(rendered(db, runs.find(db, ref), "json"))
            ref = str(tmp_path / "report.json")
        run = store_run(db, candidate, baseline=ref, **plan)
        return decide(db, run, summarize(db, run))

    return decided


@pytest.mark.parametrize(
    ("base", "candidate", "message"),
    [
        ("P F", "P F", None),
        ("P F", "F P", "1 case broken: s/case-0"),
        ("P", "P F", "1 case new and failing: s/case-1"),
        ("P", "P P", None),
        ("P P", "P", None),
        ("P D", "P F", "1 case failing, with no verdict in the baseline: s/case-1"),
        ("PPP", "PFF", "1 case broken: s/case-0"),
        ("PPP", "PPF", None),
        ("PP", "PF", None),
        ("PPF", "FFF", "1 case broken: s/case-0"),
        ("PF", "FF", "1 case broken: s/case-0"),
        ("PFF", "FFF", None),
    ],
)
def test_the_broken_rule(against, base, candidate, message):
    decision = against(attempts(base), attempts(candidate))
    assert [breach.message for breach in decision.breaches] == ([message] if message else [])
    assert decision.exit_code == (1 if message else 0)


def test_a_significantly_worse_run_fails_though_no_case_is_broken(against):
    [breach] = against(attempts("PPP " * 20), attempts("PPF " * 20)).breaches
    assert (breach.exit_code, breach.message[:19]) == (1, "significantly worse")


def test_a_case_that_is_no_longer_scored_may_be_broken(against):
    decision = against(attempts("P " * 10), attempts("P " + "O " * 9))
    assert (decision.exit_code, decision.breaches[0].gate) == (2, "noSkips")


def test_one_targets_fall_does_not_clear_another(against):
    def two(a, b):
        return attempts(a, target="a") + attempts(b, target="b")

    base, worse = two("P " * 20, "F " * 20), "F " * 6 + "P " * 14
    assert len({against(base, two(worse, b * 20), baseline_rule="worse").exit_code for b in ("P ", "F ")}) == 1


def test_one_flaky_attempt_does_not_earn_an_approval(against):
    steady = "FFFF " * 3 + "PPPP " * 196
    for last in ("PPPP", "PPPF"):
        assert (
            against(attempts("PPPP " * 200), attempts(steady + last), baseline_rule="margin", margin=0.04).exit_code
            == 1
        )


def test_an_old_failure_does_not_excuse_an_edited_case(against):
    edited = {0: Case(name="case-0", question="Something else?", expected_intent="QUERY")}
    assert against(attempts("F"), attempts("F"), cases=edited).breaches[0].message.startswith("1 case edited")


def test_new_notes_and_tags_do_not_make_a_new_case(against):
    filed = {0: Case(name="case-0", question="case-0?", expected_intent="QUERY", notes="Known.", tags=("dates",))}
    assert against(attempts("F"), attempts("F"), cases=filed).exit_code == 0


def test_neither_gap_suites_nor_flaky_cases_fail_it(against):
    assert against(attempts("P"), attempts("F"), suites=[Suite(name="s", kind="quality-gap")]).exit_code == 0
    assert against(attempts("P"), attempts("Fppf"), confirm=3).exit_code == 0


@pytest.mark.parametrize(
    ("rule", "candidate", "exit_code"),
    [
        ("worse", "F " * 5 + "P " * 195, 0),
        ("worse", "F " * 6 + "P " * 194, 1),
        ("margin", "F " * 3 + "P " * 197, 0),
        ("margin", "F " * 5 + "P " * 195, 1),
        ("margin", "P " * 20, 1),
        ("margin", "D " * 20 + "P " * 180, 2),
    ],
    ids=range(6),
)
def test_the_statistical_rules(against, rule, candidate, exit_code):
    decision = against(attempts("P " * 200), attempts(candidate), baseline_rule=rule, gates=Gates(max_degraded=0.5))
    assert decision.exit_code == exit_code


def test_a_statistical_rule_does_not_pass_what_it_could_not_pair(against):
    assert against(attempts("P", suite="other"), attempts("F"), baseline_rule="worse").exit_code == 2


def test_targets_pair_by_name_and_a_new_one_has_only_new_cases(against):
    base = attempts("F", target="a") + attempts("P", target="b")
    decision = against(base, [each for target in "abc" for each in attempts("F", target=target)])
    assert [(breach.target, breach.message) for breach in decision.breaches] == [
        ("b", "1 case broken: s/case-0"),
        ("c", "1 case new and failing: s/case-0"),
    ]


def test_a_baseline_that_has_gone_cannot_be_trusted(db):
    run = store_run(db, attempts("P"), baseline="gone")
    assert decide(db, run, summarize(db, run)).exit_code == 2


def test_a_label_is_its_newest_completed_run(db):
    first, second = (store_run(db, attempts("P"), labels=["nightly"]) for _ in range(2))
    cut_short = store_run(db, attempts("P"), labels=["nightly"], status="interrupted")
    assert check(db, "nightly:t", ["t"]) == f"{second.id}:t"
    assert check(db, "nightly", ["t"], before=second) == first.id
    assert check(db, "latest", ["t"]) == check(db, cut_short.id, ["t"]) == cut_short.id


@pytest.mark.parametrize("ref", ["nightly", "latest", "nowhere/report.json"])
def test_a_baseline_that_does_not_exist_yet_can_be_told_from_a_wrong_one(db, ref):
    with pytest.raises(NoBaseline):
        check(db, ref, ["t"])


@pytest.mark.parametrize(("ref", "message"), [("latest", "choose among a, b"), ("latest:c", 'no target "c"')])
def test_a_baseline_must_have_a_target_to_pair_with(db, ref, message):
    store_run(db, attempts("P", target="a") + attempts("P", target="b"))
    with pytest.raises(EvalError, match=message):
        check(db, ref, ["t"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_report_is_read_as_any_shell_saves_it(db, tmp_path, encoding):
    path = tmp_path / "a:b.json"
    path.write_text(rendered(db, store_run(db, attempts("P", target="m:8b")), "json"), encoding, newline="\r\n")
    assert check(db, f"{path}:m:8b", ["t"]) == f"{path}:m:8b"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ("[]", "top level"),
        ('{"schemaVersion": 2}', "schemaVersion"),
    ],
    ids=range(4),
)
def test_a_file_that_is_no_report_is_refused(db, tmp_path, content, message):
    (tmp_path / "report.json").write_text(content)
    with pytest.raises(EvalError, match=message):
        check(db, str(tmp_path / "report.json"), ["t"])
