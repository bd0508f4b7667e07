"""A file's recordings, kept in a temporary database so that memory stays flat and any one is quick to find."""

import hashlib
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator, Sequence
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
from runner.targets.replay.predictions import predictions_in, warn_of_unread_query
from runner.targets.replay.recording import Recording, reply_of
from runner.targets.replay.records import read_record
from runner.targets.replay.traces.otlp import is_otlp
from runner.targets.replay.traces.store import TraceStore

_BY_QUESTION, _BY_CASE, _BY_CONVERSATION = range(3)

# `named` says which of those `name` is. `traced` has the conversations of which a trace holds the last turn.
_TABLES = """
    CREATE TABLE recordings (target, suite, named, name, repeat, question, place, fault, fields, turns,
                             UNIQUE (target, suite, named, name, repeat));
    CREATE TABLE traced (suite, name, PRIMARY KEY (suite, name));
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
        self._traces = TraceStore(self._db)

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
        records = predictions_in(path, settings) if by_heading else objects_in(path, settings.encoding)
        for position, (place, record) in enumerate(records):
            check_cancelled()
            if position == 0 and not by_heading:
                warn_of_unread_query(place, record)
            with _reading(place):
                if is_otlp(record):
                    self._traces.add(record)
                else:
                    yield place, read_record(record)
        for trace in self._traces.join(check_cancelled):
            place = f"{path} (trace {trace})"
            with _reading(place):
                yield from ((place, recording) for recording in self._traces.recordings(trace))

    def reply(self, ask: Ask) -> Reply:
        """Raise `Fault` if there is no recording of this exact attempt. Another is never used in its place."""
        for named, name in _names(ask):
            for suite in (_nfc(ask.suite), ""):
                key = (self._target, suite, named, name)
                if last := self._last_repeat(key):
                    return self._reply(key, ask, last)
        missing = f"{self._settings.file} has no recording of this case, by its name or by its question"
        unread = self._traces.unread
        raise Fault(f"{missing}. It has a trace that matches no case: {unread}" if unread else missing, "request")

    def _reply(self, key: tuple[object, ...], ask: Ask, last: int) -> Reply:
        query = f"SELECT question, fault, fields, turns FROM recordings WHERE {_CASE} AND repeat = ?"
        found = self._db.execute(query, (*key, ask.repeat)).fetchone()
        if found is None:
            raise Fault(f"{self._settings.file} has no repeat {ask.repeat} of this case; its last is {last}", "request")
        question, fault, fields, turns = found
        fields = jsonio.loads(fields)
        if ask.turn is not None and key[2] != _BY_CONVERSATION:
            question, fault, fields = _turn(jsonio.loads(turns) or [(question, fault, fields)], ask)
        if question and restore(question, ask.question) != _normalized(ask.question):
            raise Fault(f'the recording answers another question: "{clip(question)}"', "request")
        if fault:
            raise Fault(fault)
        ask.call_stats.record(self._settings.file, {"question": ask.question}, "recorded", fields)
        return reply_of(fields)

    def _add(self, recording: Recording, place: str) -> None:
        suite, case = _nfc(recording.suite), _nfc(recording.case)
        if recording.follows is not None:
            conversation = _conversation(case, [*recording.follows, recording.question])
            earlier = (suite, _conversation(case, recording.follows))
            is_later_turn = self._db.execute("SELECT 1 FROM traced WHERE suite = ? AND name = ?", earlier).fetchone()
            self._db.execute("INSERT OR IGNORE INTO traced VALUES (?,?)", (suite, conversation))
            if recording.follows:
                self._insert((recording.target, suite, _BY_CONVERSATION, conversation), recording, place)
            if case and recording.follows and is_later_turn:
                return  # it is no repeat of its case
        name = (_BY_CASE, case) if case else (_BY_QUESTION, _normalized(recording.question))
        self._insert((recording.target, suite, *name), recording, place)

    def _insert(self, key: tuple[object, ...], recording: Recording, place: str) -> None:
        question = _normalized(recording.question)
        repeat = recording.repeat or self._last_repeat(key) + 1
        turns = jsonio.dumps([(_normalized(each.question), each.fault, each.fields) for each in recording.turns])
        row = (*key, repeat, question, place, recording.fault, jsonio.dumps(recording.fields), turns)
        if not self._db.execute("INSERT OR IGNORE INTO recordings VALUES (?,?,?,?,?,?,?,?,?,?)", row).rowcount:
            query = f"SELECT place FROM recordings WHERE {_CASE} AND repeat = ?"
            [first] = self._db.execute(query, (*key, repeat)).fetchone()
            raise ValueError(f'repeat {repeat} of "{clip(recording.case or question)}" is already recorded at {first}')

    def _last_repeat(self, key: tuple[object, ...]) -> int:
        return self._db.execute(f"SELECT max(repeat) FROM recordings WHERE {_CASE}", key).fetchone()[0] or 0

    def _choose_target(self, own_name: str) -> str:
        found: list[str] = [name for [name] in self._db.execute("SELECT DISTINCT target FROM recordings")]
        if not found and self._traces.unread:
            return ""  # each case is DEGRADED with that reason
        if not found:
            raise EvalError(f"{self._path} holds no recordings")
        wanted = self._settings.target or (found[0] if len(found) == 1 else own_name)
        if wanted not in found:
            listed = ", ".join(f'"{name}"' for name in found)
            choose = suggest(wanted, found) if self._settings.target else "; choose one with `target`"
            raise EvalError(f'{self._path} holds recordings of {clip(listed)}, and none of "{wanted}"{choose}')
        return wanted


def _names(ask: Ask) -> Iterator[tuple[int, str]]:
    """What its recording may be filed under, best first. A trace may have the case's history, or only its turns."""
    asked = [each.content for each in ask.history if each.role == "user"] + [ask.question]
    conversations = [each for each in (asked, asked[-(ask.turn or 0) - 1 :]) if len(each) > 1]
    for named, name, case in (
        (_BY_CASE, _nfc(ask.case), _nfc(ask.case)),
        (_BY_QUESTION, _normalized(ask.question), ""),
    ):
        yield from ((_BY_CONVERSATION, _conversation(case, questions)) for questions in conversations)
        yield named, name


def _conversation(case: str, questions: Sequence[str]) -> str:
    return hashlib.sha256(jsonio.dumps([case, *map(_normalized, questions)])).hexdigest()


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
    except RecursionError:
        raise EvalError(f"{place}: it is nested too deeply") from None
    except KeyError as error:
        raise EvalError(f"{place}: the field {error} is missing") from None
    except (TypeError, AttributeError, OverflowError) as error:
        raise EvalError(f"{place}: a field has the wrong shape ({error})") from None


def _normalized(question: str) -> str:
    return " ".join(_nfc(question).split())


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
