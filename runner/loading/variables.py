"""`${NAME}` and `${NAME:-default}` in a config. `$${` is a literal `${`."""

import re
from collections import abc
from collections.abc import Callable
from typing import Any

from runner.loading.coerce import BAD
from runner.loading.nodes import Diagnostics, MappingNode, PlainScalar, SequenceNode, UnresolvedText

_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}")
# Other tools' spellings, which would otherwise be sent as they stand. Omni's ${view.field} is not among them.
_MISSPELT = re.compile(r"(?<!\$)\$\{(?![A-Za-z_]\w*(?::-[^{}]*)?\})\s*[A-Za-z_]\w*(?:\s*\}|[-:=?]|$)")


class Variables:
    """Fills nodes in from an environment, and remembers what it took and what it lacked."""

    def __init__(self, environ: abc.Mapping[str, str], diagnostics: Diagnostics, *, unset_ok: bool = False) -> None:
        self.used: dict[str, str] = {}
        self.unset: list[str] = []
        self._unset_ok = unset_ok
        self._environ = environ
        self._diagnostics = diagnostics

    def fill(self, node: Any) -> Any:
        return _map_text(node, 1, self._fill_text)

    def require(self, node: Any) -> None:
        """Report what is unset here, even under `unset_ok`."""
        Variables(self._environ, self._diagnostics).fill(node)

    def _fill_text(self, text: str, line: int) -> Any:
        before = len(self.unset)
        filled = _VARIABLE.sub(lambda found: self._value(found, line), text)
        if len(self.unset) > before:
            return UnresolvedText(filled) if self._unset_ok else BAD
        return PlainScalar(filled) if isinstance(text, PlainScalar) else filled

    def _value(self, found: re.Match[str], line: int) -> str:
        name, default = found.groups()
        if name is None:
            return "${"
        # CI gives a secret that it lacks as empty text, and one read from a file often ends in a newline.
        value = self._environ.get(name, "").rstrip("\r\n") or default
        if value is None:
            self.unset.append(name)
            if not self._unset_ok:
                state = "empty" if name in self._environ else "not set"
                self._diagnostics.error("MISSING_VARIABLE", line, f"the environment variable {name} is {state}")
            return found[0]
        self.used[name] = value
        return value


def without_variables(node: Any, diagnostics: Diagnostics) -> Any:
    """A copy in which whatever depends on the environment is BAD, so that the rest can be checked without it."""

    def blank(text: str, line: int) -> Any:
        if _MISSPELT.search(text):
            diagnostics.error("INVALID_VALUE", line, "write a variable as ${NAME} or ${NAME:-default}, and $${ for ${")
        return BAD if has_variable(text) else text

    return _map_text(node, 1, blank)


def has_variable(text: str) -> bool:
    return _VARIABLE.search(text) is not None


def _map_text(node: Any, line: int, change: Callable[[str, int], Any]) -> Any:
    if isinstance(node, MappingNode):
        mapping = MappingNode(node.line)
        for key, value in node.items():
            mapping.put(key, _map_text(value, node.lines[key], change), node.lines[key])
        return mapping
    if isinstance(node, SequenceNode):
        sequence = SequenceNode()
        for item, item_line in zip(node, node.lines, strict=True):
            sequence.add(_map_text(item, item_line, change), item_line)
        return sequence
    return change(node, line) if isinstance(node, str) else node
