import json

import pytest
import yaml

from runner.compare import sides
from runner.core.errors import EvalError
from runner.core.suite import Case
from runner.screening.ranking import screen
from runner.screening.reading import read_tracker
from runner.screening.rewriting import write_weights
from runner.screening.rounds import evaluate_screening
from tests.support.stored import outcome, store_run
from tests.support.trackers import TEXT, read, store_field


def against(file, db, *runs):
    return evaluate_screening(
        file.tracker, screen(file.tracker, {}), [s for run in runs for s in sides.of_run(db, run)]
    )


def stored(db, verdicts, **options):
    """By target, a letter for each case."""
    names = {"P": "PASS", "F": "FAIL", "D": "DEGRADED"}
    results = [outcome(n, names[v], target=target) for target, each in verdicts.items() for n, v in enumerate(each)]
    return store_run(db, results, **options)


def accuracies(found):
    return {name: each.accuracy for name, each in found.evidence.models.items()}


def test_each_capability_is_correlated_and_the_telling_one_gains_weight(tmp_path, db):
    found = against(read(tmp_path), db, store_field(db))
    assert found.capability_correlations["sql"].spearman == 1
    assert found.capability_correlations["cost"].spearman < 0  # here the dear models are the accurate ones
    assert found.revised_weights == pytest.approx({"sql": 0.3 + 0.5 * 8 / 18, "reasoning": 0.5 * 10 / 18, "cost": 0.2})


def test_models_are_compared_on_the_same_cases_and_an_outage_is_no_failure(tmp_path, db):
    run = stored(db, {"m1": "PPFF", "m2": "PFPD", "m3": "DDDP", "m4": "DDDD", "other": "PPPP"}, status="interrupted")
    found = against(read(tmp_path), db, run)
    assert accuracies(found) == pytest.approx({"m1": 2 / 3, "m2": 2 / 3})
    assert found.evidence.left_out.keys() == {"m3", "m4", "other"}
    assert f"Run {run.id} is not complete." in found.notes


def test_runs_are_pooled_on_the_cases_that_were_not_edited(tmp_path, db):
    first = stored(db, {"m1": "PPP", "m2": "FFF", "m3": "FPP"})
    edited = {2: Case(name="case-2", question="Another?", expected_intent="QUERY")}
    second = stored(db, {"m2": "PFP", "m3": "DDD"}, cases=edited)
    found = against(read(tmp_path), db, first, second)
    assert (accuracies(found), found.evidence.cases) == ({"m1": 1, "m2": 0.5, "m3": 0.5}, 2)


def test_a_model_may_name_its_target(tmp_path, db):
    run = stored(db, {"prod": "PF"})
    with pytest.raises(EvalError, match=r"no target of the run \(prod\)"):
        against(read(tmp_path), db, run)
    assert accuracies(against(read(tmp_path, TEXT.replace("m1,", "m1, target: prod,")), db, run)) == {"m1": 0.5}


def adopt(file, db, run):
    write_weights(file, against(file, db, run))
    return read_tracker(file.path)


@pytest.mark.parametrize(
    "save", [str, str.rstrip, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: f"---\n{text}...\n"]
)
def test_writing_changes_only_the_weights(tmp_path, db, save):
    file = adopt(read(tmp_path, save(TEXT)), db, store_field(db))
    meant = save(TEXT.replace("0.30", "0.5222").replace("0.50", "0.2778")).removesuffix("...\n")
    assert file.path.read_bytes().startswith(meant.encode())
    assert str(screen(file.tracker, {}).basis) == "a fit on 8 models"


def test_the_same_results_do_not_move_the_weights_twice(tmp_path, db):
    run = store_field(db)
    once = adopt(read(tmp_path), db, run)
    assert adopt(once, db, run).text == once.text
    assert "flatters" in against(once, db, run).notes[-1]


def test_comments_in_and_below_the_record_of_a_fit_are_kept(tmp_path, db):
    once = adopt(read(tmp_path), db, store_field(db))
    commented = read(tmp_path, once.text.replace("models: 8", "models: 8  # within") + "# below\nnormalization: rank\n")
    twice = adopt(commented, db, run := store_field(db))
    assert all(comment in twice.text for comment in ("# within", "# below", "# a guess"))
    assert twice.tracker.fit.runs == (run.id,)


def test_a_weight_changed_by_hand_is_a_new_prior(tmp_path, db):
    file = read(tmp_path, adopt(read(tmp_path), db, store_field(db)).text.replace("weight: 0.5222", "weight: 0.6"))
    assert (screen(file.tracker, {}).basis.kind, file.tracker.prior) == ("prior", file.tracker.weights)


def test_percentages_stay_percentages_and_json_stays_json(tmp_path, db):
    text = json.dumps(yaml.safe_load(TEXT.replace("weight: 0.", "weight: ")))
    file = adopt(adopt(read(tmp_path, text), db, store_field(db)), db, store_field(db))
    assert [each["weight"] for each in json.loads(file.text)["capabilities"].values()] == [52.22, 27.78, 20]


def test_a_file_that_cannot_be_rewritten_is_left_alone(tmp_path, db):
    text = TEXT.replace("weight: 0.30", "weight: &w 0.4").replace("weight: 0.50", "weight: *w")
    with pytest.raises(EvalError, match="unchanged"):
        adopt(read(tmp_path, text), db, store_field(db))
    assert (tmp_path / "tracker.yaml").read_text() == text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["results", "tracker.yaml"]
