"""A suite's regular expressions. The `regex` package runs them because, unlike `re`, it can stop at a deadline."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import TYPE_CHECKING

from runner.core.text import clip

if TYPE_CHECKING:
    import regex

MOST_REPEATS = 100_000  # compiling writes out every required repeat, and has no deadline


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> "regex.Pattern[str]":
    """Raise ValueError if it is no regular expression."""
    import regex

    of_groups = math.prod(max(int(n), 1) for n in re.findall(r"\)\s*\{(\d+)", pattern))
    if of_groups * max(map(int, re.findall(r"[^)]\{(\d+)", pattern)), default=1) > MOST_REPEATS:
        raise ValueError(f"/{clip(pattern)}/ asks for more than {MOST_REPEATS:,} repeats")
    try:
        return regex.compile(unicodedata.normalize("NFC", pattern))
    except (regex.error, RecursionError, KeyError) as error:
        raise ValueError(f"/{clip(pattern)}/ is no regular expression: {error}") from None
