import json

import pytest

from runner.core.suite import Case
from runner.loading.promptset import GENERAL_EXPECTATION
from runner.loading.suites import read_suites

PROMPTS = [
    {"prompt_text": "Revenue: Q1, by région?", "expectation": "Filters to Q1\nSorts by revenue"},
    {"prompt_text": "Revenue (Q1) by re\u0301gion", "expectation": None},
    {"prompt_text": "???", "expectation": "null"},
]
BODY = {"model_id": "m", "name": None, "slug": " core-revenue ", "prompts": PROMPTS}


@pytest.mark.parametrize("document", [BODY, {"prompt_set": BODY}], ids=["request", "reply"])
def test_a_prompt_set_becomes_a_sound_suite(cli, tmp_path, document):
    (tmp_path / "set.json").write_text(json.dumps(document), encoding="utf-8-sig")
    done = cli("convert", "set.json", "--out", "suites/s.yaml")
    assert (done.returncode, "1 prompt had no expectation" in done.stderr) == (0, True)
    with read_suites([tmp_path / "suites"], None) as catalog:
        assert (catalog.problems, catalog.suites[0].name) == ([], "core-revenue")
        cases = [Case.model_validate_json(record.body) for record in catalog]
    assert [(case.name, case.question, *case.expectation) for case in cases] == [
        ("revenue-q1-by-région", "Revenue: Q1, by région?", "Filters to Q1\nSorts by revenue"),
        ("revenue-q1-by-région.2", "Revenue (Q1) by re\u0301gion", GENERAL_EXPECTATION),
        ("prompt", "???", "null"),
    ]


def test_no_file_is_overwritten(cli, tmp_path):
    (tmp_path / "set.json").write_text(json.dumps(BODY))
    assert cli("convert", "set.json", "--out", "set.json").returncode == 2
    assert json.loads((tmp_path / "set.json").read_text()) == BODY


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{\n"name": }', "set.json:2: MALFORMED_JSON"),
        ('{"prompt_sets": []}', "not one prompt set"),
        ('{"prompts": [{"prompt_text": " "}]}', "prompts.0.prompt_text: it is blank"),
    ],
)
def test_other_json_is_refused(cli, tmp_path, text, words):
    (tmp_path / "set.json").write_text(text)
    done = cli("convert", "set.json")
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_logged_conversations_become_cases_that_wait_for_review(cli, tmp_path):
    def said(*texts):
        return {"messages": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]}

    records = [
        said("Sales?", "Which year?", "2025", "```sql\nSELECT 1\n```"),
        said("Sales?", "Up 4%"),
        said("Sales?", "Up 5%"),
        {"question": "Sales?", "vars": {"tenant": "b"}, "rows": [{"n": 1}]},
        {"case": "no-question", "answer": "x"},
    ]
    (tmp_path / "prod.jsonl").write_text("\n".join(map(json.dumps, records)))
    done = cli("convert", "prod.jsonl", "--out", "suites/prod.yaml")
    assert (done.returncode, "Left out 1 recording" in done.stderr) == (0, True)
    with read_suites([tmp_path / "suites"], None) as catalog:
        assert catalog.problems == []
        talk, single, other = cases = [Case.model_validate_json(record.body) for record in catalog]
    assert [case.name for case in cases] == ["sales", "sales.2", "sales.3"]
    assert all(case.skip and case.tags == ("needs-review",) and not case.has_checks for case in cases)
    assert [turn.question for turn in talk.turns] == ["Sales?", "2025"]
    assert talk.turns[1].notes.endswith("Logged SQL: SELECT 1")
    assert (single.notes, other.vars) == ("From prod.jsonl:2.\nLogged answer: Up 4%", {"tenant": "b"})
