"""Reading a report.json back, so that a file kept by CI can be a baseline."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, Field, ValidationError

from runner.compare.sides import ReportedGates, Side
from runner.core.errors import EvalError
from runner.core.gates import FailedGate, Gates
from runner.core.outcome import Cause, Mismatch, Status
from runner.core.run import RunStatus
from runner.core.spec import Spec
from runner.core.suite import Kind
from runner.stats.percentiles import Percentiles
from runner.store.aggregates import AttemptSample


class _ReportPart(Spec):
    model_config = ConfigDict(extra="ignore")


class _UsageJson(_ReportPart):
    input_tokens: int = 0
    output_tokens: int = 0


class _OutcomeJson(_ReportPart):
    case_name: str
    status: Status
    cause: Cause | None = None
    reason: str | None = None
    score: int | None = None
    mismatches: tuple[Mismatch, ...] = ()
    duration_ms: float | None = None
    answer: str | None = None
    usage: _UsageJson | None = None
    cost: float | None = None
    replayed: bool = False
    answer_digest: str | None = None
    case_digest: str | None = None


class _SuiteJson(_ReportPart):
    suite_name: str
    target: str
    kind: Kind
    gates: Gates | None = None
    confirming: dict[str, tuple[Status, ...]] = Field(default_factory=dict)
    outcomes: tuple[_OutcomeJson, ...]


class _FailedGateJson(_ReportPart):
    gate: str
    message: str
    exit_code: Literal[1, 2]
    suite_name: str | None = None
    target: str | None = None


class _TargetJson(_ReportPart):
    target: str
    latency_ms: Percentiles | None = None


class _ReportJson(_ReportPart):
    schema_version: Literal[1]
    run_id: str
    status: RunStatus
    repeats: int = 1
    confirm: int = 0
    gates: Gates = Gates()
    failed_gates: tuple[_FailedGateJson, ...] = ()
    targets: tuple[_TargetJson, ...] = ()
    suites: tuple[_SuiteJson, ...] = Field(min_length=1)


def read_sides(path: Path) -> list[Side]:
    report = _read(path)
    latencies = {each.target: each.latency_ms for each in report.targets}
    failed = [FailedGate(g.gate, g.message, g.exit_code, g.suite_name, g.target) for g in report.failed_gates]
    reported = ReportedGates(report.gates, {suite.suite_name: suite.gates for suite in report.suites}, failed)
    return [
        Side(
            run_id=report.run_id,
            target=target,
            run=None,
            finished=report.status == "completed",
            gap_suites=frozenset(suite.suite_name for suite in report.suites if suite.kind == "quality-gap"),
            latency=partial(latencies.get, target),
            samples=partial(_in_order, report, target),
            repeats=report.repeats,
            confirm=report.confirm,
            reported=reported,
        )
        for target in dict.fromkeys(suite.target for suite in report.suites)
    ]


def _read(path: Path) -> _ReportJson:
    try:
        return _ReportJson.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise EvalError(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise EvalError(f"{path} is not a report.json that this version reads: {place}: {first['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise EvalError(f"{path} is not JSON: {error}") from error


def _in_order(report: _ReportJson, target: str) -> list[AttemptSample]:
    return sorted(_samples(report, target), key=lambda sample: (sample.suite, sample.case))


def _samples(report: _ReportJson, target: str) -> Iterator[AttemptSample]:
    outcomes = ((suite, each) for suite in report.suites if suite.target == target for each in suite.outcomes)
    for place, (suite, each) in enumerate(outcomes):
        live = not each.replayed
        yield AttemptSample(
            suite=suite.suite_name,
            case=each.case_name,
            case_id=place,
            status=each.status,
            cause=each.cause,
            reason=each.reason,
            confirming=False,
            score=each.score,
            duration_ms=each.duration_ms if live else None,
            tokens=each.usage.input_tokens + each.usage.output_tokens if live and each.usage else None,
            cost=each.cost if live else None,
            mismatch=next((f"{first.path}: {first.message}" for first in each.mismatches), None),
            answer=each.answer,
            answer_digest=each.answer_digest,
            case_digest=each.case_digest,
        )
    for suite in (suite for suite in report.suites if suite.target == target):
        for case, statuses in suite.confirming.items():
            yield from (AttemptSample(suite.suite_name, case, 0, status, confirming=True) for status in statuses)
