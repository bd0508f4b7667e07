import tracemalloc
from datetime import datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from runner.core.suite import Case, Tolerance, ToolCall
from runner.loading.coerce import field_names
from runner.loading.suites import read_suites

CHECK = "expectedAnswerContains: x"
CASES = f"cases: [{{name: a, question: q, {CHECK}}}]"
RULES = "name: units\njudge: strict\nrules: [{name: r, description: d}]"
SHOP = "warehouses: {shop: {url: demo}}"
SAIKU = "saiku: {type: saiku, url: 'http://localhost', username: u, password: p}"


def test_saikus_own_suites_load_unchanged(load, shared):
    loaded = [load(paths=[path]) for path in sorted((shared / "data/saiku").glob("*.eval.yaml"))]
    assert [len(each.cases) for each in loaded] == [4, 5, 6]
    assert loaded[0].suites[0].cube.schema_name == "FoodMart"
    assert loaded[1].cases[0].expected_rows[0] == {"country": "Canada", "storeSales": 57197.83}


def test_text_stays_as_it_was_typed(load):
    loaded = load("name: 2025\ncases: [{name: 1.10, question: true, expectedAnswerContains: [19.50, 1e3, NO]}]")
    [case] = loaded.cases
    assert (loaded.suites[0].name, case.name, case.question) == ("2025", "1.10", "true")
    assert case.expected_answer_contains == ("19.50", "1e3", "NO")


def test_one_value_stands_for_a_list_and_choices_ignore_letter_case(load_case):
    [case] = load_case(
        "expectation: Sorts, then filters",
        "tags: dates",
        "expectedTools: [run_sql, {tool: chart, inputContains: map}]",
        "expectedIntent: view change",
        "columnAliases: {region: Area}",
        "tolerance: {relative: 1e-3}",
        "orderMatters: no",
        "asOf: 2025-03-31",
    ).cases
    assert (case.expectation, case.tags, case.expected_intent) == (("Sorts, then filters",), ("dates",), "VIEW_CHANGE")
    assert case.expected_tools == (ToolCall(tool="run_sql"), ToolCall(tool="chart", input_contains=("map",)))
    assert (case.column_aliases, case.tolerance.relative, case.order_matters) == ({"region": ("Area",)}, 0.001, False)
    assert case.as_of == datetime(2025, 3, 31)


def test_a_list_in_a_row_expands_nothing(load_case):
    [case] = load_case("expectedRows: [{regions: [EMEA, APAC]}]").cases
    assert case.expected_rows == ({"regions": ["EMEA", "APAC"]},)


@pytest.mark.parametrize(
    ("suite", "found"),
    [
        ("", [("MISSING_FIELD", 1), ("MISSING_FIELD", 1)]),
        ("- a", [("TYPE_MISMATCH", 1)]),
        (CASES, [("MISSING_FIELD", 1)]),
        (f"name: ' '\n{CASES}", [("BLANK_FIELD", 1)]),
        ("name: s\ncases: []", [("MISSING_FIELD", 2)]),
        ("name: s\ncases: {a: 1}", [("TYPE_MISMATCH", 2)]),
        ("name: s\ncases:\n- text", [("TYPE_MISMATCH", 3)]),
        (f"name: s\ncube: Sales\n{CASES}", [("TYPE_MISMATCH", 2)]),
        (f"name: s\ncube: {{connectionName: a, catalog: b, schema: c}}\n{CASES}", [("MISSING_FIELD", 2)]),
        (f"name: s\nkind: gap\n{CASES}", [("INVALID_VALUE", 2)]),
        (f"name: s\ndefault: {{}}\n{CASES}", [("UNKNOWN_FIELD", 2)]),
        (f"name: s\ndefaults: [a]\n{CASES}", [("TYPE_MISMATCH", 2)]),
    ],
)
def test_errors_of_a_suite(load, suite, found):
    assert load(suite).found == found


@pytest.mark.parametrize(
    ("field", "code", "words"),
    [
        ("expectedRow: []", "UNKNOWN_FIELD", 'did you mean "expectedRows"?'),
        ("expected_rows: []", "UNKNOWN_FIELD", 'did you mean "expectedRows"?'),
        ("expectedRows: {a: 1}", "TYPE_MISMATCH", "must be a list"),
        ("expectedRows: [1]", "TYPE_MISMATCH", "must be a mapping"),
        ("history: hello", "TYPE_MISMATCH", "must be a list"),
        ("expectation: [Filters: last year]", "TYPE_MISMATCH", "put quotes"),
        ("tolerance: 0.1", "TYPE_MISMATCH", "absolute, relative"),
        ("tolerance: {absolute: some}", "TYPE_MISMATCH", "number"),
        ("tolerance: {absolute: -1}", "INVALID_TOLERANCE", "greater than or equal to 0"),
        ("tolerance: {relative: .nan}", "INVALID_TOLERANCE", "finite"),
        ("tolerance: {relative: .inf}", "INVALID_TOLERANCE", "finite"),
        ("orderMatters: maybe", "TYPE_MISMATCH", "true or false"),
        ("maxSteps: true", "TYPE_MISMATCH", "number"),
        ("maxDuration: soon", "INVALID_VALUE", "90s"),
        ("asOf: 2025", "INVALID_VALUE", "2025-03-31"),
        ("expectedIntent: QUERRY", "INVALID_VALUE", 'did you mean "QUERY"?'),
        ("expectedAnswerContains: ['']", "BLANK_FIELD", "blank"),
        ("referenceQuery: {}", "BLANK_FIELD", "empty"),
        ("rubric: gradd", "UNKNOWN_RUBRIC", 'did you mean "graded"?'),
        ("warehouse: shop", "UNKNOWN_WAREHOUSE", "shop"),
        ("referenceSql: SELECT 1", "MISSING_FIELD", "needs a warehouse"),
        ("check: absent_module:f", "UNKNOWN_CHECK", "absent_module"),
        ("rubric: graded", "NO_EXPECTATION", "has none"),
    ],
)
def test_errors_of_a_case(load_case, field, code, words):
    loaded = load_case(field)
    assert loaded.found == [(code, 5)]
    assert words in loaded.message


@pytest.mark.parametrize(
    "field",
    ["notes: n", "expectedRows:", "expectedAnswerContains: []", "expectedRefusalContains: ' '", "expectation: ''"],
)
def test_a_case_that_could_never_fail(load_case, field):
    assert load_case(field).found == [("NO_EXPECTATION", 3)]


@pytest.mark.parametrize("field", ["expectedRows: []", "maxSteps: 0", "forbiddenTools: run_sql"])
def test_expecting_nothing_is_an_expectation(load_case, field):
    assert load_case(field).cases[0].has_checks


@pytest.mark.parametrize(
    "fields",
    [
        ("referenceSql: SELECT 1", "expectedRows: []"),
        ("expectedRefusalContains: cube", "expectedIntent: QUERY"),
        ("expectedIntent: REFUSED", "expectedRows: [{a: 1}]"),
        ("forbiddenTools: run_sql", "expectedTools: {tool: run_sql, inputContains: x}"),
        ("maxSteps: 1", "expectedTools: [a, b]"),
    ],
)
def test_contradictions(load_case, fields):
    assert load_case(*fields, config=SHOP).found == [("CONFLICTING_FIELDS", 5)]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (("exactColumns: yeer", "expectedRows: [{Year: 2025}]"), 'did you mean "Year"?'),
        (("expectedAnswerContains: [$1,204.50]",), 'write "$1,204.50"'),
    ],
)
def test_doubtful_values_are_warned_of(load_case, fields, words):
    [warning] = load_case(*fields).warnings
    assert (warning.code, warning.line) == ("DOUBTFUL_VALUE", 5)
    assert words in warning.message


def test_every_error_is_listed_at_once(load):
    loaded = load("""
        name: s
        colour: blue
        cases:
          - name: a
            tolerance: {absolute: -1, relative: -1}
          - {name: a, question: q, expectedIntent: QUERY}
          - {name: b, question: q}
    """)
    codes = ["UNKNOWN_FIELD", "MISSING_FIELD", *["INVALID_TOLERANCE"] * 2, "DUPLICATE_NAME", "NO_EXPECTATION"]
    assert loaded.found == list(zip(codes, [2, 4, 5, 5, 6, 7], strict=True))


@pytest.mark.parametrize("defaults_first", [True, False])
def test_what_cases_inherit(load, defaults_first):
    head = "failureClass: dates\ntags: [all]\ndefaults: {tolerance: {relative: 0.1}, referenceSql: SELECT 1, tags: d}\n"
    cases = """cases:
      - {name: a, question: q}
      - {name: b, question: q, tolerance: {absolute: 2}, expectedRows: [], tags: [own, all], failureClass: null}\n"""
    loaded = load("name: s\n" + (head + cases if defaults_first else cases + head), config=SHOP)
    a, b = loaded.cases
    assert (a.failure_class, a.tags, a.tolerance.relative, a.warehouse) == ("dates", ("all", "d"), 0.1, "shop")
    assert (b.failure_class, b.tags, b.tolerance) == (None, ("all", "d", "own"), Tolerance(absolute=2))
    assert b.reference_sql is None
    assert [(record.id, record.turn, record.warehouse) for record in loaded.records] == [(0, 0, "shop"), (1, 0.5, None)]


def test_a_broken_default_is_told_once(load):
    suite = "name: s\ncases: [{name: a, question: q}, {name: b, question: q}]\ndefaults: {expectedIntnt: QUERY}"
    assert load(suite).found == [("UNKNOWN_FIELD", 3)]


def test_cases_may_come_from_anchors(load):
    suite = f"name: s\nx-all: &all [&a {{name: a, question: q, {CHECK}}}, {{<<: *a, name: b}}]\ncases: *all"
    assert [(case.name, case.question) for case in load(suite).cases] == [("a", "q"), ("b", "q")]


def test_a_reference_query_wins_over_rows_as_in_saiku(load_case):
    loaded = load_case("expectedRows: [{a: 1}]", "referenceQuery: {measures: [{name: m}]}")
    assert loaded.cases[0].expected_rows is None
    assert [(warning.code, warning.line) for warning in loaded.warnings] == [("IGNORED_FIELD", 5), ("UNSUPPORTED", 6)]


@pytest.mark.parametrize(
    ("others", "targets", "errors", "warnings"),
    [("", (), 1, 0), (", d: {type: demo}", (), 0, 1), (", d: {type: demo}", ("d", "saiku"), 1, 0)],
)
def test_saiku_needs_a_cube(load_case, others, targets, errors, warnings):
    loaded = load_case(CHECK, config=f"targets: {{{SAIKU}{others}}}", targets=targets)
    assert (loaded.found, len(loaded.warnings)) == ([("MISSING_FIELD", 1)] * errors, warnings)


def test_omni_cannot_be_expected_to_refuse(load_case):
    config = "targets: {o: {type: omni, url: 'http://localhost', apiKey: k, modelId: m}}"
    [warning] = load_case("expectedIntent: REFUSED", config=config).warnings
    assert "Omni reports no refusal" in warning.message


@pytest.mark.parametrize("folder", [".", "rubrics", "suites/deep"])
def test_rubric_files_are_found(load_case, write, folder):
    write(f"{folder}/units.rubric.yaml", RULES)
    loaded = load_case("rubric: [units, graded]", "expectation: e", config="")
    assert (set(loaded.rubrics), loaded.records[0].judges) == ({"units", "graded"}, ("strict", "default"))
    assert [warning.code for warning in loaded.warnings] == ["UNKNOWN_JUDGE"] * 2


def test_a_broken_rubric_is_blamed_and_not_its_users(load_case, write):
    write("units.rubric.yaml", "name: units\npassScore: 7")
    assert [(problem.file, problem.line) for problem in load_case("rubric: units").problems] == [
        ("units.rubric.yaml", 2)
    ]


def test_an_inherited_rubric_leaves_no_expectation_ungraded(load, write):
    write("units.rubric.yaml", RULES)
    cases = f"cases: [{{name: a, question: q, expectation: e}}, {{name: b, question: q, {CHECK}}}]"
    assert [case.rubrics for case in load(f"name: s\nrubric: units\n{cases}").cases] == [
        ("units", "graded"),
        ("units",),
    ]
    assert [case.rubrics for case in load(f"name: s\nrubric: graded\n{cases}").cases] == [("graded",), ()]


def test_what_a_folder_means(load, write, tmp_path):
    for name in ("b.yml", "a/z.yaml", "shop.model.yaml", ".hidden/c.yaml", "notes.txt"):
        write(name, f"name: {name}\n{CASES}")
    write("units.rubric.yaml", RULES)
    (tmp_path / "a/loop").symlink_to(tmp_path)
    loaded = load(paths=[".", "b.yml"])
    assert ([suite.name for suite in loaded.suites], loaded.problems) == (["a/z.yaml", "b.yml"], [])


def test_missing_paths_empty_folders_and_namesakes(load, write, tmp_path):
    (tmp_path / "empty").mkdir()
    write("t.yaml", f"name: s\n{CASES}")
    problems = load(f"name: s\n{CASES}", paths=["absent", "empty", "s.yaml", "t.yaml"]).problems
    expected = [("absent", "UNREADABLE_FILE"), ("empty", "UNREADABLE_FILE"), ("t.yaml", "DUPLICATE_NAME")]
    assert [(problem.file, problem.code) for problem in problems] == expected


def test_cases_are_not_held_in_memory(write):
    def peak(count):
        path = write(
            "s.yaml", "name: s\ncases:\n" + "".join(f"- {{name: c{n}, question: q, {CHECK}}}\n" for n in range(count))
        )
        tracemalloc.start()
        with read_suites([path], None) as catalog:
            assert sum(1 for _ in catalog) == sum(1 for _ in catalog) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(10)  # builds the models
    assert peak(5000) < 2 * peak(500)


VALUES = [
    "",
    "x",
    "-1",
    "1e999",
    "true",
    "''",
    "[]",
    "{}",
    "[x, [y]]",
    "[null]",
    "[{tool: [1]}]",
    "{a: {b: 1}}",
    "x.csv",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.dictionaries(st.sampled_from(sorted(field_names(Case))), st.sampled_from(VALUES), max_size=4), st.booleans())
def test_a_case_is_either_kept_or_reported(load, fields, as_defaults):
    def mapping(values):
        return "{" + ", ".join(f"{key}: {value}" for key, value in values.items()) + "}"

    defaults, own = (fields, {}) if as_defaults else ({}, fields)
    loaded = load(f"name: s\ndefaults: {mapping(defaults)}\ncases: [{mapping({'name': 'a', 'question': 'q'} | own)}]")
    assert loaded.problems or loaded.cases[0].has_checks or loaded.cases[0].rubrics


@pytest.mark.parametrize(
    "written", ["2025-03-31", "31/03/2025", "3/31/2025", "31.03.2025", "2025/03/31", "31 Mar 2025"]
)
def test_a_date_in_any_clear_spelling(load_case, written):
    [case] = load_case("maxSteps: 1", f"asOf: {written}").cases
    assert case.as_of.isoformat() == "2025-03-31T00:00:00"


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("asOf: 01/02/2025", "write it as 2025-03-31"),
        ("expectedRows: rows.xls", "save it as one of .csv, .tsv, .xlsx"),
        ("expectedRows: x.txt", "names x.txt, a type of file that is not read"),
        ("expectedRows: {file: x.parquet}", "names x.parquet, a type of file that is not read"),
        ("expectedRows: [[1, 2]]", "has an item that must be a mapping, but is a list"),
        ("prompt: q", 'did you mean "question"'),
        ("gold_sql: SELECT 1", 'did you mean "referenceSql"'),
    ],
)
def test_a_refusal_names_the_remedy(load_case, field, words):
    assert words in load_case("maxSteps: 1", field).message


def test_names_without_their_brackets_are_a_list(load_case):
    [case] = load_case(
        "tags: a, b", "expectedTools: plan, sql", "orderBy: 'x, y'", "expectedAnswerContains: a, b"
    ).cases
    assert (case.tags, [call.tool for call in case.expected_tools]) == (("a", "b"), ["plan", "sql"])
    assert (case.order_by, case.expected_answer_contains) == (("x, y",), ("a, b",))


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("expectedAnswerContains: Café #12", 'ends as "Café"'),
        ("expectedAnswerContains: #1", 'ends as ""'),
        ("tolerance: {relative: 5}", "off by 500%; for 5%, write relative: 0.05"),
        ("notes: 'Store #12'", None),
        ("notes: |\n    Store #12", None),
        ("notes: Store  # 12 is new", None),
    ],
)
def test_what_silently_weakens_a_check_is_warned_of(load_case, field, words):
    warnings = [each for each in load_case("maxSteps: 1", field).warnings if each.code == "DOUBTFUL_VALUE"]
    assert [(each.line, words in each.message) for each in warnings] == ([(6, True)] if words else [])
