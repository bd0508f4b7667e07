"""A file's recordings, kept in a temporary database so that memory stays flat and any one is quick to find."""

import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from runner.core import jsonio
from runner.core.errors import EvalError, Fault
from runner.core.reply import Ask, Reply
from runner.core.secrets import restore
from runner.core.text import clip, suggest
from runner.loading.table import TABLES
from runner.targets.replay import ReplayConfig
from runner.targets.replay.files import objects_in
from runner.targets.replay.otlp import read_trace, spans_in
from runner.targets.replay.predictions import predictions_in
from runner.targets.replay.recording import Recording, reply_of
from runner.targets.replay.records import read_record

# `name` is the case's name or, where `named` is 0, its question.
_TABLES = """
    CREATE TABLE recordings (target, suite, named, name, repeat, question, place, fault, fields, turns,
                             UNIQUE (target, suite, named, name, repeat));
    CREATE TABLE spans (trace, id, start, span, PRIMARY KEY (trace, id));
"""
_CASE = "target = ? AND suite = ? AND named = ? AND name = ?"


class RecordingIndex:
    """One thread may use it at a time."""

    def __init__(self, settings: ReplayConfig, path: Path) -> None:
        self._settings = settings
        self._path = path
        self._target = ""
        self._db = sqlite3.connect("", check_same_thread=False)  # on disk, and gone once it is closed
        self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    def read(self, own_name: str, check_cancelled: Callable[[], None]) -> None:
        """Raise `EvalError` with the location of the first recording that cannot be read."""
        for place, recording in self.recordings(check_cancelled):
            with _reading(place):
                self._add(recording, place)
        self._target = self._choose_target(own_name)

    def recordings(self, check_cancelled: Callable[[], None] = lambda: None) -> Iterator[tuple[str, Recording]]:
        """Each with its location. Traces come last, since the spans of one may be anywhere in the file."""
        settings, path = self._settings, self._path
        by_heading = settings.columns or path.name.lower().endswith(TABLES)
        for place, record in predictions_in(path, settings) if by_heading else objects_in(path, settings.encoding):
            check_cancelled()
            with _reading(place):
                if "resourceSpans" in record:
                    spans = ((s["trace"], s["id"], s["start"], jsonio.dumps(s)) for s in spans_in(record))
                    self._db.executemany("INSERT OR REPLACE INTO spans VALUES (?,?,?,?)", spans)
                else:
                    yield place, read_record(record)
        for [trace] in self._db.execute("SELECT trace FROM spans GROUP BY trace ORDER BY min(start)"):
            check_cancelled()
            yield from self._trace(trace)

    def reply(self, ask: Ask) -> Reply:
        """Raise `Fault` if there is no recording of this exact attempt. Another is never used in its place."""
        for named, name in ((1, _nfc(ask.case)), (0, _normalized(ask.question))):
            for suite in (_nfc(ask.suite), ""):
                key = (self._target, suite, named, name)
                if last := self._last_repeat(key):
                    return self._reply(key, ask, last)
        raise Fault(f"{self._settings.file} has no recording of this case, by its name or by its question", "request")

    def _reply(self, key: tuple[object, ...], ask: Ask, last: int) -> Reply:
        query = f"SELECT question, fault, fields, turns FROM recordings WHERE {_CASE} AND repeat = ?"
        found = self._db.execute(query, (*key, ask.repeat)).fetchone()
        if found is None:
            raise Fault(f"{self._settings.file} has no repeat {ask.repeat} of this case; its last is {last}", "request")
        question, fault, fields, turns = found
        fields = jsonio.loads(fields)
        if ask.turn is not None:
            question, fault, fields = _turn(jsonio.loads(turns) or [(question, fault, fields)], ask)
        if question and restore(question, ask.question) != _normalized(ask.question):
            raise Fault(f'the recording answers another question: "{clip(question)}"', "request")
        if fault:
            raise Fault(fault)
        ask.call_stats.record(self._settings.file, {"question": ask.question}, "recorded", fields)
        return reply_of(fields)

    def _trace(self, trace: str) -> Iterator[tuple[str, Recording]]:
        place = f"{self._path} (trace {trace})"
        spans = self._db.execute("SELECT span FROM spans WHERE trace = ? ORDER BY start, rowid", (trace,))
        with _reading(place):
            recording = read_trace([jsonio.loads(span) for [span] in spans])
            if recording and (recording.case or recording.question):
                yield place, recording

    def _add(self, recording: Recording, place: str) -> None:
        question = _normalized(recording.question)
        key = (
            recording.target,
            _nfc(recording.suite),
            bool(recording.case),
            _nfc(recording.case) or question,
        )
        repeat = recording.repeat or self._last_repeat(key) + 1
        turns = jsonio.dumps([(_normalized(each.question), each.fault, each.fields) for each in recording.turns])
        row = (*key, repeat, question, place, recording.fault, jsonio.dumps(recording.fields), turns)
        if not self._db.execute("INSERT OR IGNORE INTO recordings VALUES (?,?,?,?,?,?,?,?,?,?)", row).rowcount:
            query = f"SELECT place FROM recordings WHERE {_CASE} AND repeat = ?"
            [first] = self._db.execute(query, (*key, repeat)).fetchone()
            raise ValueError(f'repeat {repeat} of "{clip(key[-1])}" is already recorded at {first}')

    def _last_repeat(self, key: tuple[object, ...]) -> int:
        return self._db.execute(f"SELECT max(repeat) FROM recordings WHERE {_CASE}", key).fetchone()[0] or 0

    def _choose_target(self, own_name: str) -> str:
        found: list[str] = [name for [name] in self._db.execute("SELECT DISTINCT target FROM recordings")]
        if not found:
            why = "; a trace needs message content, which is opt-in, or an evalrunner.case attribute"
            has_spans = self._db.execute("SELECT 1 FROM spans").fetchone()
            raise EvalError(f"{self._path} holds no recordings{why if has_spans else ''}")
        wanted = self._settings.target or (found[0] if len(found) == 1 else own_name)
        if wanted not in found:
            listed = ", ".join(f'"{name}"' for name in found)
            choose = suggest(wanted, found) if self._settings.target else "; choose one with `target`"
            raise EvalError(f'{self._path} holds recordings of {clip(listed)}, and none of "{wanted}"{choose}')
        return wanted


def _turn(turns: list[Any], ask: Ask) -> Any:
    """The recorded turn that follows the same questions. A recording of messages may start with the case's history."""
    asked = [_normalized(each.content) for each in ask.history if each.role == "user"] + [_normalized(ask.question)]
    for wanted in (asked[-(ask.turn or 0) - 1 :], asked):
        if [restore(question, asked) for question, *_ in turns[: len(wanted)]] == wanted:
            return turns[len(wanted) - 1]
    raise Fault("the recording has no turn that answers this question after the same earlier ones", "request")


@contextmanager
def _reading(place: str) -> Iterator[None]:
    """Any JSON may be in the file, so a field of the wrong shape can surface as any of these."""
    try:
        yield
    except ValueError as error:
        raise EvalError(f"{place}: {error}") from None
    except KeyError as error:
        raise EvalError(f"{place}: the field {error} is missing") from None
    except (TypeError, AttributeError, OverflowError) as error:
        raise EvalError(f"{place}: a field has the wrong shape ({error})") from None


def _normalized(question: str) -> str:
    return " ".join(_nfc(question).split())


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
