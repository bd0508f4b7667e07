import pytest

from runner.core.suite import Tolerance, ToolCall


@pytest.fixture
def load_file(load, write):
    def load_file(name, content, head=""):
        write(f"suites/data/{name}", content)
        write("suites/s.yaml", f"name: s\n{head}\ncases: data/{name}")
        return load(paths=["suites"])

    return load_file


def test_cases_from_a_spreadsheet(load_file, write):
    write("suites/data/rows.csv", "store,sales\n00742,5\n")
    a, b = load_file(
        "cases.csv",
        """
        Our questions;;;;;;;;
        Name;Question;Expected Answer Contains;TAGS;Expected Rows;tolerance.relative;expectedTools;As Of;# Owner
        007;Top region?;"1,204
        EMEA";x, y;rows.csv;0,01;[{tool: sql}];31.03.2025;me
        b;Again?;;;[{n: 1}];;sql;;
        """,
        head="defaults: {tolerance: {absolute: 1}}",
    ).cases
    assert (a.name, a.expected_answer_contains, a.tags, a.as_of.day) == ("007", ("1,204", "EMEA"), ("x", "y"), 31)
    assert (a.expected_rows, a.tolerance) == (({"store": "00742", "sales": 5},), Tolerance(relative=0.01))
    assert (b.expected_rows, b.tolerance) == (({"n": 1},), Tolerance(absolute=1))
    assert a.expected_tools == b.expected_tools == (ToolCall(tool="sql"),)


def test_cases_from_json_lines(load_file):
    line = '{"name": 1.10, "question": "\\ud83d\\ude00", "expectedRows": [{"a": "12", "b": 12, "c": true}]}'
    [case] = load_file("cases.jsonl", f"\ufeff{line}\r\n\r\n", head="tags: all").cases
    assert (case.name, case.question, case.tags) == ("1.10", "😀", ("all",))
    assert case.expected_rows == ({"a": "12", "b": 12, "c": True},)


@pytest.mark.parametrize(
    ("name", "content", "found"),
    [
        ("c.csv", "name,question,expectedIntnt\n", [("UNKNOWN_FIELD", 1)]),
        ("c.csv", "name,maxSteps\na,1\n", [("MISSING_FIELD", 1)]),
        ("c.csv", "name,question,maxSteps\na,q,\n\na,q,1\n", [("NO_EXPECTATION", 2), ("DUPLICATE_NAME", 4)]),
        ("c.csv", "name,question,expectedRows\na,q,[{a: 1\n", [("MALFORMED_YAML", 2)]),
        ("c.csv", "name,question,expectedRows\na,q,absent.csv\n", [("UNREADABLE_FILE", 2)]),
        ("c.jsonl", '{"name": "a", "question": "q"}\n{"name"\n', [("NO_EXPECTATION", 1), ("MALFORMED_JSON", 2)]),
        ("c.jsonl", '{"name": "a", "name": "b"}', [("MALFORMED_JSON", 1)]),
        ("c.jsonl", '{"name": "\\ud83d"}', [("MALFORMED_JSON", 1)]),
        pytest.param("c.jsonl", '{"a":' * 100_000, [("MALFORMED_JSON", 1)], id="deep"),
    ],
)
def test_errors_point_into_the_file_of_cases(load_file, name, content, found):
    loaded = load_file(name, content)
    assert loaded.found == found
    assert {problem.file for problem in loaded.problems} == {f"suites/data/{name}"}


@pytest.mark.parametrize("heading", ["Remarks", "Owner", "Status", "Added on"])
def test_a_column_of_the_authors_own_is_ignored_aloud(load_file, heading):
    loaded = load_file("c.csv", f"name,question,maxSteps,{heading}\na,q,1,x\n")
    assert [(each.code, heading in each.message) for each in loaded.warnings] == [("IGNORED_FIELD", True)]
    assert len(loaded.cases) == 1


@pytest.mark.parametrize("heading", ["Expected Row", "Gold answer", "Ground truth", "SQL", "tag", "max step"])
def test_a_column_that_may_be_a_check_is_never_ignored(load_file, heading):
    assert load_file("c.csv", f"name,question,maxDuration,{heading}\na,q,1,x\n").found == [("UNKNOWN_FIELD", 1)]


def test_json_lines_copied_from_a_chat(load_file):
    assert len(load_file("c.jsonl", '```jsonl\n{"name": "a", "question": "q", "maxSteps": 1}\n```\n').cases) == 1


@pytest.mark.parametrize(
    ("line", "words"),
    [('{"a": 1,}', "comma"), ('{"a": 1},', "comma"), ("// cases", "no comments"), ("{'a': 1}", "double quotes")],
)
def test_broken_json_is_explained(load_file, line, words):
    assert words in load_file("c.jsonl", line).message.rpartition(";")[2]


def test_a_file_with_no_case(load_file):
    assert load_file("c.csv", "name,question\n").message == '"cases" names data/c.csv, which holds no case'


def test_a_missing_file_of_cases(load):
    assert load("name: s\ncases: absent.csv").found == [("UNREADABLE_FILE", 2)]


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("region,sales\n", 1, "only a reply with no rows"),
        ("region,sales\na,1\nb,2\nTotal,3\n", 4, "row of totals"),
        ("region,sales\n,EUR\na,1\nb,2\n", 2, "otherwise holds numbers"),
        ("region,sales\n,$\na,1\nb,2\n", 2, "otherwise holds numbers"),
        ("order_date,sales\n45747,1\n", 2, "serial numbers"),
    ],
)
def test_expected_rows_that_may_not_be_data(load_case, write, content, line, words):
    write("rows.csv", content)
    [warning] = load_case("expectedRows: rows.csv").warnings
    assert (warning.file, warning.line) == ("rows.csv", line)
    assert words in warning.message


def test_rows_as_excel_saves_them(load_case, write):
    write("rows.csv", '\ufeffstore,address,sales\r\n00742,"Main St\r\nOslo","1,200"\r\n'.encode())
    [case] = load_case("expectedRows: rows.csv").cases
    assert case.expected_rows == ({"store": "00742", "address": "Main St\nOslo", "sales": 1200},)
