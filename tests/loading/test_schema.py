from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

import runner.loading
from runner.loading.nodes import Diagnostics, untyped
from runner.loading.schema import file_schema
from runner.loading.yamlfile import read_yaml

ROOT = Path(__file__).parents[2]
CASE = "name: s\ncases:\n- name: 1\n  question: q\n  "


def accepts(kind, document):
    schema = file_schema(kind)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema).is_valid(document)


@pytest.mark.parametrize(
    ("kind", "paths"),
    [
        ("suite", sorted(ROOT.glob("suites/*.eval.yaml"))),
        ("config", [ROOT / "evals.yaml"]),
        ("rubric", sorted(Path(runner.loading.__file__).parent.glob("rubrics/*.yaml"))),
    ],
)
def test_the_shipped_files_fit(kind, paths):
    validator = Draft202012Validator(file_schema(kind))
    assert paths
    for path in paths:
        validator.validate(untyped(read_yaml(path, Diagnostics(""))))


@pytest.mark.parametrize(
    ("kind", "text", "valid"),
    [
        ("suite", CASE + "expectation: one", True),
        ("suite", CASE + "expectedTools: [sql, {tool: chart}]", True),
        ("suite", CASE + "expectedRows: rows.csv", True),
        ("suite", "name: s\nx-a: 1\ntags: a\ndefaults: {maxDuration: 5s}\ncases: cases.csv", True),
        ("suite", CASE + "expectedRow: []", False),
        ("suite", CASE + "tolerance: {relative: -1}", False),
        ("suite", "name: s", False),
        ("config", "targets: {a: {type: http, url: u, retries: '${N}', limits: shared}}", True),
        ("config", "targets: {a: {type: http, matrix: {url: {x: u}}}}", True),
        ("config", "targets: {a: {type: http}}", False),
        ("config", "targets: {a: {type: demo, retries: many}}", False),
    ],
)
def test_a_schema_agrees_with_the_reader(kind, text, valid):
    assert accepts(kind, yaml.safe_load(text)) == valid


@pytest.mark.parametrize(("kind", "page"), [("suite", "suites.md"), ("config", "config.md")])
def test_the_docs_name_every_field(kind, page):
    schema, text = file_schema(kind), (ROOT / "docs" / page).read_text()
    fields = {*schema["properties"], *schema["$defs"].get("Case", {}).get("properties", ())}
    assert [field for field in sorted(fields) if f"`{field}`" not in text] == []
