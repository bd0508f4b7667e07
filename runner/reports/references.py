"""A case's reference SQL, titled for a reader."""

from runner.core.outcome import Trace
from runner.core.suite import Case


def titled_references(case: Case, trace: Trace) -> list[tuple[str, str]]:
    """Among several, the one whose rows are shown as the expected rows is marked."""
    count = len(case.references)
    if count == 1:
        return [("Reference SQL", case.references[0])]
    shown = None if trace.reference_rows is None else trace.reference_index
    return [
        (f"Reference SQL {index + 1} of {count}{', which gave the expected rows' if index == shown else ''}", sql)
        for index, sql in enumerate(case.references)
    ]
