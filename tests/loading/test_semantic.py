"""The semantic model's file, and searching what it holds."""

import pytest

from runner.core.errors import InvalidFiles
from runner.core.semantic import SemanticField, SemanticModel, SemanticTable
from runner.loading.semantic import read_semantic_model
from runner.targets.model.catalog import SchemaCatalog


@pytest.fixture
def read_model(tmp_path):
    def read(text):
        (tmp_path / "shop.model.yaml").write_bytes(text.encode())
        return read_semantic_model(tmp_path / "shop.model.yaml")

    return read


@pytest.mark.parametrize(
    "tables",
    [
        "[{name: orders, fields: [{name: no}, {name: 2024, description: In €}]}]",
        "{orders: {fields: {no: , 2024: In €}}}",
        "{orders: {fields: [no, 2024: In €]}}",
        "[orders: [no, 2024: {description: In €}]]",
        "\r\n  orders:\r\n    name: orders\r\n    fields:\r\n    - no\r\n    - 2024: In €\r\n",
    ],
)
def test_every_way_to_write_it_means_the_same(read_model, tables):
    fields = SemanticField(name="no"), SemanticField(name="2024", description="In €")
    assert read_model(f"\ufefftables: {tables}") == SemanticModel(tables=(SemanticTable(name="orders", fields=fields),))


@pytest.mark.parametrize(
    ("third_line", "code", "words"),
    [
        ("  b: [x, X]", "DUPLICATE_NAME", '"X" is under fields twice'),
        ("  Orders: [x]", "DUPLICATE_NAME", '"Orders" is under tables twice'),
        ("  b:", "MISSING_FIELD", "fields"),
        ("  b: {name: c, fields: [x]}", "INVALID_VALUE", "second name"),
        ("  b: [type: text]", "MISSING_FIELD", "name"),
        ("  b: {fields: [x], joins: [{table: order, on: x = id}]}", "INVALID_VALUE", 'did you mean "orders"'),
        ("  b: {fields: {x: {descripton: y}}}", "UNKNOWN_FIELD", 'did you mean "description"'),
    ],
)
def test_a_mistake_has_its_line(read_model, third_line, code, words):
    with pytest.raises(InvalidFiles) as caught:
        read_model(f"tables:\n  orders: [id]\n{third_line}\n")
    (problem,) = caught.value.problems
    assert (problem.code, problem.line) == (code, 3) and words in problem.message


def test_a_search_of_a_large_warehouse_is_bounded_and_puts_the_best_first():
    schema = {f"log_{n}": {"id": "INT", "invoice_id": "INT"} for n in range(500)}
    schema["invoices"] = {f"spare_{n}": "TEXT" for n in range(99)} | {"netAmount": "REAL"}
    catalog = SchemaCatalog.of(schema)
    best, *others = catalog.search("Invoice amounts")
    assert (best["name"], best["fields"][0]["name"], best["fieldsNotShown"]) == ("invoices", "netAmount", 70)
    assert len(others) == 4 and catalog.overview().endswith("log_99 and 401 more")
    assert len(catalog.describe("Invoices")["fields"]) == 100
