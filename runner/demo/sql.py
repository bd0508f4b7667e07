"""From a parsed question to SQL."""

from runner.demo.question import Formula, Question
from runner.demo.vocabulary import DIMENSIONS, HEADINGS, MEASURES, OPERATORS, SECONDS, VALUES


def heading(measure: str) -> str:
    return HEADINGS.get(measure, measure.replace(" ", "_"))


def expression(formula: Formula) -> str:
    return OPERATORS[formula.operator].format(heading(formula.left), heading(formula.right))


def write_sql(question: Question, *, buggy: bool) -> str:
    """Sum each table on its own, then join the sums: joining orders to tickets first would multiply both."""
    groups = _groups(question)
    tables = dict.fromkeys(MEASURES[name].table for name in question.measures)
    sql, *others = (_aggregate(question, table, buggy=buggy) for table in tables)
    if others or question.formula:
        using = f" USING ({', '.join(groups)})" if groups else ""
        formula = question.formula
        extra = f', ROUND({expression(formula)}, 4) AS "{formula.name}"' if formula else ""
        sql = f"SELECT *{extra} FROM ({sql})" + "".join(f" LEFT JOIN ({other}){using}" for other in others)
    if question.ranking:
        figure = question.formula.name if question.formula else heading(question.measures[-1])
        sql += f' ORDER BY "{figure}" {question.ranking}'
    elif groups:
        sql += f" ORDER BY {', '.join(groups)}"
    return f"{sql} LIMIT {question.limit}" if question.limit else sql


def write_sample(question: Question, size: int) -> str:
    table = MEASURES[question.measures[0]].table
    return f"SELECT {table}.* FROM {_source(question, table)} ORDER BY {table}.rowid LIMIT {size}"


def _groups(question: Question) -> list[str]:
    return [*question.dimensions, question.pivot] if question.pivot else [*question.dimensions]


def _aggregate(question: Question, table: str, *, buggy: bool) -> str:
    groups = _groups(question)
    columns = [f"{DIMENSIONS[name]} AS {name}" for name in groups]
    for name in question.measures:
        if MEASURES[name].table == table:
            columns.append(f"{_figure(name, question.unit, buggy=buggy)} AS {heading(name)}")
    sql = f"SELECT {', '.join(columns)} FROM {_source(question, table)}"
    return f"{sql} GROUP BY {', '.join(groups)}" if groups else sql


def _figure(name: str, unit: str | None, *, buggy: bool) -> str:
    measure = MEASURES[name]
    if not measure.unit:
        return measure.sql
    stored = "seconds" if buggy else measure.unit  # the bug: every duration is taken to be stored in seconds
    return f"ROUND({measure.sql} * {SECONDS[stored]} / {SECONDS[unit or measure.unit]}, 2)"


def _source(question: Question, table: str) -> str:
    sql = f"{table} JOIN stores ON stores.id = store_id"
    if table == "orders":
        sql += " JOIN products ON products.id = product_id"
    conditions = ["day >= '{}' AND day < '{}'".format(*question.period)] if question.period else []
    for dimension in dict.fromkeys(VALUES[value] for value in question.values):
        chosen = ", ".join(f"'{value}'" for value in question.values if VALUES[value] == dimension)
        conditions.append(f"{DIMENSIONS[dimension]} IN ({chosen})")
    return f"{sql} WHERE {' AND '.join(conditions)}" if conditions else sql
