"""Makes a stored reply a right answer to its case. An edit is loaded and scored before any file is changed."""

import codecs
import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory

import anyio

from runner.api import logs
from runner.api.demo import with_demo
from runner.api.planning import valid_catalog
from runner.core.config import Config
from runner.core.conversation import deciding_turn
from runner.core.errors import EvalError, ungrouped
from runner.core.outcome import Outcome, Result
from runner.core.reply import Reply
from runner.core.run import CaseRecord, Run
from runner.core.secrets import has_tags
from runner.core.suite import Case
from runner.core.text import clip
from runner.engine.rescoring import FILING
from runner.engine.unmasking import known_texts
from runner.loading.config import ConfigFile, read_config
from runner.loading.editing import CasePlace, FieldEdit, NotEditable, edited
from runner.loading.suites import Catalog, read_suites
from runner.scoring.scorer import Scorer, Verdict
from runner.store import cases, lookup, results, runs, work
from runner.store.database import Database, connect
from runner.warehouse import Warehouses

MOST_ROWS = 1000  # of expectedRows that are written into a case

_ROW_FIELDS = {"expected_rows", "reference_sql", "reference_query", "warehouse"}  # a reference implies a warehouse
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")  # the first one's byte-order mark starts as UTF-16's


@dataclass(frozen=True)
class Acceptance:
    """An edit that is known to load, to change only its case, and to make the reply pass."""

    run: Run
    outcome: Outcome
    case: Case  # or the turn that is edited
    config: Config
    place: CasePlace
    edit: FieldEdit
    before: str
    after: str
    has_later_turns: bool

    def write(self) -> None:
        """The file is replaced whole or not at all."""
        path = self.place.path.resolve()
        status = path.stat()
        if not (status.st_mode & _WRITABLE and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            raise EvalError(f"{self.place.path} or its folder is read-only, so nothing was written")
        with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            with (temporary := Path(folder, path.name)).open("wb") as stream:
                stream.write(self.after.encode(_encoding(self.place)))
                stream.flush()
                os.fsync(stream.fileno())
            with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no chown
                os.chown(temporary, status.st_uid, status.st_gid)
            shutil.copymode(path, temporary)
            if _text_of(self.place) != self.before:
                raise EvalError(f"{self.place.path} has changed since it was read, so nothing was written")
            temporary.replace(path)


def accept(run_name: str, name: lookup.ResultName, config_path: Path, db_path: Path) -> Acceptance:
    """Raise `EvalError`, with the reason, if no edit of the expected rows would make the reply pass."""
    with closing(connect(db_path)) as db, db.snapshot():
        run = runs.find(db, run_name)
        result = _choose(db, run, name)
        outcome = result.outcome
        _, body = work.earlier(db, run, outcome.suite, outcome.case, outcome.target, outcome.repeat)
    file = read_config(config_path)
    paths = [Path(os.path.relpath(file.folder / path)) for path in run.plan.paths]
    try:
        with valid_catalog(paths, file, ()) as catalog:
            return _accept(run, result, body, _Project(file, paths, catalog))
    except NotEditable as why:
        raise EvalError(f"the reply to {outcome.suite}/{outcome.case} cannot be accepted: {why}") from None


def _choose(db: Database, run: Run, name: lookup.ResultName) -> Result:
    """The attempt that did not pass. Where there are several, they must have given the same answer."""
    attempts = [each for each in lookup.outcomes(db, run, name) if name.repeat or not each.confirming]
    failed = [each for each in attempts if each.status == "FAIL"] or [
        each for each in attempts if each.status != "PASS"
    ]
    if not failed:
        raise EvalError(f'"{name.case}" passed in run {run.id}, so there is nothing to accept')
    if len({(each.digest, each.sql, each.deciding_turn) for each in failed}) > 1:
        choices = clip(", ".join(f"--target {each.target} --repeat {each.repeat}" for each in failed))
        raise EvalError(f'"{name.case}" failed with different replies; choose one: {choices}')
    return results.result(db, run, failed[0])


@dataclass(frozen=True)
class _Project:
    file: ConfigFile
    paths: list[Path]
    catalog: Catalog

    def find(self, outcome: Outcome) -> tuple[CaseRecord, CasePlace]:
        part = next((each for each in self.catalog.parts.values() if each.suite.name == outcome.suite), None)
        for position, record in enumerate(each for each in self.catalog if each.suite == outcome.suite):
            if part and record.name == outcome.case:
                return record, CasePlace(Path(part.file), part.source, self.catalog.place(record)[1], position)
        raise NotEditable("the suites no longer hold this case")

    def load_edited(self, record: CaseRecord, place: CasePlace, text: str) -> Case:
        """The case as it would load from this text. Every other case must load as it does now."""
        with TemporaryDirectory() as folder:
            (draft := Path(folder, place.path.name)).write_bytes(text.encode(_encoding(place)))
            with read_suites(self.paths, self.file, drafts={place.path.resolve(): draft}) as catalog:
                if catalog.problems:
                    raise NotEditable(f"the edited file would not load: {catalog.problems[0].message}")
                changed = [(old, new) for old, new in zip_longest(self.catalog, catalog) if old != new]
        if [old for old, _ in changed] != [record]:
            raise NotEditable("other cases share what it expects, and the edit would change them too")
        return Case.model_validate_json(changed[0][1].body)


def _accept(run: Run, result: Result, stored_body: bytes, project: _Project) -> Acceptance:
    record, place = project.find(result.outcome)
    whole = Case.model_validate_json(record.body)
    used = {turn.warehouse for turn in whole.per_turn() if turn.reference_sql or turn.checks_sql}
    config = project.file.resolve(warehouses=[name for name in project.file.warehouses if name in used])
    if _definition(cases.decode(stored_body, known_texts(config.secrets, whole))) != _definition(whole):
        raise NotEditable(f"the case has changed since run {run.id}; run it again first, with --reuse {run.id}")
    case, turn_result = deciding_turn(whole, result)
    turn = result.outcome.deciding_turn if whole.turns else None
    if (reply := turn_result.trace.reply) is None:
        raise NotEditable("its trace was pruned" if result.trace.pruned else "the agent gave no reply")
    edit = _edit_for(case, reply, turn)
    if place.path.suffix.lower() == ".xlsx":
        raise NotEditable(f"{place.path} is a workbook, which is never written; save it as CSV, or edit it by hand")
    try:
        before = _text_of(place)
        after = edited(before, place, edit)
        loaded = project.load_edited(record, place, after).per_turn()
    except UnicodeError:
        raise NotEditable(f"{place.path} cannot be read and written as {_encoding(place)}") from None
    if not all(_differences_are_meant(whole.per_turn(), loaded, turn or 0, edit)):
        raise NotEditable(f"{place.path} is written in a way that cannot be edited safely; edit it by hand")

    new_case = loaded[turn or 0].model_copy(update={"history": case.history})
    with logs.masking(config.secrets), ungrouped():
        now, then = anyio.run(_score, config, (case, new_case), reply, turn_result.outcome.duration_ms)
    if now.status == "PASS":
        raise NotEditable("it passes the case's checks as they are, and only its expected rows can be edited")
    if then.status != "PASS":
        reasons = config.secrets.mask("; ".join(f"{each.path}: {each.message}" for each in then.mismatches))
        raise NotEditable(f"with the new {edit.field}, it would still not pass: {clip(reasons, 600)}")
    return Acceptance(run, result.outcome, case, config, place, edit, before, after, (turn or 0) + 1 < len(loaded))


def _definition(case: Case) -> object:
    return [turn.model_dump(exclude=FILING) for turn in case.per_turn()]


def _edit_for(case: Case, reply: Reply, turn: int | None) -> FieldEdit:
    if not case.has_rows:
        raise NotEditable("the case expects no rows, and only referenceSql and expectedRows can be edited")
    if reply.sql_error:
        raise NotEditable(f"its SQL gave no rows: {clip(reply.sql_error)}")
    source = "referenceQuery" if case.reference_query else "referenceSql" if case.reference_sql else "expectedRows"
    if source == "referenceSql" and reply.sql:
        if reply.sql.strip() in map(str.strip, case.references):
            raise NotEditable("its SQL is a reference of the case already")
        edit = FieldEdit(source, (*case.references, reply.sql.strip()), source, case.references, turn)
    elif reply.rows is None:
        raise NotEditable("it has no rows")
    elif reply.rows_truncated or len(reply.rows) > MOST_ROWS:
        raise NotEditable(f"its rows are incomplete or more than {MOST_ROWS:,}; write a referenceSql for them")
    else:
        edit = FieldEdit("expectedRows", reply.rows, source, case.expected_rows or (), turn)
    if has_tags(edit.value):
        raise NotEditable("a secret is masked in it")
    return edit


def _differences_are_meant(old: Sequence[Case], new: Sequence[Case], turn: int, edit: FieldEdit) -> Iterator[bool]:
    yield len(old) == len(new)
    for index, (before, after) in enumerate(zip(old, new, strict=True)):
        edited_fields = _ROW_FIELDS if index == turn else None
        yield before.model_dump(exclude=edited_fields) == after.model_dump(exclude=edited_fields)
    if edit.field == "referenceSql":
        yield list(map(str.strip, new[turn].references)) == list(map(str.strip, edit.value))
    else:
        yield list(new[turn].expected_rows or ()) == list(edit.value)


async def _score(config: Config, versions: Sequence[Case], reply: Reply, duration_ms: float | None) -> list[Verdict]:
    """The reply's verdict under each version of the case, on today's data and without a judge."""
    verdicts = []
    async with with_demo(config) as resolved, Warehouses(resolved.warehouses, resolved.folder) as warehouses:
        scorer = Scorer(warehouses, resolved.folder)
        for case in versions:
            reference = await scorer.reference(case, None, None) if case.reference_sql or case.reference_query else None
            if reply.ran_sql:
                verdicts.append((await scorer.run_and_score(case, reply, duration_ms, reference))[1])
            else:
                verdicts.append(await scorer.score(case, reply, duration_ms, reference))
    return verdicts


def _encoding(place: CasePlace) -> str:
    """One that reads a byte-order mark as text, so that the file keeps the mark and the order that it has."""
    stated = codecs.lookup((place.source and place.source.encoding) or "utf-8").name.removesuffix("-sig")
    with place.path.open("rb") as stream:
        start = stream.read(4)
    marked = (name for name in _MARKED if stated.startswith("utf") and start.startswith("\ufeff".encode(name)))
    return next(marked, stated)


def _text_of(place: CasePlace) -> str:
    """With its own line breaks. Raise UnicodeError if writing it back would change a byte."""
    saved, encoding = place.path.read_bytes(), _encoding(place)
    if (text := saved.decode(encoding)).encode(encoding) != saved:
        raise UnicodeError(encoding)
    return text
