import csv
import io
import json
import random
from datetime import date

import openpyxl
import pytest

from runner.core.errors import InvalidFiles

HEADINGS = ["id", "Prompt", "Gold answer", "Customer", "difficulty"]
ROWS = [[1, "Où vend-on?", "Orléans", "00742", "easy"], [2, "Who, then?", "Ann", "acme", "hard"]]
COLUMNS = "{name: id, question: prompt, expectedAnswerContains: Gold answer, vars.tenant: Customer, notes: Customer}"
OBJECTS = [dict(zip(HEADINGS, row, strict=True)) for row in ROWS]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def as_workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.fixture
def load_file(load, write):
    def load_file(name, content, settings=""):
        write(name, content if isinstance(content, bytes) else content.encode())
        return load(f"name: s\ncases: {{file: {name}, {settings}}}")

    return load_file


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("c.csv", as_csv([HEADINGS, *ROWS]), ""),
        ("c.csv", as_csv([HEADINGS, *ROWS]).encode("cp1252"), "encoding: cp1252"),
        ("c.csv", as_csv([HEADINGS, *ROWS]).encode("utf-8-sig"), "encoding: UTF8"),
        ("c.jsonl", "\n".join(map(json.dumps, OBJECTS)), ""),
        ("c.json", json.dumps(OBJECTS), ""),
        ("c.json", json.dumps(OBJECTS, indent=4, ensure_ascii=False).encode("utf-16"), "encoding: utf-16"),
        ("c.xlsx", as_workbook(Cases=[["Our questions"], [], HEADINGS, *ROWS]), ""),
        ("c.xlsx", as_workbook(Notes=[["Read me"]], Cases=[HEADINGS, *ROWS]), "sheet: cases"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_every_format_gives_the_same_cases(load_file, name, content, settings):
    loaded = load_file(name, content, f"columns: {COLUMNS}, {settings}")
    assert [(c.name, c.question, c.expected_answer_contains, c.vars, c.notes) for c in loaded.cases] == [
        ("1", "Où vend-on?", ("Orléans",), {"tenant": "00742"}, "00742"),
        ("2", "Who, then?", ("Ann",), {"tenant": "acme"}, "acme"),
    ]
    assert not loaded.warnings


@pytest.mark.parametrize(
    ("name", "content", "settings", "said"),
    [
        ("c.csv", as_csv([HEADINGS, *ROWS]), "columns: {question: Promt}", 'did you mean "Prompt"'),
        ("c.json", json.dumps(OBJECTS), "columns: {question: text}", "the keys are id, Prompt"),
        ("c.csv", as_csv([HEADINGS, *ROWS]), "columns: {Prompt: question}", "maps a field of a case to a heading"),
        ("c.csv", as_csv([HEADINGS, *ROWS]), "", "columns: {question: HEADING}"),
        ("c.csv", "question\nOù".encode("cp1252"), "", "encoding: cp1252"),
        ("c.json", '[{"question": "Où"}]'.encode("cp1252"), "", "encoding: cp1252"),
        ("c.csv", "question\nq", "encoding: ANSI-ish", "not a text encoding"),
        ("c.csv", "question\nq", "sheet: One", "only for an .xlsx"),
        ("c.csv", 'question,referenceSql,maxSteps\nq,"[SELECT a, b]",1', "", "a JSON array of them"),
        ("c.json", "[]", "", "holds no case"),
        ("c.txt", "question\nq", "", "ends in one of"),
        ("c.xlsx", "question\nq", "", "as a workbook"),
        ("c.xlsx", as_workbook(A=[["question"]], B=[["question"]]), "", "has the sheets A, B; choose one"),
        ("c.xlsx", as_workbook(Cases=[["question"]]), "sheet: Case", 'did you mean "Cases"'),
        ("c.xlsx", as_workbook(A=[["question", "maxSteps"], ["q", "#REF!"]]), "", "B2 holds the error #REF!"),
        ("c.xlsx", as_workbook(A=[["question", "maxSteps"], ["q", "=1+1"]]), "", "B2 holds a formula with no result"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_mistake_is_one_error_that_names_its_remedy(load_file, name, content, settings, said):
    assert said in load_file(name, content, settings).message


@pytest.mark.parametrize("name", ["c.csv", "c.json"])
def test_a_misspelt_field_beside_mapped_headings_is_a_warning(load_file, name):
    row = dict.fromkeys(["question_id", "question", "question_toks", "query", "sql", "db_id", "Forbiden Tables"], "x")
    content = as_csv([row, row.values()]) if name == "c.csv" else json.dumps([row])
    [warning] = load_file(name, content, "columns: {expectedAnswerContains: query}").warnings
    assert (warning.code, warning.file, warning.line) == ("IGNORED_FIELD", name, 1)
    assert '"Forbiden Tables" is ignored; if it holds "forbiddenTables"' in warning.message


def test_a_column_of_y_and_n_skips_only_the_first(load_file):
    assert [case.skip for case in load_file("c.csv", "question,maxSteps,skip\na,1,Y\nb,1,N").cases] == ["Y", None]


def test_the_newer_fields_have_columns(load_file):
    rows = [
        ["Question", "maxSteps", "vars", "Vars.Region", "Targets", "Skip", "Extra Columns"],
        ["a", 1, "{tier: 2}", "1.10", "agent", "flaky", "Fail"],
        ["b", 1, "", "", "", "FALSE", ""],
    ]
    assert [(c.vars, c.targets, c.skip, c.extra_columns) for c in load_file("c.csv", as_csv(rows)).cases] == [
        ({"tier": 2, "Region": "1.10"}, ("agent",), "flaky", "fail"),
        ({}, (), None, "ignore"),
    ]


def test_a_mapped_heading_loses_its_own_meaning_unless_it_is_the_question(load_file):
    content = "question,reference_query,maxSteps\nq,text,1"
    [case] = load_file("c.csv", content, "columns: {name: question, notes: reference_query}").cases
    assert (case.name, case.question, case.notes, case.reference_query) == ("q", "q", "text", None)


@pytest.mark.parametrize("seed", range(5))
def test_each_item_of_an_array_has_its_line(load_file, seed):
    gaps = random.Random(seed)
    items = [" \n" * gaps.randrange(3) + json.dumps({"name": f"],{n}", "question": "q"}) for n in range(9)]
    text = f"\n[{','.join(items)}\n]\n"
    lines = [text[: text.index(f"],{n}")].count("\n") + 1 for n in range(9)]
    assert load_file("c.json", text).found == [("NO_EXPECTATION", line) for line in lines]


@pytest.mark.parametrize("ending", [",\n]", "\n{}]", "\n", "]\n[]"])
def test_a_broken_array_is_refused(load_file, ending):
    content = '[{"name": "a", "question": "q", "maxSteps": 1}' + ending
    assert load_file("c.json", content).found == [("MALFORMED_JSON", 2)]


def test_an_error_on_many_lines_is_printed_once(load_file):
    problems = load_file("c.csv", "question\n" + "".join(f"q{n}\n" for n in range(212))).problems
    [printed] = str(InvalidFiles(problems)).splitlines()
    assert len(problems) == 212
    assert printed.startswith("c.csv:2: NO_EXPECTATION")
    assert printed.endswith("(212 times; also on lines 3, 4, 5, 6, 7, ...)")


def test_expected_rows_keep_the_types_of_a_sheet(load_case, write):
    rows = [["store", "sales", "share", "opened", "open"], ["00742", 1204, 1.234, date(2025, 2, 1), True], ["1,5"]]
    write("rows.xlsx", as_workbook(Notes=[["Read me"]], Stores=rows))
    [case] = load_case("expectedRows: {file: rows.xlsx, sheet: Stores}").cases
    first, _ = case.expected_rows
    assert first == {
        "store": "00742",
        "sales": 1204,
        "share": 1.234,
        "opened": "2025-02-01",
        "open": True,
    }


def test_expected_rows_in_another_encoding(load_case, write):
    write("rows.csv", "city\nOrléans".encode("cp1252"))
    assert "encoding: cp1252" in load_case("expectedRows: rows.csv").message
    [case] = load_case("expectedRows: {file: rows.csv, encoding: cp1252}").cases
    assert case.expected_rows == ({"city": "Orléans"},)


def test_a_workbook_past_a_limit_is_refused(load_file, monkeypatch):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1000000"] = "question", "x"
    book.save(saved)
    assert "cell XFD1000000 makes the sheet span more than" in load_file("c.xlsx", saved.getvalue()).message
    monkeypatch.setattr("runner.loading.workbook.LARGEST_WORKBOOK", 100)
    assert "when unzipped" in load_file("c.xlsx", as_workbook(A=[["question"]])).message


QUERIES = ["SELECT a, b FROM t", 'SELECT "c" FROM t']


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", as_csv([["question", "sql"], ["q", json.dumps(QUERIES)]])),
        ("c.xlsx", as_workbook(A=[["question", "sql"], ["q", json.dumps(QUERIES, indent=2)]])),
        ("c.jsonl", json.dumps({"question": "q", "sql": QUERIES})),
        ("c.json", json.dumps([{"question": "q", "sql": json.dumps(QUERIES)}])),
    ],
    ids=["csv", "xlsx", "jsonl", "json"],
)
def test_several_references_in_a_file(load, write, name, content):
    write(name, content if isinstance(content, bytes) else content.encode())
    config = "targets: {a: {type: demo}}\nwarehouses: {w: {url: demo}}"
    [case] = load(f"name: s\ncases: {{file: {name}, columns: {{referenceSql: sql}}}}", config).cases
    assert case.references == tuple(QUERIES)


def test_the_everyday_checks_in_a_table(load_file, write):
    write("own.py", "def at_most(case, reply, limit, unit): pass")
    cells = {
        "Question": "q",
        "Expected rows": "[{n: 1}]",
        "Rows in answer": "TRUE",
        "Expected answer matches": "[A-Z]\\d{1,3}\n[0-9]",
        "Forbidden answer contains": "sorry, no\nas an AI",
        "Expected tables": "orders; stores",
        "Forbidden columns": "ssn, customers.email",
        "Forbidden tools": "{tool: sql, inputContains: [drop]}",
        "Check": "{function: 'own:at_most', with: {limit: 3, unit: kg}}",
    }
    [case] = load_file("c.csv", as_csv([cells, cells.values()])).cases
    assert case.rows_in_answer
    assert case.expected_answer_matches == ("[A-Z]\\d{1,3}", "[0-9]")
    assert case.forbidden_answer_contains == ("sorry, no", "as an AI")
    assert (case.expected_tables, case.forbidden_columns) == (("orders", "stores"), ("ssn", "customers.email"))
    assert case.forbidden_tools[0].input_contains == ("drop",)
    assert case.check[0].arguments == {"limit": 3, "unit": "kg"}
