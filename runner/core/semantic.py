"""A semantic model: what a warehouse's tables and fields mean, and how they join."""

from typing import Literal

from pydantic import Field

from runner.core.spec import Spec


class SemanticField(Spec):
    SHORTHAND = "name"

    name: str
    type: str | None = None
    description: str | None = None
    sql: str | None = None  # for a measure or another field that is no column
    synonyms: tuple[str, ...] = ()


class Join(Spec):
    table: str
    on: str
    relationship: Literal["many-to-one", "one-to-one", "one-to-many", "many-to-many"] | None = None
    description: str | None = None


class SemanticTable(Spec):
    name: str
    description: str | None = None
    synonyms: tuple[str, ...] = ()
    fields: tuple[SemanticField, ...] = Field(min_length=1)
    joins: tuple[Join, ...] = ()


class SemanticModel(Spec):
    name: str | None = None
    description: str | None = None  # what holds throughout, such as the fiscal year; the analyst always sees it
    tables: tuple[SemanticTable, ...] = Field(min_length=1)
