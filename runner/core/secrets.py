"""Masks secret values in any text, in case a server echoes one. The config also masks its secret fields."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from runner.core.text import CUT

MASK = "***"
SHORTEST = 8  # masking a password like "admin" by value would corrupt ordinary rows


def _spellings(value: str) -> set[str]:
    escaped = json.dumps(value)[1:-1]
    return {value, quote(value), quote(value, safe=""), quote_plus(value), escaped, escaped.replace("/", "\\/")}


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        forms = {form for value in values if len(value) >= SHORTEST for form in _spellings(value)}
        self._forms = sorted(forms, key=len, reverse=True)
        self._starts = {json.dumps(form[:SHORTEST], ensure_ascii=False)[1:-1].encode() for form in forms}

    def __bool__(self) -> bool:
        return bool(self._forms)

    def may_be_in(self, document: bytes) -> bool:
        """A quick test of encoded JSON, which spares nearly every result a call to `mask`."""
        return any(start in document for start in self._starts)

    def mask(self, value: Any) -> Any:
        """Mask text, or all the text within lists and mappings."""
        if isinstance(value, str):
            return self._mask_text(value)
        if isinstance(value, dict):
            return {self.mask(key): self.mask(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask(item) for item in value]
        return value

    def _mask_text(self, text: str) -> str:
        for form in self._forms:
            if form[:SHORTEST] in text:
                text = text.replace(form, MASK)
                if CUT in text:
                    starts = "|".join(re.escape(form[:end]) for end in range(len(form), SHORTEST - 1, -1))
                    text = re.sub(f"(?:{starts})(?={CUT})", MASK, text)
        return text
