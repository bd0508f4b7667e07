import csv
import json
from pathlib import Path

import pytest

from runner.core.errors import InvalidFiles
from runner.screening.reading import read_tracker
from tests.support.trackers import TEXT, read

EXAMPLE = Path(__file__).parents[2] / "examples" / "tracker.yaml"
HEAD = """\
capabilities:
  sql: {benchmark: S, version: "2026-06-25", weight: 1}
  cost: {benchmark: C, version: "2", weight: 1, scale: log}
"""
FROM_CSV = HEAD + "sources: [{file: s.csv}]\n"
LONG = "model,capability,score"


def values(file):
    return {(m.name, name): score.value for m in file.tracker.models for name, score in m.scores.items()}


def problems(*arguments, **files):
    with pytest.raises(InvalidFiles) as raised:
        read(*arguments, **files)
    return [(Path(each.file).name, each.line, each.code) for each in raised.value.problems]


@pytest.mark.parametrize(
    ("old", "new", "line", "code"),
    [
        ("weight: 0.50", "weight: -0.5", 8, "INVALID_VALUE"),
        ("weight: 0.50", "weight: .nan", 8, "INVALID_VALUE"),
        ("weight: 0.50", "weight: 1\n    wieght: 1", 9, "UNKNOWN_FIELD"),
        ("weight: 0.50", "weight: 1\n    bounds: [9, 1]", 6, "INVALID_VALUE"),
        ("sql: 85", "sqll: 85", 13, "UNKNOWN_CAPABILITY"),
        ("name: m3", "name: M1", 14, "DUPLICATE_NAME"),
        ("sql: 85", "sql: high", 13, "TYPE_MISMATCH"),
        ("sql: 85", "sql: true", 13, "TYPE_MISMATCH"),
        ("sql: 85", "sql: .inf", 13, "TYPE_MISMATCH"),
        ("sql: 85", "sql: [85]", 13, "TYPE_MISMATCH"),
        ("sql: 85", "sql: {value: 85, version: 2}", 13, "VERSION_MISMATCH"),
        ("shortlist: 3", "shortlist: 0", 2, "INVALID_VALUE"),
        ("shortlist: 3", "sources: [{file: absent.csv}]", 2, "UNREADABLE_FILE"),
    ],
)
def test_bad_input_has_its_file_and_line(tmp_path, old, new, line, code):
    assert problems(tmp_path, TEXT.replace(old, new)) == [("tracker.yaml", line, code)]


def test_a_tracker_needs_weight_models_and_its_bounds(tmp_path):
    assert problems(tmp_path, HEAD) == [("tracker.yaml", 1, "MISSING_FIELD")]
    assert problems(tmp_path, HEAD.replace("weight: 1", "weight: 0")) == [("tracker.yaml", 1, "INVALID_VALUE")]
    assert [line for _, line, _ in problems(tmp_path, HEAD + "normalization: bounds")] == [2, 3]


def test_a_score_keeps_its_source_and_date_and_an_empty_one_is_missing(tmp_path):
    text = HEAD + "models: [{name: a, scores: {sql: {value: 0, source: us, date: 2026-07-01}, cost: null}}]"
    (score,) = read(tmp_path, text).tracker.models[0].scores.values()
    assert (score.value, score.source, score.date) == (0, "us", "2026-07-01")


@pytest.mark.parametrize(
    "content",
    [
        f"{LONG}\na,sql,81.5\na,cost,0.25\nb,sql,\nb,cost,2",
        "Scores\n\nModel;Capability;Version;Score\na;SQL;25.06.2026;81,5%\na;Cost;2;0,25 €\n;;;\nb;cost;;2",
        "Model\tSQL\tCost\tRemarks\na\t81.5\t$0.25\tnew in v2\nb\t\t2\nTotal\t81.5\t2.25",
    ],
)
def test_a_csv_as_people_save_it(tmp_path, content):
    assert values(read(tmp_path, FROM_CSV, s_csv=content)) == {
        ("a", "sql"): 81.5,
        ("a", "cost"): 0.25,
        ("b", "cost"): 2,
    }


@pytest.mark.parametrize(
    ("content", "line", "code"),
    [
        (f"{LONG}\na,sql,n/a", 2, "TYPE_MISMATCH"),
        (f"{LONG}\na,sql,1\na,sql,2", 3, "DUPLICATE_NAME"),
        (f"{LONG}\na,maths,1", 2, "UNKNOWN_CAPABILITY"),
        (f"{LONG}\na,cost,0", 2, "INVALID_VALUE"),
        (f"{LONG}\n,sql,1", 2, "BLANK_FIELD"),
        (f"{LONG},version\na,sql,1,2026-06-25\nb,sql,1,2026-01-08", 3, "VERSION_MISMATCH"),
        (f"{LONG},benchmark\na,sql,1,Other", 2, "VERSION_MISMATCH"),
        ("model,sql,maths\na,1,2\nb,1,2", 1, "UNKNOWN_CAPABILITY"),
        ("model,capability,result\na,sql,1", 1, "MISSING_FIELD"),
    ],
)
def test_a_bad_csv(tmp_path, content, line, code):
    assert problems(tmp_path, FROM_CSV, s_csv=content) == [("s.csv", line, code)]


def test_the_tracker_overrides_its_sources_and_names_match_exactly(tmp_path):
    text = HEAD + "sources: [{file: s.csv, capabilities: sql}]\nmodels: [{name: a, scores: {sql: 9}}, b, c]"
    file = read(tmp_path, text, s_csv=f"{LONG}\na,sql,1\nb,sql,2\nb,maths,3\nc-high,sql,4")
    assert values(file) == {("a", "sql"): 9, ("b", "sql"): 2}
    assert [(each.line, "c-high" in each.message) for each in file.warnings] == [(5, True)]


def test_a_source_that_gives_nothing_says_so(tmp_path):
    (warning,) = read(tmp_path, FROM_CSV + "models: [a]", s_csv=LONG).warnings
    assert (warning.line, "none of the models" in warning.message) == (4, True)


LIVEBENCH = (
    HEAD
    + """aliases: aliases.csv
sources:
  - {type: livebench, file: table_2026_06_25.csv, categories: c.json, version: "2026-06-25", scores: {sql: Data}}
"""
)
FILES = {
    "aliases_csv": "model,livebench\na,a-high\nb,b-high\nc,",
    "table_2026_06_25_csv": "Model,X,Y\na-high,1,2\na,9,9\nb-high,5,\nc,7,7",
    "c_json": {"Data": ["x", "y"]},
}


def test_a_category_needs_all_its_tasks_and_an_empty_alias_matches_nothing(tmp_path):
    assert values(read(tmp_path, LIVEBENCH, **FILES)) == {("a", "sql"): 1.5}


@pytest.mark.parametrize(
    ("text", "files", "problem"),
    [
        (LIVEBENCH, {"aliases_csv": "model,livebench\na,a-hihg"}, ("aliases.csv", 2, "UNKNOWN_MODEL")),
        (LIVEBENCH, {"aliases_csv": "model,livebench\na,\na,"}, ("aliases.csv", 3, "DUPLICATE_NAME")),
        (LIVEBENCH, {"c_json": '{\n"Data": "x"}'}, ("c.json", 2, "INVALID_VALUE")),
        (LIVEBENCH, {"c_json": {"Data": ["x", "z"]}}, ("table_2026_06_25.csv", 1, "MISSING_FIELD")),
        (LIVEBENCH, {"c_json": "{\n\n"}, ("c.json", 3, "MALFORMED_JSON")),
        (LIVEBENCH.replace("sql: Data", "sql: Date"), {}, ("tracker.yaml", 6, "INVALID_VALUE")),
        (LIVEBENCH.replace("sql: Data", "cost: Data"), {}, ("tracker.yaml", 6, "VERSION_MISMATCH")),
        (LIVEBENCH.replace("2026-06-25", "2026-01-08"), {}, ("tracker.yaml", 6, "VERSION_MISMATCH")),
    ],
)
def test_bad_published_files(tmp_path, text, files, problem):
    assert problems(tmp_path, text, **FILES | files) == [problem]


def test_litellm_gives_prices_and_retires_models(tmp_path):
    entry = {"litellm_provider": "p", "input_cost_per_token": 1e-6, "output_cost_per_token": 5e-6}
    catalogue = {
        "sample_spec": {"max_input_tokens": "text"},
        "a": entry,
        "b": entry | {"deprecation_date": "2026-01-01"},
    }
    text = HEAD + "asOf: 2026-01-01\nsources: [{type: litellm, file: l.json, version: 2, scores: {cost: blended}}]\n"
    file = read(tmp_path, text + "models: [a, b, c]", l_json=catalogue)
    assert values(file) == {("a", "cost"): 2, ("b", "cost"): 2}
    assert [model.api_available for model in file.tracker.models] == [True, False, None]
    assert problems(tmp_path, text + "models: [sample_spec]") == [("l.json", 1, "INVALID_VALUE")]


@pytest.fixture
def published(shared):
    return shared / "data" / "screening"


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def real_tracker(folder, published, sources):
    capabilities = {
        row["capability"]: {"benchmark": row["benchmark"], "version": row["version"], "weight": 1}
        for row in rows(published / "scores.csv")
    }
    top = {"asOf": "2026-06-25", "capabilities": capabilities, "aliases": str(published / "aliases.csv")}
    return read(
        folder, json.dumps(top | {"sources": [each | {"file": str(published / each["file"])} for each in sources]})
    )


def test_the_published_files_give_the_known_scores_and_facts(tmp_path, published):
    release = {"type": "livebench", "version": "2026-06-25"}
    categories = {
        "categories": str(published / "livebench_categories_2026_06_25.json"),
        "scores": {"data_analysis": "Data Analysis", "instruction_following": "IF", "reasoning": "Reasoning"},
    }
    sources = [
        {**release, "file": "livebench_table_2026_06_25.csv", **categories},
        {**release, "file": "livebench_cost_2026_06_25.csv", "scores": {"cost": "cost_per_question"}},
        {"file": "scores.csv", "capabilities": ["sql"]},
        {"type": "litellm", "file": "litellm_subset.json"},
    ]
    right = {(row["model"], row["capability"]): float(row["score"]) for row in rows(published / "scores.csv")}
    file = real_tracker(tmp_path, published, sources)
    assert values(file) == pytest.approx(right, abs=0.00501)
    assert values(real_tracker(tmp_path, published, [{"file": "scores.csv"}])) == right
    assert [facts(model) for model in file.tracker.models] == list(known_facts(published).values())


def test_the_example_invents_no_figure(published):
    file, known = read_tracker(EXAMPLE), known_facts(published)
    names = {model.name for model in file.tracker.models}
    scores = [row for row in rows(published / "scores.csv") if row["model"] in names]
    assert values(file) == {(row["model"], row["capability"]): float(row["score"]) for row in scores}
    assert all(facts(model) == known[model.name] for model in file.tracker.models)


def facts(model):
    return model.context_window, model.structured_output, model.tool_calling, model.api_available, model.retention_days


def known_facts(published):
    flag = {"true": True, "": None}
    return {
        row["model"]: (
            int(row["litellm_max_input_tokens"]),
            flag[row["litellm_response_schema"]],
            flag[row["litellm_function_calling"]],
            True,
            None,
        )
        for row in rows(published / "gates.csv")
    }
