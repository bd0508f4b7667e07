"""What the checks found, and the status that follows from it."""

from dataclasses import dataclass, replace

from runner.core.errors import Fault
from runner.core.outcome import UNSUPPORTED, Cause, Mismatch, Status
from runner.core.suite import Row

# One check that fails settles the case. Short of that, one that could not be made withholds the pass.
_WEIGHT: dict[Status, int] = {"PASS": 0, "SKIPPED": 1, "DEGRADED": 2, "FAIL": 3}


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status = "PASS"
    cause: Cause | None = None
    reason: str | None = None
    mismatches: tuple[Mismatch, ...] = ()
    warnings: tuple[str, ...] = ()
    reference_rows: list[Row] | None = None
    reference_index: int = 0  # these two are as in a Trace
    rows_by_reference: tuple[list[Row] | None, ...] = ()

    def __add__(self, other: "Verdict") -> "Verdict":
        if self is PASSED or other is PASSED:
            return other if self is PASSED else self
        graver, lesser = (other, self) if _WEIGHT[other.status] > _WEIGHT[self.status] else (self, other)
        mismatches, warnings = graver.mismatches, self.warnings + other.warnings
        if lesser.status == graver.status:
            mismatches += lesser.mismatches
        else:
            warnings += tuple(f"{each.path}: {each.message}" for each in lesser.mismatches)
        rows = self.reference_rows if other.reference_rows is None else other.reference_rows
        compared = other if other.rows_by_reference else self
        return replace(
            graver,
            mismatches=mismatches,
            warnings=warnings,
            reference_rows=rows,
            reference_index=compared.reference_index,
            rows_by_reference=compared.rows_by_reference,
        )


PASSED = Verdict()


def judged(mismatches: list[Mismatch]) -> Verdict:
    return Verdict("FAIL", mismatches=tuple(mismatches)) if mismatches else PASSED


def degraded(path: str, fault: Fault, cause: Cause = "reference") -> Verdict:
    return Verdict("DEGRADED", cause, fault.kind, (Mismatch(path, str(fault)),))


def skipped(path: str, message: str) -> Verdict:
    return Verdict("SKIPPED", None, UNSUPPORTED, (Mismatch(path, message),))
