import csv
import io
import json
import random
from collections import Counter

import pytest

from runner.calibration.agreement import calibrate, kappa, labelled
from runner.calibration.verdict_files import LabelRow, read_labels, read_pairs
from runner.core.errors import EvalError, InvalidFiles
from runner.core.outcome import Result, Trace
from runner.core.rubric import Judgement
from runner.store import labels
from runner.store.labels import Label
from tests.support.stored import outcome, store_run

JSON = ("--format", "json")


def judged(case_id, *verdicts, status=None, **fields):
    """A verdict for each of the rubrics r0, r1 and so on."""
    votes = [Judgement(rubric=f"r{n}", judge="j", passed=v, rationale=f"why {n}") for n, v in enumerate(verdicts)]
    return Result(outcome(case_id, status or ("PASS" if all(verdicts) else "FAIL"), **fields), Trace(judgements=votes))


def sheet(tmp_path, text):
    (path := tmp_path / "labels.csv").write_text(text)
    return path


@pytest.mark.parametrize(
    ("column", "published", "confusion"),
    [("gpt4o_judge", "0.8704", [95, 1, 12, 92]), ("execution_match", "0.6200", [79, 17, 21, 83])],
)
def test_the_published_kappas_of_flex_are_reproduced(cli, shared, column, published, confusion):
    command = ("calibrate", shared / "data/judge-labels/flex.csv", "--human", "experts", "--judge", column)
    assert f"Cohen's kappa: {published}" in cli(*command).stdout
    found = json.loads(cli(*command, *JSON).stdout)
    assert list(found["confusion"].values()) == confusion
    assert len(found["disagreements"]) == confusion[1] + confusion[2]


def test_the_rates_are_shares_of_what_people_passed_and_failed(tmp_path):
    text = "human,judge\n" + "pass,pass\n" * 20 + "pass,fail\n" * 5 + "fail,pass\n" * 10 + "fail,fail\n" * 15
    found = calibrate(read_pairs(sheet(tmp_path, text + "pass,DEGRADED\n,fail\n"), "human", "judge"))
    assert (found.false_pass_rate.share, found.false_fail_rate.share, found.left_out) == (0.4, 0.2, 2)
    assert found.false_pass_rate.interval == pytest.approx((0.2340, 0.5926), abs=1e-4)
    assert found.kappa == pytest.approx(0.4)


@pytest.mark.parametrize("seed", range(10))
def test_weighted_kappa_is_the_concordance_of_the_two_scores(seed):
    draw = random.Random(seed)
    pairs = [(a, a if draw.random() < 0.6 else draw.randrange(4)) for a in draw.choices(range(4), k=50)]
    mean_a, mean_b = (sum(side) / 50 for side in zip(*pairs, strict=True))
    covariance = sum((a - mean_a) * (b - mean_b) for a, b in pairs) / 50
    spread = sum((a - mean_a) ** 2 + (b - mean_b) ** 2 for a, b in pairs) / 50 + (mean_a - mean_b) ** 2
    assert kappa(Counter(pairs)) == pytest.approx(2 * covariance / spread)


def test_kappa_is_unknown_where_every_verdict_is_the_same(cli, tmp_path):
    done = cli("calibrate", sheet(tmp_path, "human,judge\n1,1\n1,1\n"))
    assert "every verdict is the same" in done.stdout and "few human verdicts" in done.stdout


def test_scores_need_a_pass_score(tmp_path):
    path = sheet(tmp_path, "human,judge\n3,3\n2,3\n1,0\n")
    with pytest.raises(InvalidFiles, match=r"labels.csv:2: .*--pass-score"):
        list(read_pairs(path, "human", "judge"))
    assert [calibrate(read_pairs(path, "human", "judge", least)).false_passes for least in (2, 3)] == [0, 1]


def test_labels_are_recorded_replaced_listed_and_calibrated_against(cli, db):
    store_run(db, [judged(0, True), judged(1, True), judged(2, False), judged(3, None, status="DEGRADED")])
    assert "no human verdicts" in cli("calibrate").stderr
    for words in ("case-0 fail", "case-0 PASS", "s/case-1 no --note Q2", "case-3 pass", "case-2 1", "case-2 --remove"):
        assert cli("label", "latest", *words.split()).returncode == 0
    listed = json.loads(cli("label", "latest", *JSON).stdout)["labels"]
    assert [(each["caseName"], each["verdict"]) for each in listed] == [
        ("case-0", "PASS"),
        ("case-1", "FAIL"),
        ("case-3", "PASS"),
    ]
    found = json.loads(cli("calibrate", *JSON).stdout)
    assert (found["n"], found["leftOut"], found["falsePassRate"]) == (2, 1, 1)
    assert found["disagreements"] == [
        {"name": "s/case-1 on t", "human": "FAIL", "judge": "PASS", "note": "Q2", "rationale": "why 0"}
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("case-O pass", 'did you mean "case-0"'),
        ("case-0 pass", "name one of t, u"),
        ("case-0 pass -t t", "name the repeat"),
        ("case-0 good -t u", "no verdict"),
        ("case-0", "give CASE with pass or fail"),
    ],
)
def test_a_label_must_name_one_result_and_a_verdict(cli, db, words, message):
    store_run(db, [outcome(), outcome(repeat=2), outcome(target="u")])
    done = cli("label", "latest", *words.split())
    assert done.returncode == 2 and message in done.stderr


def test_an_export_with_a_verdict_column_is_a_sheet_of_labels(cli, db, tmp_path):
    run = store_run(db, [outcome(0), outcome(0, repeat=2), outcome(1)])
    rows = csv.reader(io.StringIO(cli("export", "latest", "--format", "csv").stdout))
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([*row, word] for row, word in zip(rows, ["Verdict", "", "Fail", "ok"], strict=True))
    assert "Recorded 2 verdicts" in cli("label", "latest", "--csv", "labels.csv").stdout
    assert [(o.case, o.repeat, label.verdict) for o, label in labels.of(db, run)] == [
        ("case-0", 2, "FAIL"),
        ("case-1", 1, "PASS"),
    ]


def test_a_sheet_with_mistakes_names_their_lines_and_records_nothing(cli, db, tmp_path):
    run = store_run(db, [outcome(0), outcome(1)])
    done = cli("label", "latest", "--csv", sheet(tmp_path, "case,verdict\ncase-0,pass\ncase-9,pass\ncase-0,fail\n"))
    assert (done.returncode, list(labels.of(db, run))) == (2, [])
    assert "labels.csv:3: " in done.stderr and "labels.csv:4: " in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "case,repeat,verdict,note\n007,2,fail,Off by one\n",
        "\ufeffLabels for June;;;\r\n;;;\r\nCase; Repeat ;VERDICT;Notes\r\n007;2,0;FALSE;Off by one\r\n;;;\r\n",
        "note\tverdict\tCase name\trepeat\nOff by one\t0\t007\t2\n\t\tnot-yet\t1\n",
    ],
)
def test_a_sheet_is_read_however_it_was_saved(tmp_path, text):
    [row] = read_labels(sheet(tmp_path, text))
    assert row == LabelRow(row.line, "007", None, 2, False, "Off by one")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,verdict\na,pass\n", ':1: .*no column is headed "case"'),
        ("case,verdict\n,pass\n", ":2: .*no case"),
        ("case,verdict\na,pass\nb,maybe\n", ':3: .*"maybe" is no verdict'),
        ("case,verdict,repeat\na,pass,first\n", ":2: .*not the number of a repeat"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InvalidFiles, match=message):
        list(read_labels(sheet(tmp_path, text)))


def test_a_label_is_held_against_the_judges_verdict_and_not_the_status(db):
    results = [judged(0, True, True, status="FAIL"), judged(1, True, False)]
    run = store_run(db, results)
    for each in results:
        labels.put(db, run, each.outcome, Label("PASS"))
    assert [pair.judge.passed for pair in labelled(db, run)] == [True, False]
    assert [pair.judge.passed for pair in labelled(db, run, rubric="r0")] == [True, True]
    with pytest.raises(EvalError, match='no rubric "r2", only r0, r1'):
        list(labelled(db, run, rubric="r2"))


def test_a_rescore_is_calibrated_by_the_labels_of_its_source(db):
    first = store_run(db, [judged(0, True), judged(1, True)])
    for case_id in (0, 1):
        labels.put(db, first, outcome(case_id), Label("FAIL"))
    again = store_run(db, [judged(0, False, case="case-1")], mode="rescore", source=first.id)
    assert (calibrate(labelled(db, first)).false_passes, calibrate(labelled(db, again)).true_fails) == (2, 1)
