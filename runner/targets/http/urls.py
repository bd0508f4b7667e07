"""Fills the placeholders of a URL."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import httpx

from runner.core.errors import EvalError, Fault
from runner.core.template import fill
from runner.net.transport import parse_url

_LEADING = re.compile(r"(?P<server>https?://[^/?#{]*|)\{\{\s*(?P<name>[^{}]*?)\s*\}\}(?P<rest>.*)", re.DOTALL)


def fill_url(
    template: str, values: Mapping[str, Any], base: httpx.URL | None = None, links: Collection[str] = ()
) -> httpx.URL:
    """A relative URL starts from `base`. A placeholder in `links` may stand for a whole address, or a whole path."""
    leading = _LEADING.fullmatch(template)
    link = str(values[leading["name"]]) if leading and leading["name"] in links else ""
    if leading and "/" in link and (link.startswith("/") or not leading["server"]):
        text = leading["server"] + link + fill(leading["rest"], values, "url")
    elif _dot_segments(text := fill(template, values, "url")) > _dot_segments(template):
        raise Fault('a placeholder in the path of the URL is "." or "..", which would lead elsewhere', "request")
    try:
        return parse_url(str(base.join(text)) if base else text)
    except (EvalError, httpx.InvalidURL, ValueError):
        raise Fault("the URL is not an HTTP address once its placeholders are filled", "request") from None


def _dot_segments(url: str) -> int:
    return sum(segment in (".", "..") for segment in url.partition("?")[0].split("/"))
