"""A statement as tokens. This works on SQL that sqlglot cannot parse, and edits leave the rest of the text as is."""

import re
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import Dialect, TokenType
from sqlglot.errors import TokenError
from sqlglot.tokens import Token  # type: ignore[attr-defined]

from runner.warehouse.table import SqlError
from runner.warehouse.warehouse import READ_ONLY_DIALECTS

_SQLGLOT_NAMES = {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql", "awsathena": "athena"}
_OPENINGS = {"select", "with", "values", "from", "table", "pivot", "unpivot", "("}
_WRITES = {"insert", "update", "delete", "merge", "into", "create", "alter", "drop", "truncate", "grant", "exec"}
_WRITES |= {"execute", "call", "commit", "copy"}
# Functions that reach the server's files or other sessions, change the role, or run SQL that is given as text.
_FORBIDDEN = re.compile(
    r"""\b(?: pg_read_\w*file\w* | pg_ls_\w+ | pg_stat_file | pg_(?:hba_file_rules|ident_file_mappings|file_settings)
            | lo_import | lo_export | pg_terminate_backend | pg_cancel_backend | set_config | dblink\w*
            | query_to_xml\w* | ts_stat | ts_rewrite | connectby | xpath_table
            | crosstab\d | crosstab(?="?\s*(?:\(|/\*|--))  # only where it may be called, as it is a plain word too
            | load_file | openrowset | opendatasource | utl_file | bfilename
        )\b | \bu&" """,
    re.IGNORECASE | re.VERBOSE,
)


def sqlglot_dialect(name: str) -> Dialect:
    """sqlglot's dialect for SQLAlchemy's name, or its general one."""
    return (Dialect.get(_SQLGLOT_NAMES.get(name, name)) or Dialect)()


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    dialect: str
    tokens: list[Token]

    @classmethod
    def read(cls, sql: str, dialect: str) -> "Statement":
        try:
            tokens = sqlglot_dialect(dialect).tokenize(sql)
        except TokenError:
            raise SqlError("the SQL cannot be read: is a quote or a comment left open?", "request") from None
        while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
            tokens.pop()
        if not tokens:
            raise SqlError("the SQL is empty", "request")
        return cls(sql[: tokens[-1].end + 1], dialect, tokens)

    @property
    def words(self) -> list[str]:
        """Each token as written, in lower case. Strings and quoted names keep their quotes."""
        return [self.text[token.start : token.end + 1].lower() for token in self.tokens]

    def require_read_only(self) -> None:
        words = self.words
        if ";" in words:
            raise SqlError("only one statement can be run at a time", "request")
        if words[0] not in _OPENINGS or (self.dialect not in READ_ONLY_DIALECTS and _may_write(words)):
            raise SqlError("the warehouse is read-only: only a query, such as SELECT, can be run", "request")
        if self.dialect not in ("sqlite", "duckdb") and (found := _FORBIDDEN.search(self.text)):
            raise SqlError(f"{found[0]} is not allowed: a query may read tables and nothing else", "request")


def _may_write(words: list[str]) -> bool:
    """`TRUNCATE(x, 2)` is a function on numbers."""
    return any(word in _WRITES and (word, after) != ("truncate", "(") for word, after in pairwise([*words, ""]))
