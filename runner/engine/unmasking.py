"""Scoring a stored reply, whose secrets are masked. The masks must never decide its verdict."""

from dataclasses import replace
from typing import Any

from runner.core.outcome import Mismatch, Outcome
from runner.core.reply import Reply
from runner.core.secrets import MASK, Secrets, has_tags
from runner.core.suite import Case
from runner.scoring.scorer import Reference, Verdict

_WHY = "a secret is masked in the stored reply, and may be why its verdict differs; set its variable, or ask again"
WITHHELD: dict[str, Any] = {
    "status": "DEGRADED",
    "cause": "reference",
    "reason": "masked",
    "mismatches": (Mismatch("reply", _WHY),),
}


def known_texts(secrets: Secrets, case: Case, reference: Reference | None = None) -> list[Any]:
    """Where a masked secret may be found: in the config, or in what the reply is compared with."""
    references = (reference.alternatives or (reference,)) if reference else ()
    return [secrets.values, case.model_dump(), *(each.rows for each in references)]


def unless_masked(case: Case, reply: Reply, recorded_status: str | None, verdict: Verdict) -> Verdict:
    """Withhold a verdict that differs from the recorded one, if a secret that is still masked could be why."""
    if verdict.status == "FAIL" and recorded_status != "FAIL":
        about_rows = all(each.path.startswith(("rows", "columns")) for each in verdict.mismatches)
        doubtful = has_tags([reply.rows, reply.sql, verdict.reference_rows] if about_rows else reply)
    elif verdict.status == "PASS" and recorded_status == "FAIL":
        doubtful = any(name.startswith(("forbidden", "check")) for name in case.check_fields) and has_tags(reply)
    else:
        doubtful = False
    return replace(verdict, **WITHHELD) if doubtful else verdict


def shows_mask(outcome: Outcome) -> bool:
    return any(MASK in each.message for each in outcome.mismatches)
