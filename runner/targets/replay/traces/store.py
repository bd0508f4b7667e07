"""Keeps a file's spans on disk, since those of one trace may be anywhere in it, and joins related traces."""

import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from runner.core import jsonio
from runner.targets.replay.recording import Recording
from runner.targets.replay.traces.conventions import Span, read_span
from runner.targets.replay.traces.otlp import log_events_in, spans_in
from runner.targets.replay.traces.replies import read_trace
from runner.targets.replay.traces.threads import continues, leaves_open

# `joined` is the first of the traces that make up one answer.
_TABLES = """
    CREATE TABLE spans (trace, id, start, span, PRIMARY KEY (trace, id));
    CREATE TABLE events (trace, id, time, event, UNIQUE (trace, id, time, event));
    CREATE TABLE traces (trace, joined, start);
    CREATE INDEX by_joined ON traces (joined);
    CREATE TABLE waiting (key, joined, end);
    CREATE INDEX by_key ON waiting (key);
    CREATE INDEX waiting_by_joined ON waiting (joined);
    CREATE TABLE conversations (key PRIMARY KEY, questions);
"""
_RETRY_NS = 60 * 10**9  # the same question any later is a new attempt
_NOT_GENAI = "no span in it is a model call or an agent by the GenAI conventions or OpenInference"


class TraceStore:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._db.executescript(_TABLES)
        self.unread: str | None = None  # why a trace could not be matched to any case

    def add(self, document: dict[str, Any]) -> None:
        spans = ((span["trace"], span["id"], span["start"], jsonio.dumps(span)) for span in spans_in(document))
        self._db.executemany("INSERT OR REPLACE INTO spans VALUES (?,?,?,?)", spans)
        events = ((*key, jsonio.dumps(event)) for *key, event in log_events_in(document))
        self._db.executemany("INSERT OR IGNORE INTO events VALUES (?,?,?,?)", events)

    def join(self, check_cancelled: Callable[[], None]) -> Iterator[str]:
        """Yield the id of each trace, in the order that they started, but not of one that continues another."""
        for trace, start in self._db.execute("SELECT trace, min(start) FROM spans GROUP BY trace ORDER BY 2, 1"):
            check_cancelled()
            self.unread = _NOT_GENAI
            self._db.execute("INSERT INTO traces VALUES (?,?,?)", (trace, self._join(trace), start))
        for [trace] in self._db.execute("SELECT trace FROM traces WHERE trace = joined ORDER BY rowid"):
            check_cancelled()
            yield trace

    def recordings(self, trace: str) -> Iterator[Recording]:
        parts = self._db.execute("SELECT trace FROM traces WHERE joined = ? ORDER BY rowid", (trace,)).fetchall()
        spans = sorted((span for [part] in parts for span in self._spans(part)), key=lambda span: span.start)
        for recording, conversation in read_trace(spans):
            if recording.case or recording.question:
                self.unread = None if self.unread == _NOT_GENAI else self.unread
                yield self._in_conversation(recording, conversation) if conversation else recording
            else:
                self.unread = recording.fault or "a trace has neither a user's message nor an evalrunner.case attribute"

    def _spans(self, trace: str) -> list[Span]:
        query = "SELECT id, span FROM spans WHERE trace = ? ORDER BY start, rowid"
        spans = {span_id: jsonio.loads(span) for span_id, span in self._db.execute(query, (trace,))}
        for span_id, event in self._db.execute("SELECT id, event FROM events WHERE trace = ? ORDER BY rowid", (trace,)):
            if span_id in spans:
                spans[span_id]["events"].append(jsonio.loads(event))
        for span in spans.values():  # an id is unique only within its trace
            span["id"], span["parent"] = f"{trace}/{span['id']}", f"{trace}/{span['parent']}"
        return [read_span(span) for span in spans.values()]

    def _join(self, trace: str) -> str:
        """With no span around them, each call of a model or a tool is a trace of its own."""
        spans = self._spans(trace)
        calls = [span for span in spans if span.kind == "model"]
        if not calls:
            ids = [step["id"] for span in spans if span.kind == "tool" for step in span.steps if step["id"]]
            is_tool = ids and not any(span.kind == "agent" for span in spans)
            return (self._waiting(f"tool {ids[0]}", 0) if is_tool else None) or trace
        key = continues(calls[0])
        is_retry = key.startswith(" ")
        joined = None
        if not is_retry:
            joined = self._waiting(key, 0)
        elif len(spans) == 1 and calls[0].question:
            joined = self._waiting(f"{key} {calls[0].labels}", calls[0].start - _RETRY_NS)
        joined, last = joined or trace, calls[-1]
        self._db.execute("DELETE FROM waiting WHERE joined = ?", (joined,))
        keys = leaves_open(last) + [f"tool {step['id']}" for step in last.steps]
        if last.error and continues(last).startswith(" "):
            keys = [f"{keys[0]} {last.labels}"] if len(spans) == 1 else []
        self._db.executemany("INSERT INTO waiting VALUES (?,?,?)", [(each, joined, last.end) for each in keys])
        return joined

    def _waiting(self, key: str, since: int) -> str | None:
        query = "SELECT joined FROM waiting WHERE key = ? AND end >= ? ORDER BY rowid DESC LIMIT 1"
        return next((str(joined) for [joined] in self._db.execute(query, (key, since))), None)

    def _in_conversation(self, recording: Recording, conversation: str) -> Recording:
        """Where the provider keeps the history, only the conversation's id tells what was asked before."""
        key = jsonio.dumps([conversation, recording.suite, recording.case, recording.repeat])
        found = self._db.execute("SELECT questions FROM conversations WHERE key = ?", (key,)).fetchone()
        earlier = tuple(jsonio.loads(found[0])) if found else ()
        follows = recording.follows or (() if earlier[:1] == (recording.question,) else earlier)
        questions = jsonio.dumps([*follows, recording.question][-100:])
        self._db.execute("INSERT OR REPLACE INTO conversations VALUES (?,?)", (key, questions))
        return replace(recording, follows=follows)
