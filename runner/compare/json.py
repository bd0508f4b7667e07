"""Comparisons as JSON."""

from collections.abc import Sequence
from typing import Any, TextIO, get_args

from runner.compare.comparison import Comparison
from runner.compare.pairing import CasePair, PairedKind, UnpairedKind
from runner.core import jsonio
from runner.core.gates import GateResult
from runner.summary.report_data import decision_json


def write(comparisons: Sequence[Comparison], decision: GateResult | None, stream: TextIO) -> None:
    gate = decision_json(decision) if decision else {}
    stream.write(jsonio.dumps({"comparisons": list(map(as_json, comparisons)), **gate}, indent=True).decode() + "\n")


def as_json(comparison: Comparison) -> dict[str, Any]:
    estimate, cases, settings, prompts = comparison.estimate, comparison.cases, comparison.settings, comparison.prompts
    changed = [kind for kind in get_args(PairedKind) if kind != "unchanged"]
    unpaired = [pair for kind in get_args(UnpairedKind) for pair in cases.get(kind, ())]
    return {
        "base": {"runId": comparison.base.run_id, "target": comparison.base.target},
        "candidate": {"runId": comparison.candidate.run_id, "target": comparison.candidate.target},
        "verdict": comparison.verdict,
        "reason": comparison.reason,
        "paired": comparison.paired,
        "unpaired": comparison.unpaired,
        "difference": estimate and estimate.difference,
        "interval": estimate and estimate.interval,
        "test": estimate and estimate.test,
        "pValue": estimate and estimate.p_value,
        "rawPValue": estimate and estimate.raw_p_value,
        "detectableGap": estimate and estimate.detectable_gap,
        "margin": comparison.margin,
        "counts": {kind: comparison.counts[kind] for kind in (*get_args(PairedKind), *get_args(UnpairedKind))},
        **{kind: list(map(_name, cases.get(kind, ()))) for kind in changed},
        "unpairedCases": [_name(pair) | {"reason": pair.kind} for pair in unpaired],
        "changes": {name: change._asdict() for name, change in comparison.changes.items()},
        "causeChanges": comparison.causes
        and [{"causes": each.causes, "base": each.base, "candidate": each.candidate} for each in comparison.causes],
        "configChanges": settings and [change._asdict() for change in settings],
        "promptChanges": prompts and [{"name": name, "diff": "\n".join(diff)} for name, diff in prompts],
    }


def _name(pair: CasePair) -> dict[str, str]:
    return {"suiteName": pair.suite, "caseName": pair.case}
