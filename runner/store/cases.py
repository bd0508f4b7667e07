"""A run's own copy of its cases."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from runner.core import jsonio
from runner.core.offload import LARGE_BYTES
from runner.core.run import CaseRecord, Run
from runner.core.secrets import MASK, Secrets, has_tags, restore
from runner.core.suite import Case
from runner.store.database import Database

# The condition that a row of `cases` is planned for `:target`.
PLANNED = "(cases.targets IS NULL OR :target IN (SELECT value FROM json_each(cases.targets)))"
# A case is still the same case when it is only filed or planned differently.
_UNFILED = "json_remove(CAST(body AS TEXT), '$.notes', '$.tags', '$.failureClass', '$.targets', '$.skip')"
_TURNS = "SELECT json_group_array(json_remove(value, '$.notes')) FROM json_each(CAST(body AS TEXT), '$.turns')"
_DEFINITION = f"""CAST(iif(instr(CAST(body AS TEXT), '"turns":[{{'),
    json_replace({_UNFILED}, '$.turns', json(({_TURNS}))), {_UNFILED}) AS BLOB)"""
VERSION = f"coalesce(clear_digest, {_DEFINITION})"  # equal while a case is unedited
_COLUMNS = "id, suite, name, failure_class, tags, turn, body, targets, clear_digest"
_NAMES = ("name", "failureClass", "tags", "targets", "warehouse", "role")  # they select and label, and stay unmasked


def insert(db: Database, run_key: int, records: Iterable[CaseRecord]) -> int:
    rows = (
        (
            run_key,
            r.id,
            r.suite,
            r.name,
            r.failure_class,
            _json(r.tags),
            r.turn,
            r.body,
            _json(r.targets or None),
            r.clear_digest,
        )
        for r in records
    )
    return db.executemany(f"INSERT INTO cases (run, {_COLUMNS}) VALUES (?,?,?,?,?,?,?,?,?,?)", rows).rowcount


def masked(db: Database, record: CaseRecord, secrets: Secrets) -> CaseRecord:
    """Mask a secret that was typed into a case. `decode` puts it back when the case is asked."""
    if not secrets.may_be_in(record.body):
        return record
    [definition] = db.execute(f"SELECT {_DEFINITION} FROM (SELECT ? AS body)", (record.body,)).fetchone()
    body = jsonio.dumps(_tagged(jsonio.loads(record.body), secrets))
    return record._replace(body=body, clear_digest=digest_of(definition))


def _tagged(value: Any, secrets: Secrets, free: bool = False) -> Any:
    """Within `free` data, such as rows, a key is no field of ours."""
    if isinstance(value, list):
        return [_tagged(item, secrets, free) for item in value]
    if not isinstance(value, dict):
        return secrets.tag_verbatim(value) if isinstance(value, str) else value
    return {
        key: item if key in _NAMES and not free else _tagged(item, secrets, free or key not in ("history", "turns"))
        for key, item in value.items()
    }


def decode(body: bytes, known: Any) -> Case:
    """The case as it was written, with each masked secret that is in `known` put back."""
    if len(body) <= LARGE_BYTES and MASK.encode() not in body:
        return Case.model_validate_json(body)
    return Case.model_validate(restore(jsonio.consume(bytearray(body)), known))


def first_still_masked(db: Database, run: Run, secrets: Secrets) -> str | None:
    """The name of a case that holds a secret which the config no longer has."""
    query = "SELECT name, body FROM cases WHERE run = ? AND clear_digest IS NOT NULL ORDER BY id"
    for name, body in db.execute(query, (run.key,)):
        if has_tags(restore(jsonio.loads(body), secrets.values)):
            return str(name)
    return None


def digest_of(definition: bytes | str) -> str:
    """From VERSION, which is a digest already where the case is masked."""
    return definition if isinstance(definition, str) else f"{zlib.crc32(definition):08x}"


def _json(names: tuple[str, ...] | None) -> str | None:
    return None if names is None else jsonio.dumps(names).decode()


def records(db: Database, run: Run) -> Iterator[CaseRecord]:
    """In suite order."""
    query = f"SELECT {_COLUMNS} FROM cases WHERE run = ? ORDER BY id"
    for case_id, suite, name, failure_class, tags, turn, body, targets, digest in db.execute(query, (run.key,)):
        only = tuple(jsonio.loads(targets)) if targets else ()
        yield CaseRecord(
            case_id,
            suite,
            name,
            failure_class,
            tuple(jsonio.loads(tags)),
            turn,
            body,
            targets=only,
            clear_digest=digest,
        )


def get(db: Database, run: Run, case_id: int) -> Case:
    [body] = db.execute("SELECT body FROM cases WHERE run = ? AND id = ?", (run.key, case_id)).fetchone()
    return Case.model_validate_json(body)


def id_of(db: Database, run: Run, suite: str, name: str) -> int | None:
    row = db.execute("SELECT id FROM cases WHERE run = ? AND suite = ? AND name = ?", (run.key, suite, name)).fetchone()
    return row[0] if row else None
