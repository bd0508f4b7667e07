"""What `audit` prints, as text and as JSON."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, get_args

from runner.core.text import clip, count, one_line
from runner.diagnosis.audit.findings import Audit, AuditedCase, Code
from runner.render.layout import Paint

LONGEST_SQL = 600  # characters; the JSON has all of it


def as_json(audit: Audit) -> dict[str, Any]:
    return {
        "cases": audit.cases,
        "findings": [
            _place(case) | {"code": each.code, "cause": each.cause, "sql": each.sql, "message": each.message}
            for case in audit.flagged
            for each in case.weaknesses
        ],
        "unfinished": [_place(case) | {"reason": why} for case in audit.flagged for why in case.unfinished],
    }


def _place(case: AuditedCase) -> dict[str, Any]:
    return {"suiteName": case.suite, "caseName": case.name, "file": case.file, "line": case.line}


def as_text(audit: Audit, paint: Paint) -> Iterator[str]:
    weak = [case for case in audit.flagged if case.weaknesses]
    for case in weak:
        yield paint("bold", one_line(f"{case.file}:{case.line}: {case.suite}/{case.name}"))
        for each in case.weaknesses:
            yield f"  {paint('red' if each.code == 'BROKEN' else 'yellow', each.code)}: {one_line(each.message)}"
            if each.sql:
                yield f"    {paint('dim', one_line(clip(_on_one_line(each.sql), LONGEST_SQL)))}"
        yield ""
    yield from _unfinished(audit)
    tried = f"Tried {count(audit.mistakes, 'mistake')} on {count(audit.cases, 'case')}"
    if others := audit.cases - audit.with_references:
        tried += f", of which {others:,} {'has' if others == 1 else 'have'} no referenceSql to make mistakes in"
    yield f"{tried}."
    cases = Counter(code for case in weak for code in {each.code for each in case.weaknesses})
    codes = ", ".join(f"{cases[code]:,} {code}" for code in get_args(Code) if cases[code])
    clean = "Found no weak case in what could be audited." if audit.flagged else "Found no weak case."
    yield paint("bold", f"Found {count(len(weak), 'weak case')}: {codes}." if weak else clean)


def _unfinished(audit: Audit) -> Iterator[str]:
    by_reason: dict[str, list[AuditedCase]] = {}
    for case in audit.flagged:
        for why in case.unfinished:
            by_reason.setdefault(why, []).append(case)
    for why, cases in by_reason.items():
        names = ", ".join(f"{each.suite}/{each.name}" for each in cases[:3])
        more = f" and {len(cases) - 3:,} more" if len(cases) > 3 else ""
        yield one_line(f"Not fully audited, because {why}: {names}{more}.")


def _on_one_line(sql: str) -> str:
    return re.sub(r"\n *", " ", re.sub(r"(?<=\()\n *|\n *(?=\))", "", sql))
