import pytest

from runner.core.errors import EvalError
from runner.store import lookup
from runner.store.lookup import ResultName
from tests.support.stored import outcome, store_run


@pytest.fixture
def run(db):
    """Two suites have a case called "total", which ran twice on two targets. "last/month" ran only on one target."""
    results = [
        outcome(case_id, suite=suite, case="total", target=target, repeat=repeat)
        for case_id, suite in enumerate(("sales", "costs"))
        for target in ("a", "b")
        for repeat in (1, 2)
    ]
    return store_run(db, [*results, outcome(2, suite="costs", case="last/month", target="a")])


@pytest.mark.parametrize(
    ("name", "found"),
    [
        (ResultName("costs/total", "b", 2), (1, "b", 2)),
        (ResultName("last/month"), (2, "a", 1)),
        (ResultName("costs/last/month"), (2, "a", 1)),
    ],
)
def test_a_name_finds_its_one_result(db, run, name, found):
    result = lookup.outcome(db, run, name)
    assert (result.case_id, result.target, result.repeat) == found


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (ResultName("total"), "write sales/total or costs/total"),
        (ResultName("sales/total"), "more than one target; name one of a, b"),
        (ResultName("sales/total", "a"), "ran 2 times"),
        (ResultName("sales/total", "c"), 'no target "c"; it has a, b'),
        (ResultName("sales/total", "a", 3), "no finished result for repeat 3"),
        (ResultName("last/month", "b"), 'no finished result for "last/month"'),
        (ResultName("sales/totl"), 'no case "sales/totl".*sales/total'),
    ],
)
def test_a_name_that_fits_no_result_or_several_is_refused(db, run, name, message):
    with pytest.raises(EvalError, match=message):
        lookup.outcome(db, run, name)
