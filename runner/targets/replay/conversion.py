"""Turns the conversations in a replay file into cases. A logged reply may be wrong, so none becomes an expectation."""

from contextlib import closing
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from runner.core import jsonio
from runner.core.errors import EvalError, Fault
from runner.core.sqltext import sql_of
from runner.core.suite import Case
from runner.core.text import clip
from runner.loading.promptset import named, slug
from runner.loading.table import TABLES
from runner.targets.replay import ReplayConfig
from runner.targets.replay.files import objects_in
from runner.targets.replay.index import RecordingIndex
from runner.targets.replay.recording import Recording, reply_of

REVIEW_TAG = "needs-review"
_SKIP = "needs review; say what a right answer is, then remove this line"
_LONGEST_NOTE = 2000  # characters of a logged answer or query
_RECORDING_KEYS = {"messages", "question", "case", "caseName", "resourceSpans"}


def is_replay_file(path: Path) -> bool:
    """Its ending says so, or for plain JSON its first object does."""
    if path.name.lower().endswith(TABLES):
        return True
    try:
        _, first = next(objects_in(path, None))
    except (EvalError, StopIteration):
        first = {}
    if first.keys() & {"prompts", "prompt_set", "prompt_sets"}:
        return False
    return path.name.lower().endswith((".jsonl", ".ndjson", ".gz")) or not _RECORDING_KEYS.isdisjoint(first)


def read_conversations(path: Path) -> tuple[dict[str, Any], int]:
    """The suite as a file would have it, and how many recordings were left out for having no question.

    A conversation that was logged several times becomes one case.
    """
    cases: dict[bytes, tuple[str, dict[str, Any]]] = {}
    unasked = 0
    with closing(RecordingIndex(ReplayConfig(type="replay", file=path.name), path)) as index:
        for place, recording in index.recordings():
            turns = recording.turns or (recording,)
            if not all(turn.question for turn in turns):
                unasked += 1
                continue
            context = _valid(recording.context | turns[0].context, place)
            notes = f"From {place}."
            if len(turns) == 1:
                asked: dict[str, Any] = {"question": turns[0].question}
                notes += f"\n{_logged(turns[0])}"
            else:
                asked = {"turns": [{"question": turn.question, "notes": _logged(turn)} for turn in turns]}
            case = {"skip": _SKIP, "tags": [REVIEW_TAG], **context, **asked, "notes": notes}
            key = jsonio.dumps([context, [turn.question for turn in turns]])
            cases.setdefault(key, (recording.case or slug(turns[0].question) or "conversation", case))
    if not cases:
        raise EvalError(f"{path} holds no recording with a question")
    return {"name": slug(path.name.partition(".")[0]) or "logged", "cases": named(cases.values())}, unasked


def _valid(context: dict[str, Any], place: str) -> dict[str, Any]:
    """Refuse what a case could not hold, or the suite would not load."""
    try:
        Case.model_validate({"name": "any", "question": "any", **context})
    except ValidationError as error:
        first = error.errors()[0]
        raise EvalError(f"{place}: {'.'.join(map(str, first['loc']))} does not fit a case: {first['msg']}") from None
    return context


def _logged(recording: Recording) -> str:
    try:
        reply = reply_of(recording.fields)
    except Fault:
        return "No reply was logged."
    said = {
        "answer": reply.answer or reply.refusal,
        "SQL": sql_of(reply),
        "rows": reply.rows and jsonio.dumps(reply.rows).decode(),
    }
    lines = [f"Logged {name}: {clip(text.strip(), _LONGEST_NOTE)}" for name, text in said.items() if text]
    return "\n".join(lines) or "No reply was logged."
