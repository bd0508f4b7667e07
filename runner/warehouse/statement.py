"""One statement, and whether it only reads. It is split into tokens or parsed only where that is needed, and once."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache

from sqlglot import Dialect, TokenType, exp
from sqlglot.errors import SqlglotError, TokenError
from sqlglot.tokens import Token  # type: ignore[attr-defined]

from runner.warehouse.table import SqlError
from runner.warehouse.warehouse import READ_ONLY_DIALECTS

_SQLGLOT_NAMES = {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql", "awsathena": "athena"}
_OPENINGS = {"select", "with", "values", "from", "table", "pivot", "unpivot", "("}
_PLAIN_OPENING = re.compile(r"\s*(?:select|with)\s", re.IGNORECASE)
_WRITE_NODES = (exp.DML, exp.DDL, exp.Into, exp.Command, exp.Drop, exp.Alter, exp.Lock)
_WRITE_WORDS = {"insert", "update", "delete", "merge", "into", "create", "alter", "drop", "truncate", "grant", "exec"}
_WRITE_WORDS |= {"execute", "call", "commit", "copy"}
# T-SQL needs no semicolon, so a parser may take the start of a second statement for an alias. These are reserved there.
_TSQL_WRITE_WORDS = _WRITE_WORDS - {"call", "copy"} | {
    "backup",
    "dbcc",
    "deny",
    "kill",
    "restore",
    "revoke",
    "shutdown",
}
# Functions that reach the server's files or other sessions, change the role, or run SQL that is given as text.
_FORBIDDEN = re.compile(
    r"""\b(?: pg_read_\w*file\w* | pg_ls_\w+ | pg_stat_file | pg_(?:hba_file_rules|ident_file_mappings|file_settings)
            | lo_import | lo_export | pg_terminate_backend | pg_cancel_backend | set_config | dblink\w*
            | query_to_xml\w* | ts_stat | ts_rewrite | connectby | xpath_table
            | crosstab\d | crosstab(?="?\s*(?:\(|/\*|--))  # only where it may be called, as it is a plain word too
            | openrowset | opendatasource | utl_file | bfilename | system\$(?:abort|cancel)\w*
        )\b | \bu&" | (?<![a-z_])load_file\b  # in MySQL, a version number may touch it: /*!50000load_file""",
    re.IGNORECASE | re.VERBOSE,
)
_MYSQL_FILE = re.compile(r"(?<![a-z_])(?:outfile|dumpfile)\b", re.IGNORECASE)
# Without these, there is only one way to tell where a string ends, whatever the server's settings.
_UNSURE_QUOTING = re.compile(r"[\\$#]|--|/\*")
_QUOTED = {
    "postgres": re.compile(r"""("[^"]*")|'[^']*'"""),
    "mysql": re.compile(r"""("[^"]*"|`[^`]*`)|'[^']*'"""),
}


def sqlglot_name(name: str) -> str:
    return _SQLGLOT_NAMES.get(name, name)


def sqlglot_dialect(name: str) -> Dialect:
    """sqlglot's dialect for SQLAlchemy's name, or its general one."""
    return (Dialect.get(sqlglot_name(name)) or Dialect)()


@dataclass(frozen=True)
class Statement:
    """Edits by token work on SQL that sqlglot cannot parse, and leave the rest of the text as it is."""

    source: str
    dialect: str

    @staticmethod
    @lru_cache(maxsize=64)
    def read(sql: str, dialect: str) -> "Statement":
        return Statement(sql, dialect)

    @cached_property
    def text(self) -> str:
        """The source without its closing semicolons."""
        return self.source[: self.tokens[-1].end + 1] if self._plain is None else self._plain

    @cached_property
    def tokens(self) -> list[Token]:
        try:
            tokens = sqlglot_dialect(self.dialect).tokenize(self.source)
        except TokenError:
            raise SqlError("the SQL cannot be read: is a quote or a comment left open?", "request") from None
        while tokens and tokens[-1].token_type is TokenType.SEMICOLON:
            tokens.pop()
        if not tokens:
            raise SqlError("the SQL is empty", "request")
        return tokens

    @cached_property
    def words(self) -> list[str]:
        """Each token as written, in lower case. Strings and quoted names keep their quotes."""
        return [self.source[token.start : token.end + 1].lower() for token in self.tokens]

    def require_read_only(self) -> None:
        if self._plain is None and ";" in self.words:
            raise SqlError("only one statement can be run at a time", "request")
        is_query = self._plain is not None or self.words[0] in _OPENINGS
        if not is_query or (self.dialect not in READ_ONLY_DIALECTS and self._writes):
            raise SqlError("the warehouse is read-only: only a query, such as SELECT, can be run", "request")
        if self.dialect not in ("sqlite", "duckdb") and (found := self._forbidden()):
            raise SqlError(f"{found[0]} is not allowed: a query may read tables and nothing else", "request")

    @cached_property
    def _plain(self) -> str | None:
        """The text, where it is evidently one statement that opens as a query does."""
        text = self.source.rstrip("; \t\r\n")
        return text if _PLAIN_OPENING.match(text) and ";" not in text else None

    @cached_property
    def _writes(self) -> bool:
        if self.dialect == "mssql" and self._has_word(_TSQL_WRITE_WORDS):
            return True
        try:
            trees = sqlglot_dialect(self.dialect).parser().parse(self.tokens, self.source)
        except (SqlglotError, RecursionError):  # the database may know syntax that the parser does not
            return self._has_word(_WRITE_WORDS)
        return any(tree and tree.find(*_WRITE_NODES) for tree in trees)

    def _has_word(self, wanted: set[str]) -> bool:
        """Fields, as in `o.call`, and the functions `INSERT()` and `TRUNCATE()` do not count."""
        words = ["", *self.words, ""]
        return any(
            word in wanted and before not in (".", ":") and not (word in ("insert", "truncate") and after == "(")
            for before, word, after in zip(words, words[1:], words[2:], strict=False)
        )

    def _forbidden(self) -> re.Match[str] | None:
        """This searches the text, not its tokens, so that it holds where the server would split them differently."""
        family, code = sqlglot_name(self.dialect), self.text
        if family in _QUOTED and not _UNSURE_QUOTING.search(code):
            code = _QUOTED[family].sub(lambda quoted: quoted[1] or "''", code)
        writes_file = _MYSQL_FILE.search(code) if family == "mysql" and "into" in code.lower() else None
        return writes_file or _FORBIDDEN.search(code)
