"""Finds cases that send an agent the same request. Two wordings of one question are no duplicates."""

import hashlib
from typing import NamedTuple

from runner.core import jsonio
from runner.core.suite import CHECK_FIELDS, Case, Suite
from runner.core.text import loosely
from runner.diagnosis.audit.findings import Weakness


class _Earlier(NamedTuple):
    name: str
    targets: tuple[str, ...]
    expects: bytes


class DuplicateFinder:
    def __init__(self) -> None:
        self._seen: dict[bytes, list[_Earlier]] = {}

    def add(self, suite: Suite, case: Case) -> Weakness | None:
        turns = case.per_turn()
        asked = [(loosely(each.question).strip(" ?.!"), each.warehouse, str(each.as_of)) for each in turns]
        context = case.model_dump(mode="json", include={"history", "vars", "cellset_digest"})
        alike = self._seen.setdefault(_digest([asked, context, str(suite.cube), suite.space]), [])
        checks = [each.model_dump(mode="json", include={*CHECK_FIELDS, "expectation"}) for each in turns]
        expects = _digest(loosely(jsonio.dumps(checks).decode().replace("\\n", " ")).replace(" ", ""))
        for other in alike:
            if not (case.targets and other.targets) or set(case.targets) & set(other.targets):
                verdict = (
                    "so one answer counts twice" if other.expects == expects else "but checks the answer otherwise"
                )
                return Weakness("DUPLICATE", f"It asks the same as {other.name}, {verdict}.")
        alike.append(_Earlier(f"{suite.name}/{case.name}", case.targets, expects))
        return None


def _digest(value: object) -> bytes:
    return hashlib.blake2b(jsonio.dumps(value), digest_size=16).digest()
