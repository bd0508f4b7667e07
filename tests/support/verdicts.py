"""Stored runs written as short patterns, for tests of summaries, gates, comparisons and reports."""

import io
from contextlib import chdir

from runner import reports
from runner.core.outcome import JUDGE_MISSING, JUDGE_OFF, Mismatch
from runner.summary.run import summarize
from tests.support.stored import outcome

LETTERS = {
    "P": {"status": "PASS"},
    "F": {"status": "FAIL", "mismatches": (Mismatch("rows[0].region", 'expected "EMEA", got "APAC"'),)},
    "D": {
        "status": "DEGRADED",
        "cause": "target",
        "reason": "timeout",
        "mismatches": (Mismatch("target", "too slow"),),
    },
    "J": {"status": "DEGRADED", "cause": "judge", "mismatches": (Mismatch("judge", "no verdict"),)},
    "S": {"status": "SKIPPED", "reason": JUDGE_MISSING, "mismatches": (Mismatch("rubric", "no judge"),)},
    "O": {"status": "SKIPPED", "reason": JUDGE_OFF, "mismatches": (Mismatch("rubric", "judging is off"),)},
}


def attempts(pattern, first=0, **fields):
    """A word for each case and a letter for each repeat: "PP PF". A small letter is an attempt of --confirm."""
    return [
        outcome(case_id, repeat=repeat, confirming=letter.islower(), **(LETTERS[letter.upper()] | fields))
        for case_id, word in enumerate(pattern.split(), first)
        for repeat, letter in enumerate(word, 1)
    ]


def rendered(db, run, format):
    stream = io.StringIO()
    with chdir(db.path.parents[1]):  # the project's folder, where a suggested command needs no --db
        reports.render(db, run, summarize(db, run), format, stream)
    return stream.getvalue()
