"""Each connection is an open file, and a shell often allows only 256 or 1,024 of those."""

import sys
from contextlib import suppress

from runner.core.errors import EvalError

_SPARE = 50  # for the store, reports and modules
_TRIED = (2**20, 2**16, 10240)  # macOS reports no hard limit, yet refuses more than its own


def make_room(connections: int) -> None:
    """Raise the limit as far as is allowed, since all targets draw on it. Say how to go on if that is too few."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for limit in _TRIED:
        limit = limit if hard == resource.RLIM_INFINITY else min(limit, hard)
        if soft != resource.RLIM_INFINITY and limit > soft:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
                soft = limit
    if soft != resource.RLIM_INFINITY and connections + _SPARE > soft:
        raise EvalError(
            f"{connections:,} requests at once need more than the {soft:,} open files that are allowed; "
            f"allow fewer at once, or raise the hard limit (`ulimit -Hn`, or `--ulimit nofile=` in Docker)"
        )
