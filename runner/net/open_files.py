"""Each connection is an open file, and a shell often allows only 256 or 1,024 of those."""

import math
import sys
from contextlib import suppress

from runner.core.errors import EvalError

_SPARE = 50  # for the store, reports and modules
_TRIED = (2**20, 2**16, 10240)  # macOS reports no hard limit, yet refuses more than its own


def room() -> float:
    """Raise the limit as far as is allowed, since all targets draw on it, and return how many connections fit."""
    if sys.platform == "win32":
        return math.inf
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return math.inf
    for limit in _TRIED:
        limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        if limit > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
                soft = limit
    return soft - _SPARE


def make_room(connections: int) -> None:
    if connections > (most := room()):
        raise EvalError(
            f"{connections:,} requests at once need more than the {most + _SPARE:,} open files that are allowed; "
            f"allow at most {most:,} at once, or raise the hard limit (`ulimit -Hn`, or `--ulimit nofile=` in Docker)"
        )
