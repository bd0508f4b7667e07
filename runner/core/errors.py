"""Every error that is raised on purpose.

EvalError            the user can fix it: a message and exit status 2, never a traceback
  InvalidFiles       every problem in the files that were read, each with its file and line
Fault                one attempt has no verdict and is DEGRADED
  FatalTargetError   every further attempt at that target or judge would fail too
  Unreachable        the request never left, so it is safe to send again
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

FaultKind = Literal[
    "timeout", "connection", "rate-limit", "server", "request", "credentials", "quota", "reply", "crash"
]


class EvalError(Exception):
    """An error that the user can fix. The message says how."""


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing wrong with a file. `code` is stable, so that scripts can rely on it."""

    code: str
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.code}: {self.message}"


def condensed(problems: Iterable[Problem]) -> list[Problem]:
    """Report a problem that repeats on many lines of a file once, at its first line, with a count."""
    groups: dict[tuple[str, str, str], list[Problem]] = {}
    for problem in problems:
        gist = re.sub(r'^case ".*" ', "", problem.message, flags=re.S)  # the case's name differs on every line
        groups.setdefault((problem.file, problem.code, gist), []).append(problem)
    return [_with_count(first, others) if others else first for first, *others in groups.values()]


def _with_count(first: Problem, others: list[Problem]) -> Problem:
    lines = ", ".join(str(other.line) for other in others[:5]) + (", ..." if len(others) > 5 else "")
    where = f"also on line{'s' if len(others) > 1 else ''} {lines}"
    return replace(first, message=f"{first.message} ({len(others) + 1:,} times; {where})")


class InvalidFiles(EvalError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, condensed(self.problems)))


class Fault(Exception):
    """Something other than the agent's reasoning broke: the target, a judge or a reference."""

    def __init__(self, message: str, kind: FaultKind = "reply") -> None:
        super().__init__(message)
        self.kind: FaultKind = kind


class FatalTargetError(Fault):
    """Bad credentials, an exhausted quota or a server that is down. Asking again would not help."""


class Unreachable(Fault):
    """No connection was made, so the server cannot have seen the request."""


@contextmanager
def ungrouped() -> Iterator[None]:
    """Task groups wrap whatever is raised in them. Raise the first error itself, so that `except` can name it."""
    try:
        yield
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from error.__cause__
