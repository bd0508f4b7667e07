"""`--reuse`: takes an earlier run's reply to the same request, and scores it as if it had just arrived.

The coordinator finds the reply and attaches it to the attempt. It is scored wherever the attempt would have been asked.
"""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import structlog

from runner.core import jsonio
from runner.core.conversation import AskedCase, asked_turns
from runner.core.errors import EvalError, Fault
from runner.core.offload import run_sized
from runner.core.outcome import Outcome, Result, Trace
from runner.core.run import Plan, Run
from runner.core.secrets import Secrets
from runner.core.suite import Case, Suite
from runner.engine.attempt import Attempt, Executor
from runner.engine.conversation import converse
from runner.engine.rescoring import data_changed, reference_key
from runner.engine.results import ResultBuilder, rows_digest
from runner.engine.unmasking import known_texts, shows_mask
from runner.loading.fingerprint import stored_digests
from runner.scoring.scorer import Reference
from runner.store import cases, runs, work
from runner.store.access import Store
from runner.store.database import Database

_SENT = {"question", "history", "as_of", "cellset_digest", "vars"}

log = structlog.get_logger()


@dataclass(frozen=True)
class ReplyCache:
    """The replies of one run, for those targets whose settings and prompts have not changed since."""

    source: Run
    targets: frozenset[str]
    secrets: Secrets

    @classmethod
    def open(cls, db: Database, plan: Plan, secrets: Secrets) -> "ReplyCache | None":
        """None if the plan reuses nothing. Logs why a target's replies cannot be taken."""
        if plan.reuse is None:
            return None
        try:
            source = runs.find(db, plan.reuse)
        except EvalError:
            log.warning(f"run {plan.reuse} has been deleted, so none of its replies is reused")
            return None
        then, now, targets = stored_digests(source.plan, secrets), plan.setting_digests, set[str]()
        for target in plan.targets:
            changed = [name for name in then | now if _shapes(name, target, plan) and then.get(name) != now.get(name)]
            if target not in source.plan.targets:
                log.warning(f"nothing is reused for {target}, which run {source.id} did not ask")
            elif changed:
                log.warning(f"nothing is reused for {target}, because of a change to {', '.join(changed)}")
            else:
                targets.add(target)
        return cls(source, frozenset(targets), secrets)

    def find(self, db: Database, suite: Suite, case: Case, target: str, repeat: int) -> tuple[AskedCase, ...]:
        """Each turn that this very attempt got a reply to, or nothing."""
        if target not in self.targets:
            return ()
        earlier, body = work.earlier(db, self.source, suite.name, case.name, target, repeat)
        if earlier is None or earlier.outcome.confirming:
            return ()
        old_suite = next(each for each in self.source.plan.suites if each.name == suite.name)
        old_case = cases.decode(body, known_texts(self.secrets, case))
        if _request(old_suite, old_case) != _request(suite, case):
            return ()
        turns = asked_turns(old_case, earlier)
        return tuple(turns) if all(_has_sound_reply(each.result) for each in turns) else ()


@dataclass(frozen=True)
class CachingExecutor:
    """Attaches the stored replies to an attempt, and passes it on. A confirming attempt is always a new answer."""

    store: Store
    cache: ReplyCache
    executor: Executor

    async def execute(self, attempt: Attempt) -> Result:
        if not attempt.confirming:
            key = (attempt.suite, attempt.case, attempt.target, attempt.repeat)
            attempt = replace(attempt, stored=await self.store.call(self.cache.find, *key))
        return await self.executor.execute(attempt)


class _MustAsk(Exception):
    """The stored replies cannot give this attempt a verdict that can be trusted."""


async def score_stored(
    attempt: Attempt, prepare: Callable[[Attempt], Awaitable[Reference | None]], builder: ResultBuilder
) -> Result | None:
    """None if the agent must be asked after all. A conversation is reused whole or not at all, since the agent may
    keep its state by session. `prepare` does what comes before asking, and returns the reference.
    """

    async def score(turn: Attempt) -> Result:
        if (index := turn.turn or 0) >= len(attempt.stored):
            raise _MustAsk
        old_case, old = attempt.stored[index]
        reference, reply = await prepare(turn), old.trace.reply
        if reply is None or turn.schema_digest != old.trace.schema_digest:
            raise _MustAsk
        if reply.ran_sql and builder.plan.config["targets"][attempt.target].get("runSql"):
            reply = replace(reply, rows=None, rows_truncated=False, sql_error=None, ran_sql=False)
        took_ms = reply.duration_ms if reply.replayed else old.outcome.duration_ms
        reply = replace(reply, replayed=True, duration_ms=took_ms, recorded_status=old.outcome.status)
        new = await builder.build(turn, reply, old.outcome.duration_ms or 0, reference)
        if new.outcome.status != "PASS" and (
            _hangs_on_a_mask(new.outcome) or await run_sized([old, new], _is_stale, old_case, old, turn.case, new)
        ):
            raise _MustAsk
        # A judge reads "today" from this time, so it must stay that of the reply.
        return replace(new, outcome=replace(new.outcome, reused=True, finished_at=old.outcome.finished_at))

    try:
        return await (converse(attempt, score) if attempt.case.turns else score(attempt))
    except (_MustAsk, Fault):
        return None


def _shapes(setting: str, target: str, plan: Plan) -> bool:
    """Whether a setting, named as in `Plan.setting_digests`, can change this target's replies."""
    queried = plan.config["targets"][target].get("warehouse")
    own = (f"the prompts of {target}", f"warehouses.{queried}.url")
    return setting in own or setting.rpartition(".")[0] == f"targets.{target}"


def _request(suite: Suite, case: Case) -> str:
    """All that the agent is sent, in every turn. It is compared as JSON, in which 1 is not true."""
    turns = [turn.model_dump(mode="json", include=_SENT) for turn in case.per_turn()]
    scope = suite.model_dump(mode="json", include={"cube", "space"})
    return json.dumps([scope, bool(case.turns), turns], sort_keys=True)


def _has_sound_reply(result: Result) -> bool:
    """A fault of the judge or of the reference leaves the reply sound, unless it put its data or its time in doubt."""
    outcome = result.outcome
    is_faulty = outcome.cause == "target" or outcome.reason == "stall" or data_changed(outcome)
    return result.trace.reply is not None and not is_faulty


def _hangs_on_a_mask(outcome: Outcome) -> bool:
    return outcome.reason == "masked" or shows_mask(outcome)


def _is_stale(old_case: Case, old: Result, case: Case, new: Result) -> bool:
    """Whether the agent's own figures are from other data than today's, as an unedited reference shows."""
    if new.trace.reply and new.trace.reply.ran_sql:
        return False
    then, now = _reference_digests(old_case, old.trace), _reference_digests(case, new.trace)
    return any(then[key] != now[key] for key in then.keys() & now.keys())


def _reference_digests(case: Case, trace: Trace) -> dict[bytes, int]:
    pairs = zip(case.per_reference(), trace.rows_by_reference or (trace.reference_rows,), strict=False)
    return {jsonio.dumps(reference_key(each)): rows_digest(rows) for each, rows in pairs if rows is not None}
