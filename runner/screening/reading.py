"""A tracker file and the files that it names, with file and line on every error."""

from dataclasses import dataclass
from pathlib import Path

from runner.core.errors import InvalidFiles, Problem
from runner.loading.coerce import build
from runner.loading.nodes import Diagnostics, MappingNode, SequenceNode, in_order
from runner.loading.yamlfile import read_yaml
from runner.screening.score_table import ScoreTable, parse_score
from runner.screening.sources import read_sources
from runner.screening.tracker import Tracker


@dataclass(frozen=True)
class TrackerFile:
    path: Path
    text: str
    tracker: Tracker  # its models have the scores and facts of its sources too
    digests: dict[str, str]  # SHA-256 by source file: publishers edit a release in place
    warnings: tuple[Problem, ...]


def read_tracker(path: Path) -> TrackerFile:
    diagnostics = Diagnostics(str(path))
    tracker, top = read_without_sources(path, diagnostics)
    collected = ScoreTable(tracker, path.parent)
    for model, node in zip(tracker.models, top.get("models") or (), strict=True):
        for name, score in model.scores.items():
            collected.check(name, score, diagnostics, node["scores"].lines[name])
    read_sources(collected, top, diagnostics)
    models = collected.models()
    if not models and not diagnostics.problems:
        diagnostics.error("MISSING_FIELD", top.line_of("models"), '"models" is required, unless a source lists them')
    _raise_any(diagnostics)
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    filled = tracker.model_copy(update={"models": models})
    return TrackerFile(path, text, filled, collected.digests, tuple(in_order(diagnostics.warnings)))


def read_without_sources(path: Path, diagnostics: Diagnostics) -> tuple[Tracker, MappingNode]:
    """The file alone, without its sources."""
    top = read_yaml(path, diagnostics)
    tracker = None
    if top is not None:
        if isinstance(top.get("models"), SequenceNode):
            _prepare_models(top["models"], diagnostics)
        if tracker := build(Tracker, top, diagnostics):
            _check_capabilities(tracker, top, diagnostics)
    _raise_any(diagnostics)
    assert tracker and top is not None
    return tracker, top


def _prepare_models(nodes: SequenceNode, diagnostics: Diagnostics) -> None:
    """Write out the short forms: a name for a model, and a number for a score."""
    seen: dict[str, int] = {}
    for place, line in enumerate(nodes.lines):
        if isinstance(nodes[place], str):
            nodes[place] = _wrapped("name", nodes[place], line)
        if not isinstance(node := nodes[place], MappingNode):
            continue
        if isinstance(name := node.get("name"), str):
            line = node.lines["name"]
            if name.casefold() in seen:
                message = f'the model "{name}" is listed twice, first on line {seen[name.casefold()]}'
                diagnostics.error("DUPLICATE_NAME", line, message)
            seen.setdefault(name.casefold(), line)
        if isinstance(node.get("scores"), MappingNode):
            node["scores"] = _long_scores(node["scores"], diagnostics)


def _long_scores(scores: MappingNode, diagnostics: Diagnostics) -> MappingNode:
    long = MappingNode(scores.line)
    for name, score in scores.items():
        line = scores.lines[name]
        if not isinstance(score, str | None):
            long.put(name, score, line)
        elif (value := parse_score(score, name, diagnostics, line)) is not None:
            long.put(name, _wrapped("value", value, line), line)
    return long


def _wrapped(key: str, value: object, line: int) -> MappingNode:
    node = MappingNode(line)
    node.put(key, value, line)
    return node


def _check_capabilities(tracker: Tracker, top: MappingNode, diagnostics: Diagnostics) -> None:
    if not any(tracker.stated_weights.values()):
        diagnostics.error(
            "INVALID_VALUE", top.lines["capabilities"], "at least one capability needs a weight above zero"
        )
    for name, capability in tracker.capabilities.items():
        if tracker.normalization == "bounds" and not capability.bounds:
            message = f'"{name}" needs "bounds", such as [0, 100], since the normalization is by bounds'
            diagnostics.error("MISSING_FIELD", top["capabilities"].lines[name], message)


def _raise_any(diagnostics: Diagnostics) -> None:
    if diagnostics.problems:
        raise InvalidFiles(in_order(diagnostics.problems))
