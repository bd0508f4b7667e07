import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.core.suite import Case
from runner.loading.editing import CasePlace, FieldEdit, edited
from runner.loading.nodes import untyped
from runner.loading.promptset import as_yaml
from runner.loading.suites import read_suites
from runner.loading.yamlfile import read_cell

HEAD = "name: s # é 🙂\nx-q: &q SELECT 1\ncases:\n- {name: first, question: q, referenceSql: *q}\n"
TAIL = "\n\n# the last\n- {name: last, question: q, referenceSql: *q}\n"
# The second case of each file is edited. Every comment starts with "# keep".
YAML_CASES = [
    "- name: c\n  question: q\n  referenceSql: SELECT 1 # keep 1",
    "- referenceSql: | # keep 1\n    SELECT 1\n\n    FROM t\n  name: c\n  question: q",
    "- name: c\n  question: q\n  referenceSql: # keep 1\n    SELECT 1\n    FROM t",
    "- name: c\n  question: q\n  referenceSql:\n  - SELECT 1 # keep 1\n  - >-\n    SELECT 2\n  # keep 2",
    "- name: c\n  question: q\n  referenceSql: [\n    SELECT 1, # keep 1\n    'SELECT 2',\n  ]",
    "- name: c\n  question: q\n  referenceSql: *q # keep 1",
    "- {name: c, question: q, referenceSql: SELECT 1} # keep 1",
    "- name: c\n  question: q\n  expectedRows: # keep 1\n  - a: 1 # keep 2\n    b: '#x'\n  - {a: 2, b: } # keep 3",
    "- name: c\n  expectedRows: [{a: 1}] # keep 1\n  question: q",
    "- name: c\n  question: q\n  expectedRows:\n    - a: 1 # keep 1",
    "- {name: c, question: q, expectedRows: []}",
]
RECORDS = [{"name": name, "question": "🙂", "referenceSql": "SELECT 1"} for name in ("first", "c", "last")]
FILES = [
    *(("s.yaml", HEAD + case + TAIL) for case in YAML_CASES),
    ("s.yaml", json.dumps({"name": "s", "cases": RECORDS}, indent=2, ensure_ascii=False)),
    (
        "s.yaml",
        "name: s\ndefaults: {referenceSql: SELECT 1}\ncases:\n- {name: a, question: q}\n- name: c\n  question: q",
    ),
    ("c.jsonl", "\n\n".join(map(json.dumps, RECORDS))),
    ("c.jsonl", "\n".join(json.dumps(each | {"expectedRows": None}) for each in RECORDS)),
    ("c.json", json.dumps(RECORDS)),
    ("c.json", json.dumps(RECORDS, indent="\t")),
    ("c.csv", 'Title\n\nName,Reference SQL,question\nfirst,"SELECT\n1",q\nc, "SELECT ""a"", 1",q\nlast,SELECT 1,q'),
    ("c.tsv", "name\tquestion\treferenceSql\t#owner\nfirst\tq\tSELECT 1\nc\tq\tSELECT 1\n"),
]

texts = st.text(st.characters(exclude_categories=["Cs"]), max_size=8) | st.sampled_from(["1e5", "No", "null", "a: #b"])
queries = st.lists(texts, max_size=3).map(lambda parts: "\n".join(["SELECT 9", *parts]).strip())
cells = texts | st.none() | st.booleans() | st.integers(-9, 9) | st.floats(allow_nan=False, allow_infinity=False)
rows = st.lists(st.fixed_dictionaries({"a": cells}, optional={"b c": cells}), max_size=3)


def load(folder):
    with read_suites([folder / "s.yaml"], None) as catalog:
        assert catalog.problems == []
        [part] = catalog.parts.values()
        place = CasePlace(Path(part.file), part.source, catalog.place(list(catalog)[1])[1], 1)
        return [Case.model_validate_json(record.body) for record in catalog], place


@pytest.mark.parametrize(("name", "text"), FILES, ids=range(len(FILES)))
@settings(max_examples=8)
@given(answer=queries | rows, newline=st.sampled_from(["\n", "\r\n"]), bom=st.sampled_from(["", "\ufeff"]))
def test_an_edit_loads_as_meant_and_keeps_the_rest(name, text, answer, newline, bom):
    with TemporaryDirectory() as temporary:
        folder, text = Path(temporary), bom + text.replace("\n", newline)
        (folder / "s.yaml").write_text(f"name: s\ncases: {name}\n")
        (folder / name).write_bytes(text.encode())
        (first, case, *others), place = load(folder)
        source = "referenceSql" if case.references else "expectedRows"
        if isinstance(answer, str) and case.references:
            edit = FieldEdit(source, [*case.references, answer], source, case.references)
        else:
            edit = FieldEdit(
                "expectedRows", [{"a": answer}] if isinstance(answer, str) else answer, source, case.expected_rows or ()
            )
        new = edited(text, place, edit)
        (folder / name).write_bytes(new.encode())
        (new_first, new_case, *new_others), _ = load(folder)
    assert (new_first, new_others) == (first, others)
    assert list(new_case.references or new_case.expected_rows) == edit.value
    assert all(f"# keep {n}" in new for n in (1, 2, 3) if f"# keep {n}" in text)
    assert new.startswith(bom)
    assert newline == "\n" or new.count("\n") == new.count("\r\n")


@pytest.mark.parametrize("ending", ["|\n    q", "|+\n    q\n\n"])
def test_a_new_field_leaves_a_last_block_of_text_as_it_was(tmp_path, ending):
    text = (
        "name: s\ndefaults: {expectedRows: []}\ncases:\n- {name: a, question: q}\n- name: c\n  question: q\n  notes: "
    )
    (tmp_path / "s.yaml").write_text(text + ending)
    _, place = load(tmp_path)
    edit = FieldEdit("expectedRows", [{"a": 1}], "expectedRows", ())
    assert edited(text + ending, place, edit) == text.replace("notes", "expectedRows:\n    - {a: 1}\n  notes") + ending


@pytest.mark.parametrize("text", ["1e3", "1.5E3", "-.5", "a\x85b", "a\u2028b\nc"])
def test_text_that_is_written_as_yaml_reads_back_as_itself(text):
    assert untyped(read_cell(as_yaml([text]))) == [text]


def test_a_turn_is_edited_within_its_cell(tmp_path):
    (tmp_path / "s.yaml").write_text("name: s\ncases: c.csv\n")
    text = 'name,turns\nfirst,"[{question: a, maxSteps: 1}]"\nc,"- a\n- question: ""b""\n  referenceSql: SELECT 1"\n'
    (tmp_path / "c.csv").write_text(text)
    edit = FieldEdit("referenceSql", ["SELECT 1", "SELECT 2"], "referenceSql", ["SELECT 1"], turn=1)
    assert edited(text, load(tmp_path)[1], edit) == text.replace(" SELECT 1", "\n    - SELECT 1\n    - SELECT 2")
