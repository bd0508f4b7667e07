import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.screening.ranking import screen
from tests.support.trackers import composites, tracker

GATES = {
    "minContextWindow": 200_000,
    "structuredOutput": True,
    "toolCalling": True,
    "apiAvailable": True,
    "maxRetentionDays": 0,
}
SOUND = {
    "contextWindow": 200_000,
    "structuredOutput": True,
    "toolCalling": True,
    "apiAvailable": True,
    "retentionDays": 0,
}
THREE = {"a": {"x": 1}, "b": {"x": 10}, "c": {"x": 100}}


@pytest.mark.parametrize(
    ("settings", "method", "expected"),
    [
        ({}, "min-max", [0, 1 / 11, 1]),
        ({"higherIsBetter": False}, "min-max", [1, 10 / 11, 0]),
        ({"scale": "log", "higherIsBetter": False}, "min-max", [1, 0.5, 0]),
        ({}, "rank", [0, 0.5, 1]),
        ({"bounds": [5, 55]}, "bounds", [0, 0.1, 1]),
        ({"bounds": [5, 55]}, "rank", [0, 0.1, 1]),
        ({"bounds": [0.1, 1000], "scale": "log"}, "bounds", [0.25, 0.5, 0.75]),
    ],
)
def test_normalization(settings, method, expected):
    found = composites({"x": {"weight": 1, **settings}}, THREE, normalization=method)
    assert [found[name] for name in "abc"] == pytest.approx(expected)


def test_equal_scores_share_a_place():
    models = {"a": {"x": 1}, "b": {"x": 1}, "c": {"x": 2}}
    assert composites({"x": 1}, models, normalization="rank") == {"a": 0.25, "b": 0.25, "c": 1}
    assert composites({"x": 1}, {"a": {"x": 3}, "b": {"x": 3}}) == {"a": 0.5, "b": 0.5}


def test_weights_are_shares_and_contributions_add_up():
    models = {"a": {"x": 0, "y": 10}, "b": {"x": 10, "y": 0}, "c": {"x": 5, "y": 10}}
    best = screen(tracker({"x": 75, "y": 25}, models), {}).models
    assert [(model.name, model.composite) for model in best] == [("b", 0.75), ("c", 0.625), ("a", 0.25)]
    assert best[1].contributions == {"x": 0.375, "y": 0.25}


@pytest.mark.parametrize("stated", [True, False])
@pytest.mark.parametrize(
    ("gate", "fact", "bad"), list(zip(GATES, SOUND, [199_999, False, False, False, 1], strict=True))
)
def test_no_composite_overrides_a_gate_or_is_scaled_by_a_model_that_failed_one(gate, fact, bad, stated):
    star = {"x": 1000}, SOUND | {fact: bad if stated else None}
    found = screen(tracker({"x": 1}, {"star": star, "a": ({"x": 2}, SOUND), "b": ({"x": 1}, SOUND)}, gates=GATES), {})
    assert found.shortlist == ("a", "b")
    assert [model.composite for model in found.models] == [1, 0, None]
    assert (found.models[2].eligible, found.models[2].failed_gates) == (False, (gate,))
    assert ("not stated" in found.models[2].reasons[0]) is not stated


def test_a_missing_score_is_shown_with_what_it_could_change():
    models = {"a": {"x": 10, "y": 1}, "b": {"x": 9}, "c": {"x": 0, "y": 2}, "none": {}}
    found = screen(tracker({"x": 0.6, "y": 0.4}, models, shortlist=1), {})
    b, none = found.models[1], found.models[3]
    assert (b.missing, b.weight_covered, b.composite, b.composite_at_most) == (("y",), 0.6, 0.54, 0.94)
    assert found.notes == ("b might make the shortlist if it had a score for y.",)
    assert (none.eligible, none.composite) == (True, None)
    assert composites({"x": 0.6, "y": 0.4}, models, missingScores="exclude")["b"] is None


def test_a_capability_without_any_score_is_set_aside():
    found = screen(tracker({"x": 0.8, "y": 0.2}, THREE, missingScores="exclude"), {})
    assert found.unscored == ("y",)
    assert (found.models[0].composite, found.models[0].weight_covered) == (1, 0.8)


@given(
    st.lists(st.tuples(st.integers(1, 9), st.integers(1, 9)), min_size=2, max_size=6),
    st.sampled_from(["min-max", "rank", "bounds"]),
    st.booleans(),
)
def test_leaving_a_score_out_never_raises_a_composite(scores, method, higher):
    settings = {"weight": 1, "higherIsBetter": higher, "bounds": [1, 9] if method == "bounds" else None}
    capabilities, models = (
        {"x": settings, "y": settings},
        {f"m{n}": {"x": x, "y": y} for n, (x, y) in enumerate(scores)},
    )
    whole = composites(capabilities, models, normalization=method)
    hidden = composites(capabilities, models | {"m0": {"x": scores[0][0]}}, normalization=method)
    assert 0 <= hidden["m0"] <= whole["m0"] <= 1


def test_stability_tells_a_safe_shortlist_from_a_toss_up():
    models = {"a": {"x": 1, "y": 0}, "b": {"x": 0, "y": 1}, "c": {"x": 0, "y": 0}}
    assert screen(tracker({"x": 1, "y": 1}, models, shortlist=2), {}).stability == 1
    close = screen(tracker({"x": 1, "y": 1}, models, shortlist=1), {})
    assert [model.shortlist_share for model in close.models] == pytest.approx([0.5, 0.5, 0], abs=0.04)
    assert close.notes[0].startswith("b ties with a")
    # The log of the ratio of two factors is triangular on [-2, 2], and passes 1 in an eighth of the draws.
    assert screen(tracker({"x": 2, "y": 1}, models, shortlist=1), {}).stability == pytest.approx(7 / 8, abs=0.03)
