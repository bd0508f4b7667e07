"""Fits text to the width of a terminal. Whatever passes through here stays text."""

import textwrap
from typing import NamedTuple

from runner.core.text import CUT, one_line
from runner.render import layout


class Screen(NamedTuple):
    width: int
    paint: layout.Paint

    def wrap(self, text: str, *, indent: int = 0, hang: int = 0, most: int = 6) -> list[str]:
        """At most `most` lines. Those after the first are indented by `hang` more."""
        text = one_line(text[: 2 * most * self.width].replace("\t", "  "))
        wide = layout.width(text) > len(text) + 2  # textwrap counts characters, and some take two columns
        lines = textwrap.wrap(
            text,
            (self.width + indent) // 2 if wide else self.width,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hang),
            break_on_hyphens=False,
        )
        return lines if len(lines) <= most else [*lines[: most - 1], fit(lines[most - 1] + CUT, self.width)]


def fit(text: str, width: int) -> str:
    """One line of at most this many columns."""
    text = one_line(text[: width + 1].replace("\t", " "))
    if layout.width(text) <= width:
        return text
    while text and layout.width(text) >= width:
        text = text[:-1]
    return text + CUT


def pad(text: str, width: int, *, right: bool = False) -> str:
    space = " " * (width - layout.width(text))
    return space + text if right else text + space
