import json

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from runner.loading.nodes import Diagnostics, untyped
from runner.loading.yamlfile import MAX_DEPTH, read_yaml


@pytest.fixture
def read(write):
    def read(content):
        diagnostics = Diagnostics("f.yaml")
        return untyped(read_yaml(write("f.yaml", content), diagnostics)), diagnostics.problems

    return read


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *((text, text) for text in ("NO", "on", "0123", "12:30", "2025-03-01", "1_000", "0x1F", "1e999", "1e-999")),
        ("12345678901234567.89", "12345678901234567.89"),
        ("12345678901234567890", 12345678901234567890),
        ("1e-3", 0.001),
        ("-0.0", 0.0),
        ("0e0", 0.0),
        ("True", True),
        ("'12'", "12"),
        ("!!str 12", "12"),
        ("~", None),
    ],
)
def test_scalars_are_what_an_author_means(read, written, meant):
    document, problems = read(f"a: {written}")
    assert (document["a"], type(document["a"]), problems) == (meant, type(meant), [])


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(read):
    text = "x-a: &a {p: 1, q: 1}\nx-b: &b {q: 2, r: 2}\nc: {p: 0, <<: [*a, *b]}"
    assert read(text) == ({"c": {"p": 0, "q": 1, "r": 2}}, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends(read, encoding):
    assert read('a: Orléans\r\nb: "x\\ny"\r\n'.encode(encoding)) == ({"a": "Orléans", "b": "x\ny"}, [])


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("a: 1\nb: 2\na: 3", 3, "given twice, first on line 1"),
        ("a: 1\nb: Top 3: by sales", 2, "put quotes around text that holds a colon"),
        (b"a:\n\tb: 1", 2, "not tabs"),
        ("a: 1\nb:\u00a02\nc: 3", 3, "no-break spaces"),
        ("```yaml\na: 1\n```", 1, "remove the ```"),
        ("a: {url: ${URL}}", 1, "${...}"),
        ("a: 1\nb: {sales: 1,204.50}", 2, "holds a comma"),
        ("b: { sales: 1,204 }", 1, "holds a comma"),
        ("b: {city: Paris, TX}", 1, "holds a comma"),
        ("a: {{question}}", 1, "a key must be text"),
        ("a: &a [*a]", 1, "names no anchor"),
        ("a: !!python/object/apply:os.getcwd []", 1, "tag is not supported"),
        ("a: 1\n---\nb: 2", 3, "second document"),
        ("a: {<<: 1}", 1, "<< takes a mapping"),
        ("a: 1\nb: Orléans\n".encode("cp1252"), 2, "save the file as UTF-8"),
    ],
)
def test_malformed_yaml_is_explained(read, content, line, words):
    [problem] = read(content)[1]
    assert (problem.code, problem.line) == ("MALFORMED_YAML", line)
    assert words in problem.message


def test_an_empty_value_and_a_closing_document_mark_are_fine(read):
    assert read("---\na: {b: , c: }\n---\n") == ({"a": {"b": None, "c": None}}, [])


def test_runaway_aliases_are_refused_unexpanded(read):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 40)]
    document, [problem] = read("\n".join(["l0: &l0 x", *levels]))
    assert document is None
    assert "aliases expand past the limit" in problem.message


def test_one_long_text_cannot_be_aliased_without_end(read):
    [problem] = read(f"a: &a {'x' * 100_000}\nb: [{', '.join(['*a'] * 1000)}]")[1]
    assert "aliases expand past the limit" in problem.message


@pytest.mark.parametrize(("depth", "refused"), [(MAX_DEPTH, False), (MAX_DEPTH + 1, True), (100_000, True)])
def test_nesting_limit(read, depth, refused):
    problems = read("a: " + "[" * (depth - 1) + "]" * (depth - 1))[1]
    assert [f"limit of {MAX_DEPTH} levels" in problem.message for problem in problems] == [True] * refused


def test_nesting_counts_through_aliases(read):
    [problem] = read("\n".join(["l0: &l0 []", *(f"l{n}: &l{n} [*l{n - 1}]" for n in range(1, 200))]))[1]
    assert "nesting" in problem.message


TEXT = st.text(st.characters(max_codepoint=0xD7FF), max_size=20)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e200, 1e200).filter(lambda x: abs(x) > 1e-200) | TEXT,
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(TEXT.filter(lambda key: key != "<<"), inner, max_size=4)
    ),
    max_leaves=12,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(DATA)
def test_json_reads_back_as_it_was(read, data):
    assert read(json.dumps({"a": data}).encode()) == ({"a": data}, [])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(
    st.lists(st.sampled_from([*"[]{}:,-?#'\"|>\n\t 1a", ": ", "&a ", "*a ", "<<", "!x ", "---", "cases"])).map("".join)
)
def test_what_libyaml_refuses_is_a_problem_and_nothing_is_raised(read, text):
    problems = read(text.encode())[1]
    try:
        list(yaml.parse(text, yaml.CBaseLoader))
    except yaml.YAMLError:
        assert problems
