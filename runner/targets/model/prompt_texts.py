"""A model target's prompts: the user's, inline or from files, or else the defaults."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from runner.core.errors import InvalidFiles, Problem
from runner.targets.model import ModelConfig, TextFile

if TYPE_CHECKING:
    from runner.core.semantic import SemanticModel

ANALYST = """\
You are a data analyst. Answer the user's question from the warehouse, using the tools.

- Find the right tables and fields before you write SQL. Do not guess names or the spelling of values.
- Do all arithmetic, filtering and sorting in SQL. Every figure that you state must come from a result.
- If a query fails, read the error, mend the query and run it again.
- Check that the result answers the question as it was asked: its period, filters, units and grain.
- The user sees one result. Give it just the rows and columns that were asked for, in the order asked for.
- Make a chart only if the user asks for one.
- Finish by calling answer. Call refuse if the data cannot answer the question, or if you are asked to change it."""

TEXT_TO_SQL = """\
You write SQL. Answer the user's question with one {{dialect}} query on these tables:

{{schema}}

Use only these tables and columns. Select just the columns that the question asks for.
Reply with the query alone, in a ```sql block."""

TOOL_DESCRIPTIONS = {
    "search_fields": "Search the data model by keywords. Gives the best-matching tables, with fields and joins.",
    "describe_table": "List all the fields and joins of one table.",
    "run_sql": "Run one read-only SQL query. Gives the result's number, its row count and its first rows.",
    "make_chart": "Show the user a chart of a query's result.",
    "answer": "Finish: give the user your answer in words, with the result that it rests on.",
    "refuse": "Finish without an answer, and tell the user why.",
}


@dataclass(frozen=True)
class PromptTexts:
    system: str | None
    tools: dict[str, str] = field(default_factory=dict)
    semantic_model: "SemanticModel | None" = None


def read_texts(settings: ModelConfig, folder: Path) -> PromptTexts:
    """This blocks, and raises `InvalidFiles`."""
    system = _text(settings.system_prompt, folder) if settings.system_prompt else None
    if settings.warehouse is None:
        return PromptTexts(system or (TEXT_TO_SQL if settings.run_sql else None))
    from runner.loading.semantic import read_semantic_model

    own = {name: _text(description, folder) for name, description in settings.tool_descriptions.items()}
    semantic_model = read_semantic_model(folder / settings.semantic_model) if settings.semantic_model else None
    return PromptTexts(system or ANALYST, TOOL_DESCRIPTIONS | own, semantic_model)


def prompts(settings: ModelConfig, folder: Path) -> dict[str, str]:
    """The texts by name, as they are stored with a run and compared between runs."""
    texts = read_texts(settings, folder)
    named = {"systemPrompt": texts.system} if texts.system else {}
    named |= {f"toolDescriptions.{name}": description for name, description in texts.tools.items()}
    if texts.semantic_model:
        named["semanticModel"] = texts.semantic_model.model_dump_json(indent=1, exclude_defaults=True)
    return named


def _text(source: str | TextFile, folder: Path) -> str:
    if isinstance(source, str):
        return source
    path = folder / source.file
    try:
        if text := path.read_text(encoding="utf-8-sig").strip():
            return text
        reason = "it is empty"
    except OSError as error:
        reason = str(error.strerror)
    except ValueError:
        reason = "save it as UTF-8 text"
    raise InvalidFiles([Problem("UNREADABLE_FILE", str(path), 1, f"cannot use this file as a prompt: {reason}")])
