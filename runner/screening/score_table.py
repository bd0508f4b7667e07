"""Collects the scores of every source, checks each against its capability, and rejects duplicates."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from runner.core.text import clip
from runner.loading.coerce import hint
from runner.loading.nodes import Diagnostics
from runner.screening.tracker import Capability, ModelFacts, Score, TrackedModel, Tracker

_FIGURE = re.compile(r"[$€£]?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*[%$€£]?")
_LARGEST = 1e15


def parse_score(cell: object, name: str, diagnostics: Diagnostics, line: int) -> float | None:
    """A score as a number, without its sign of percent or currency. None if it is blank, or wrong."""
    text = "" if cell is None else str(cell).strip()
    if (found := _FIGURE.fullmatch(text)) and abs(float(found[1])) <= _LARGEST:
        return float(found[1])
    if text:
        message = f'the score for "{name}" must be a number, but is "{clip(text, 40)}"; leave a missing score empty'
        diagnostics.error("TYPE_MISMATCH", line, message)
    return None


class ScoreTable:
    def __init__(self, tracker: Tracker, folder: Path) -> None:
        self.tracker = tracker
        self.names = dict.fromkeys(model.name for model in tracker.models)
        self.digests: dict[str, str] = {}
        self._folder = folder
        self._own = {(model.name, name) for model in tracker.models for name in model.scores}
        self._scores: defaultdict[str, dict[str, Score]] = defaultdict(dict)
        self._facts: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self._locations: dict[tuple[str, str], str] = {}

    def file(self, name: str) -> Path:
        """Raise OSError if it cannot be read."""
        path = self._folder / name
        with path.open("rb") as stream:
            self.digests[name] = hashlib.file_digest(stream, "sha256").hexdigest()
        return path

    def capability(self, name: str, version: str | None, diagnostics: Diagnostics, line: int) -> Capability | None:
        """The capability, if it exists and is at this version. Otherwise an error is reported."""
        known = self.tracker.capabilities
        if name not in known:
            diagnostics.error("UNKNOWN_CAPABILITY", line, f'"{clip(name, 60)}" is no capability{hint(name, known)}')
        elif version not in (None, known[name].version):
            message = f'"{name}" is at version {known[name].version}, and this is {version}; versions are never mixed'
            diagnostics.error("VERSION_MISMATCH", line, message)
        else:
            return known[name]
        return None

    def check(self, name: str, score: Score, diagnostics: Diagnostics, line: int) -> None:
        capability = self.capability(name, score.version, diagnostics, line)
        if capability and capability.scale == "log" and score.value <= 0:
            diagnostics.error("INVALID_VALUE", line, f'"{name}" is on a log scale, so its score must be above zero')

    def add_score(self, model: str, name: str, score: Score, diagnostics: Diagnostics, line: int) -> None:
        if (model, name) in self._own:
            return  # the tracker's own figure stands
        self.check(name, score, diagnostics, line)
        if first := self._locations.get((model, name)):
            diagnostics.error("DUPLICATE_NAME", line, f'"{model}" already has a score for "{name}", from {first}')
        self._locations.setdefault((model, name), f"{diagnostics.file}:{line}")
        self._scores[model][name] = score

    def add_facts(self, model: str, facts: ModelFacts) -> None:
        self._facts[model] |= _stated(facts)

    def models(self) -> tuple[TrackedModel, ...]:
        """What the tracker itself states of a model overrides its sources."""
        return tuple(
            model.model_copy(
                update=self._facts[model.name] | _stated(model) | {"scores": self._scores[model.name] | model.scores}
            )
            for model in self.tracker.models or [TrackedModel(name=name) for name in self.names]
        )


def _stated(facts: ModelFacts) -> dict[str, Any]:
    return {field: value for field in ModelFacts.model_fields if (value := getattr(facts, field)) is not None}
