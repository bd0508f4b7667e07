"""Each database's names for the current time, with an expression of the same type and zone for a fixed time.

In an expression, `{now}` is that time, `{digits}` is a precision such as `(3)`, and `{argument}` is the call's own.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

import sqlglot

from runner.warehouse.statement import sqlglot_dialect, sqlglot_name


@dataclass(frozen=True, slots=True)
class ClockFunctions:
    keywords: Mapping[str, str]  # these may stand with no brackets
    calls: Mapping[str, str]  # with no argument but a precision
    with_argument: Mapping[str, str] = field(default_factory=dict)  # with exactly one


def _each(names: str, expression: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), expression)


_DATE = "CAST({now} AS DATE)"
_TIMESTAMP = "CAST({now} AS TIMESTAMP)"
_TIME = f"CAST({_TIMESTAMP} AS TIME)"
_MYSQL_UTC = "CONVERT_TZ({now}, @@session.time_zone, '+00:00')"
# It counts from the session's midnight for a value with a zone, and from UTC's for any other.
_DUCKDB_AGE = (
    f"[CASE typeof(born) WHEN 'TIMESTAMP WITH TIME ZONE' THEN age(CAST({_DATE} AS TIMESTAMPTZ), born::TIMESTAMPTZ)"
    " ELSE age(CAST({now} AT TIME ZONE 'UTC' AS DATE), CAST(born AS TIMESTAMP)) END FOR born IN [{argument}]][1]"
)

_FUNCTIONS = {
    "sqlite": ClockFunctions(
        {"current_date": "date({now})", "current_time": "time({now})", "current_timestamp": "datetime({now})"},
        {name: f"{name}({{now}})" for name in ("date", "time", "datetime", "julianday", "unixepoch")},
        {"strftime": "strftime({argument}, {now})"},
    ),
    "duckdb": ClockFunctions(
        {
            "current_date": _DATE,
            "current_time": "CAST({now} AS TIMETZ)",
            "current_timestamp": "{now}",
            "localtime": _TIME,
            "localtimestamp": _TIMESTAMP,
        },
        {
            **_each("now get_current_timestamp transaction_timestamp", "{now}"),
            "today": _DATE,
            "get_current_time": "CAST({now} AS TIMETZ)",
            "current_localtime": _TIME,
            "current_localtimestamp": _TIMESTAMP,
        },
        {"age": _DUCKDB_AGE, "ago": "({now} - CAST({argument} AS INTERVAL))"},
    ),
    "postgres": ClockFunctions(
        {
            "current_date": _DATE,
            "current_time": "CAST({now} AS TIMETZ{digits})",
            "current_timestamp": "CAST({now} AS TIMESTAMPTZ{digits})",
            "localtime": "CAST({now} AS TIME{digits})",
            "localtimestamp": "CAST({now} AS TIMESTAMP{digits})",
        },
        {
            **_each("now clock_timestamp statement_timestamp transaction_timestamp", "{now}"),
            "timeofday": "to_char({now}, 'Dy Mon DD HH24:MI:SS.US YYYY TZ')",
        },
        {"age": f"age({_DATE}, {{argument}})"},
    ),
    "mysql": ClockFunctions(
        {
            **_each("current_timestamp localtime localtimestamp", "{now}"),
            "current_date": "DATE({now})",
            "current_time": "TIME({now})",
            "utc_date": f"DATE({_MYSQL_UTC})",
            "utc_time": f"TIME({_MYSQL_UTC})",
            "utc_timestamp": _MYSQL_UTC,
        },
        {
            **_each("now sysdate", "{now}"),
            "curdate": "DATE({now})",
            "curtime": "TIME({now})",
            "unix_timestamp": "UNIX_TIMESTAMP({now})",
        },
    ),
    "snowflake": ClockFunctions(
        {
            **_each("current_timestamp localtimestamp", "{now}"),
            **_each("current_time localtime", "CAST({now} AS TIME)"),
            "current_date": _DATE,
        },
        {
            **_each("getdate systimestamp", "{now}"),
            "sysdate": "CAST(CONVERT_TIMEZONE('UTC', {now}) AS TIMESTAMP_NTZ)",
        },
    ),
    "bigquery": ClockFunctions(
        {"current_timestamp": "{now}"} | {f"current_{t}": f"{t}({{now}})" for t in ("date", "time", "datetime")},
        {},
        {f"current_{t}": f"{t}({{now}}, {{argument}})" for t in ("date", "time", "datetime")},
    ),
    "databricks": ClockFunctions(
        {"current_date": _DATE, "current_timestamp": "{now}"},
        {
            **_each("now getdate", "{now}"),
            "curdate": _DATE,
            "localtimestamp": "CAST({now} AS TIMESTAMP_NTZ)",
            "unix_timestamp": "unix_timestamp({now})",
        },
    ),
    "tsql": ClockFunctions(
        {"current_date": _DATE, "current_timestamp": "CAST({now} AS DATETIME)"},
        {"getdate": "CAST({now} AS DATETIME)", "sysdatetime": _TIMESTAMP},
    ),
}
# For any other database. These and T-SQL's are translated by sqlglot.
_STANDARD = ClockFunctions(
    {
        **_each("localtimestamp sysdate", _TIMESTAMP),
        **_each("current_time localtime", _TIME),
        "current_date": _DATE,
        "current_timestamp": "{now}",
    },
    {"now": "{now}", **_each("today curdate", _DATE), **_each("getdate sysdatetime current_datetime", _TIMESTAMP)},
)
_INSTANT_TYPES = {"snowflake": "TIMESTAMP_LTZ", "bigquery": "TIMESTAMP", "databricks": "TIMESTAMP"}

# A call to one of these with no argument reads the clock, even on a database for which it has no expression above.
CLOCK_NAMES = frozenset(
    [name for each in (*_FUNCTIONS.values(), _STANDARD) for name in (*each.keywords, *each.calls)]
    + ["getutcdate", "sysutcdatetime", "sysdatetimeoffset", "now64", "nowinblock", "utctimestamp", "yesterday"]
) - {"date", "time", "datetime", "julianday", "unixepoch"}


def functions_of(dialect: str) -> ClockFunctions:
    return _FUNCTIONS.get(sqlglot_name(dialect), _STANDARD)


def fill(expression: str, dialect: str, as_of: datetime, digits: str = "") -> str:
    """A time with no offset is in the session's zone, so that `CURRENT_DATE` is its date on every server."""
    family = sqlglot_name(dialect)
    text = expression.replace("{now}", _instant(family, as_of, int(digits or 0)))
    text = text.replace("{digits}", digits and f"({digits})")
    if family in _FUNCTIONS and family != "tsql":
        return text
    return sqlglot.parse_one(text).sql(sqlglot_dialect(dialect))


def _instant(family: str, as_of: datetime, digits: int) -> str:
    utc = as_of.astimezone(UTC).replace(tzinfo=None) if as_of.tzinfo else as_of
    if family == "sqlite":  # whose clock is in UTC, and whose dates are text
        return f"'{utc.isoformat(' ', 'milliseconds')}'"
    if family == "mysql":  # whose clock gives a DATETIME in the session's zone, cut to the digits that are asked for
        literal = f"TIMESTAMP('{utc.isoformat(' ', 'microseconds')[: 20 + digits].rstrip('.')}')"
        return f"CONVERT_TZ({literal}, '+00:00', @@session.time_zone)" if as_of.tzinfo else literal
    return f"CAST('{as_of.isoformat(' ')}' AS {_INSTANT_TYPES.get(family, 'TIMESTAMPTZ')})"
