"""Finds a config's secrets by where they stand: under a telling name, in an auth header, or in an address."""

import base64
import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any
from urllib.parse import unquote, unquote_plus

from runner.core.secrets import MASK
from runner.core.template import is_placeholder

_WORDS = "token|secret|password|passwd|passphrase|credentials?|authorization|cookie|jwt"
_FIELD = re.compile(rf"(?:{_WORDS}|(?:api|access|secret|private|subscription|auth)[-_]?key|^auth|^pwd)$", re.I)
_HEADER = re.compile(rf"auth|key|session|signature|pass|(?:{_WORDS})(?!s)", re.I)
_PARAMETER = re.compile(rf"(?:{_WORDS}|key|auth|pwd|pass|signature|^sig|^code|^odbc_connect)$", re.I)
# The telling word may come before a qualifier, as in API_KEY_PROD, unless that names something else, as in TOKEN_URL.
_VARIABLE = re.compile(
    rf"(?:{_WORDS}|key|_pass|_pwd|_pat)\d*(?:_(?!(?:url|uri|endpoint|file|path|name|header|column)$)[^_]+)*$", re.I
)
_DEFAULT = re.compile(r"\$\{(\w+):-([^{}]+)\}")

_SCHEME = re.compile(r"(?:bearer|basic|token) +\S", re.I)
_URL = re.compile(r"(?:jdbc:)?[a-z][\w+.-]*://", re.I)
# The second form is a password that holds / ? or # unescaped, which a port followed by a path is not.
_USER_INFO = re.compile(r"(?<=://)(?:[^/?#]*|[^/:@\[]*:(?!\d+[/?#]).*)(?=@)")
_QUERY = re.compile(r"(?<=[?&;])([^=&;?]+)=([^&#]*)")
# A connection string, such as `Server=x;Password=y` or `host=x password=y`.
_PAIRS = re.compile(r"[\w ]{1,40}=.*")
_SECRET_PAIR = re.compile(
    rf"""((?:{_WORDS}|pwd|signature|(?:account|access|api)[ _]?key)\ *=\ *)
    ( \{{(?:[^}}]|\}}\}})*\}} | "[^"]*" | '[^']*' | [^;]+?(?=;|\ +\w+=|$) )""",
    re.I | re.X,
)


def uses_secret_variable(text: str) -> bool:
    return any(map(_VARIABLE.search, re.findall(r"\$\{(\w+)", text)))


class Masker:
    """`mask` gives a copy without secrets, and gathers them in `found` so that they can be masked by value too."""

    def __init__(self) -> None:
        self.found: set[str] = set()

    def mask(self, value: Any) -> Any:
        if isinstance(value, dict):
            if isinstance(value.get("username"), str) and isinstance(value.get("password"), str):
                self._add_basic(value["username"], value["password"])
            return {key: self._field(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.mask(item) for item in value]
        if not isinstance(value, str):
            return value
        text = _DEFAULT.sub(self._default, value)
        if _URL.match(text):
            return self._url(text)
        return _SECRET_PAIR.sub(self._pair, text) if _PAIRS.fullmatch(text.strip()) else text

    def add_variables(self, variables: Mapping[str, str]) -> None:
        """A variable is secret if its name says so, or if it was put into a secret."""
        known = tuple(self.found)
        for name, value in variables.items():
            if _VARIABLE.search(name) or any(value in secret for secret in known):
                self.found.add(value)

    def _field(self, key: str, value: Any) -> Any:
        if key == "headers" and isinstance(value, dict):
            return {name: self._header(name, item) for name, item in value.items()}
        if key == "auth" and isinstance(value, dict) and value.keys() & {"tokenUrl", "command"}:
            # A command may hold a secret, but its words are too common to be masked wherever they occur.
            return self.mask(value) | ({"command": MASK} if value.get("command") else {})
        if key == "command" and isinstance(value, list):
            return [self._argument(str(before), each) for before, each in pairwise(["", *value])]
        if _FIELD.search(key):
            return self._hide(value)
        masked = self.mask(value)
        is_bare_url = key in ("url", "baseUrl") and isinstance(value, str) and not _URL.match(value)
        return self._url(masked) if is_bare_url else masked

    def _argument(self, before: str, value: Any) -> Any:
        """A command's secret follows a telling flag, as in `--api-key X`, `--token=X` and `-H "Cookie: X"`."""
        if isinstance(value, str) and before in ("-H", "--header") and ":" in value:
            name, _, text = value.partition(":")
            return f"{name}: {self._header(name, text.strip())}"
        if str(value).startswith("-"):
            flag, equals, text = str(value).partition("=")
            return f"{flag}={self._argument(flag, text)}" if equals else value
        is_secret = before.startswith("-") and "=" not in before and _FIELD.search(before.lstrip("-"))
        return self._hide(value) if is_secret and not is_placeholder(str(value)) else self.mask(value)

    def _header(self, name: str, value: Any) -> Any:
        if not isinstance(value, str) or is_placeholder(value) or not (_HEADER.search(name) or _SCHEME.match(value)):
            return self.mask(value)
        self.found.add(value.rpartition(" ")[2])  # a server may echo the token without its scheme
        if name.lower() == "cookie":
            self.found.update(pair.partition("=")[2] for pair in value.split(";"))
        return self._hide(value)

    def _hide(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._hide(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._hide(item) for item in value]
        if value is None or isinstance(value, bool):
            return value
        self.found.add(str(value))
        return MASK

    def _url(self, url: str) -> str:
        if user_info := _USER_INFO.search(url):
            user, _, password = user_info[0].partition(":")
            if password or url.lower().startswith("http"):  # a database user alone is no secret, but a token may be
                self.found.update((password or user, unquote(password or user)))
                self._add_basic(unquote(user), unquote(password))
                url = url[: user_info.start()] + MASK + url[user_info.end() :]
        return _QUERY.sub(self._parameter, url)

    def _parameter(self, pair: re.Match[str]) -> str:
        if not _PARAMETER.search(pair[1]):
            return pair[0]
        self.found.update((pair[2], unquote_plus(pair[2])))
        return f"{pair[1]}={MASK}"

    def _pair(self, pair: re.Match[str]) -> str:
        self.found.add(pair[2][1:-1] if pair[2][0] in "{\"'" else pair[2])
        return pair[1] + MASK

    def _default(self, variable: re.Match[str]) -> str:
        return f"${{{variable[1]}:-{self._hide(variable[2])}}}" if _VARIABLE.search(variable[1]) else variable[0]

    def _add_basic(self, user: str, password: str) -> None:
        self.found.add(base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode())
