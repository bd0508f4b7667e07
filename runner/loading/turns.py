"""Splits a conversation, as it is written, into what holds for all of it and what each turn says."""

from pydantic.alias_generators import to_snake

from runner.core.suite import Case
from runner.loading.coerce import Location
from runner.loading.nodes import Diagnostics, MappingNode, SequenceNode

MAX_TURNS = 100
ROW_SOURCES = frozenset({"expectedRows", "referenceSql", "referenceQuery"})
# The fields that a turn cannot set.
CONVERSATION_WIDE = ("name", "turns", "history", "failureClass", "tags", "vars", "targets", "skip", "warehouse")


def turn_nodes(node: MappingNode, diagnostics: Diagnostics) -> list[MappingNode]:
    """Each turn's own fields. Text on its own is a question with no checks."""
    for key in node.keys() & {"question", *ROW_SOURCES}:
        if node[key] is not None:
            Location(diagnostics, key, node.lines[key]).refuse(
                "CONFLICTING_FIELDS", "cannot stand beside turns; move it into the turn that it is for"
            )
    given, location = node["turns"], Location(diagnostics, "turns", node.lines["turns"])
    if not isinstance(given, SequenceNode):
        location.mismatch("a list", given)
        return []
    if not 0 < len(given) <= MAX_TURNS:
        location.refuse("INVALID_VALUE", f"must list from 1 to {MAX_TURNS} turns")
        return []
    turns = []
    for item, line in zip(given, given.lines, strict=True):
        if isinstance(item, str):
            turns.append(turn := MappingNode(line))
            turn.put("question", item, line)
        elif not isinstance(item, MappingNode):
            Location(diagnostics, "turns", line, in_list=True).mismatch("a mapping with a question", item)
        elif "role" in item and "question" not in item:
            advice = "give each turn a question; messages with a role go under history"
            diagnostics.error("MISSING_FIELD", line, f'"turns" are answered by the agent itself, so {advice}')
        else:
            for key in item.keys() & CONVERSATION_WIDE:
                Location(diagnostics, key, item.lines[key]).refuse(
                    "UNKNOWN_FIELD", "is for the whole conversation, and cannot be set in a turn"
                )
            turns.append(item.only(item.keys() - CONVERSATION_WIDE))
    return turns


def conversation_of(written: Case, turns: list[Case]) -> Case:
    """The case to store. It keeps no check of its own, since the turns have inherited them."""
    kept = written.model_dump(include={*map(to_snake, CONVERSATION_WIDE), "notes"}, exclude_defaults=True)
    return Case.model_validate(kept | {"question": turns[0].question, "turns": turns})
