"""Sends one question to one target, as a run would, and keeps everything that passed between them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from runner.api.lifecycle import open_local_resources
from runner.core import jsonio
from runner.core.config import Config, TargetConfig
from runner.core.errors import EvalError
from runner.core.exchange import Exchange
from runner.core.outcome import Result
from runner.core.reply import CallStats, Reply
from runner.core.run import Plan
from runner.core.secrets import Secrets
from runner.core.suite import Case, Suite
from runner.core.template import look_up, placeholders
from runner.engine.attempt import Attempt
from runner.loading.config import ConfigFile
from runner.loading.masking import Masker
from runner.loading.suites import read_suites
from runner.targets import uses_schema
from runner.targets.http.suggestions import suggest_rules
from runner.targets.protocol import to_request

NAME = "ask"  # stands for the run, and for the suite and the case of a question that no suite has
_SENT = ("name", "question", "history", "cellset_digest", "as_of", "vars", "warehouse")
_PARTS = {"answer": "answer", "delta": "answer", "rows": "rows", "moreRows": "rows", "columns": "rows", "sql": "sql"}


@dataclass(frozen=True)
class Asked:
    """Pass any of it through `secrets` before it is shown."""

    exchanges: list[Exchange]
    result: Result
    suggested: dict[str, Any]  # `extract` or `events`, if the raw reply seems to hold a part that was not read
    takes_rules: bool
    secrets: Secrets


async def ask(
    file: ConfigFile, target: str, question: str, suites: Path, variables: Mapping[str, str], warehouse: str | None
) -> Asked:
    config = file.resolve(targets=[target])
    settings = config.targets[target]
    suite, case = _as_case(question, suites, file, target, settings)
    case = case.model_copy(update={"vars": {**case.vars, **variables}, "warehouse": warehouse or case.warehouse})
    _require_vars(settings, case)
    prompts = settings.prompts(config.folder)
    if settings.run_sql or uses_schema(settings, prompts):
        config = file.resolve(targets=[target], warehouses=_warehouse(file, config, case))
    exchanges: list[Exchange] = []
    attempt = Attempt(0, suite, case, target, run=NAME, call_stats=CallStats(exchanges=exchanges))
    plan = Plan(suites=(suite,), targets=(target,), config=config.public, prompts={target: prompts})
    async with open_local_resources(config, plan) as resources:
        result = await resources.pools[target].executor.execute(attempt)
    exchanges = exchanges or [Exchange(target, to_request(attempt.ask(), None))]
    suggested = _suggested(exchanges, case.question, result.trace.reply)
    masked = [_masked(each, config.secrets, attempt.session) for each in exchanges]
    return Asked(masked, result, suggested, hasattr(settings, "extract"), config.secrets)


def _as_case(question: str, path: Path, file: ConfigFile, target: str, settings: TargetConfig) -> tuple[Suite, Case]:
    """The case that has this question or name, without its checks, or else a new case."""
    with read_suites([path] if path.exists() else [], file, [target]) as catalog:
        suites = {suite.name: suite for suite in catalog.suites}
        for record in catalog:
            fields = jsonio.loads(record.body)
            if question.strip() in (fields.get("question", "").strip(), record.name, f"{record.suite}/{record.name}"):
                case = Case.model_validate_json(record.body)
                first = case.per_turn()[0]
                return suites[record.suite], Case(**{name: getattr(first, name) for name in _SENT})
    cube = next((suite.cube for suite in suites.values() if suite.cube), None) if settings.NEEDS_CUBE else None
    if settings.NEEDS_CUBE and not cube:
        raise EvalError(f'target "{target}" needs a cube, and no suite in {path} names one; name a suite with --suite')
    return Suite(name=NAME, cube=cube), Case(name=NAME, question=question)


def _require_vars(settings: TargetConfig, case: Case) -> None:
    for name in placeholders(list(settings.model_dump(include=set(settings.TEMPLATES)).values())):
        if name.startswith("vars.") and look_up(name, {"vars": case.vars}) is None:
            raise EvalError(f"the target sends {{{{{name}}}}}; set it with --var {name.removeprefix('vars.')}=VALUE")


def _warehouse(file: ConfigFile, config: Config, case: Case) -> tuple[str, ...]:
    names = (case.warehouse,) if case.warehouse else tuple(config.warehouses) or file.warehouses
    if len(names) > 1:
        raise EvalError(f"the target needs a warehouse; choose one of {', '.join(names)} with --warehouse")
    return names


def _suggested(exchanges: list[Exchange], question: str, reply: Reply | None) -> dict[str, Any]:
    """The last reply is searched together with the one before it, if that was the last poll of a job."""
    last = exchanges[-1]
    if last.failed:
        return {}
    settings = suggest_rules(bytes(last.reply), question)
    if len(exchanges) > 2 and exchanges[-2].to not in (last.to, exchanges[0].to) and exchanges[-2].to.startswith("GET"):
        before = suggest_rules(bytes(exchanges[-2].reply), question)
        if "events" not in settings and "extract" in before:
            settings = {"extract": before["extract"] | settings.get("extract", {})}
    groups = settings["events"].values() if "events" in settings else settings.values()
    found = {_PARTS[field] for rules in groups for field in rules}
    if reply and all(getattr(reply, part) is not None for part in found):
        return {}
    return settings


def _masked(exchange: Exchange, secrets: Secrets, session: str) -> Exchange:
    """Mask by place as well as by value, since a short secret, or one in a case's `vars`, is not known by value."""
    masker, (verb, _, address) = Masker(), exchange.to.partition(" ")
    plain = {name: value for name, value in exchange.headers.items() if session in value}
    headers = masker.mask({"headers": {name: each for name, each in exchange.headers.items() if name not in plain}})
    to, request = f"{verb} {masker.mask(address)}".strip(), masker.mask(exchange.request)
    secrets.add(*masker.found)
    return replace(exchange, to=to, request=request, headers=headers["headers"] | plain)
