from collections import Counter
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.core.run import CaseRecord
from runner.core.suite import Suite
from runner.engine.selection import Filters, Selection, _apportion
from tests.support.project import asked, echo, number, write_config, write_suite
from tests.support.server import Server

SUITES = [Suite(name="dates"), Suite(name="gaps", kind="quality-gap")]
CASES = [
    CaseRecord(0, "dates", "last-week", "Dates", ("smoke",), 0, b""),
    CaseRecord(1, "dates", "last-year [FY]", "Dates", ("slow", "fiscal"), 0, b""),
    CaseRecord(2, "gaps", "last-week", None, ("smoke",), 0, b""),
]


def of_classes(sizes):
    classes = [f"class-{n}" for n, size in enumerate(sizes) for _ in range(size)]
    return Selection([CaseRecord(n, "s", f"case-{n}", name, (), 0, b"") for n, name in enumerate(classes)])


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ({}, [0, 1, 2]),
        ({"tags": ["SMOKE"]}, [0, 2]),
        ({"tags": ["smoke", "fiscal"], "kinds": ["regression"]}, [0, 1]),
        ({"failure_classes": ["dates"]}, [0, 1]),
        ({"cases": ["last-week"]}, [0, 2]),
        ({"cases": ["gaps/*"]}, [2]),
        ({"cases": ["last-year [FY]"]}, [1]),
    ],
)
def test_filters(filters, ids):
    assert [case.id for case in Selection(CASES).where(*Filters(**filters).tests(SUITES))] == ids


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(1, 100), st.integers(0, 5))
def test_a_sample_has_the_size_asked_for_and_reaches_as_many_classes_as_it_can(sizes, size, seed):
    sample = list(of_classes(sizes).sample(size, seed))
    assert len(sample) == min(size, sum(sizes))
    assert len({case.failure_class for case in sample}) == min(size, len(sizes))
    assert sample == list(of_classes(sizes).sample(size, seed))


def test_a_sample_is_in_proportion_and_moves_with_its_seed():
    cases = of_classes([600, 300, 100])
    assert Counter(case.failure_class for case in cases.sample(50, 1)) == {"class-0": 30, "class-1": 15, "class-2": 5}
    assert list(cases.sample(50, 1)) != list(cases.sample(50, 2))


@given(st.integers(1, 7))
def test_shards_hold_every_case_once_and_a_new_case_moves_no_other(count):
    def shards(cases):
        return [[case.id for case in cases.shard(index, count)] for index in range(1, count + 1)]

    before, after = shards(of_classes([200])), shards(of_classes([201]))
    assert sorted(sum(before, [])) == list(range(200))  # noqa: RUF017
    assert [[n for n in shard if n != 200] for shard in after] == before


def test_failed_in_selects_what_an_earlier_run_got_wrong(cli, tmp_path):
    with Server(lambda request: {"answer": "no"} if number(request) in (1, 3) else echo(request)) as agent:
        write_config(tmp_path, {"a": agent})
        write_suite(tmp_path, 5)
        cli("run")
        agent.requests.clear()
        cli("run", "--failed-in", "latest")
    assert asked(agent) == {"case-1": 1, "case-3": 1}


def test_each_slot_of_a_sample_goes_to_the_class_with_the_most_cases_per_slot():
    dice = Random(0)
    for _ in range(50):
        sizes = Counter({name: dice.randint(1, 9) for name in (None, *"abcde")})
        quotas = dict.fromkeys(sizes, 0)
        for slots in range(1, sizes.total() + 1):
            quotas[min(sizes, key=lambda name: (quotas[name] / sizes[name], -sizes[name]))] += 1
            assert _apportion(sizes, slots) == quotas
