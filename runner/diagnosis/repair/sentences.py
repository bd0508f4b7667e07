"""Says how one expression differs from another, in the words that an analyst would use."""

from sqlglot import exp

from runner.diagnosis.repair.nodes import Node, key, own_columns, unwrapped
from runner.diagnosis.repair.wording import Finding, column_names, listed

_CLAUSES = (exp.Where, exp.Having, exp.Qualify, exp.Join, exp.Connector)
_VERBS: dict[type[Node], str] = {
    exp.Sum: "sums",
    exp.Avg: "averages",
    exp.Count: "counts",
    exp.Min: "takes the minimum of",
    exp.Max: "takes the maximum of",
    exp.Median: "takes the median of",
}
_OPERATIONS: dict[type[Node], tuple[str, str]] = {
    exp.Div: ("divides by", "divide by"),
    exp.Mul: ("multiplies by", "multiply by"),
    exp.Add: ("adds", "add"),
    exp.Sub: ("subtracts", "subtract"),
}


def of_column(old: Node, new: Node, name: str, *, whole: bool) -> Finding:
    """For a result column, or a part of one. `name` is that column's alias, if it has one."""
    old, new = unwrapped(old), unwrapped(new)
    if special := _of_aggregate(old, new) or _of_arithmetic(old, new, name) or _of_window(old, new, name):
        return special
    if whole and isinstance(old, exp.Column) and isinstance(new, exp.Column):
        shared = f"select {column_names([old])} in place of {column_names([new])}"
        return Finding("selects {0}, where the reference selects {1}", old, new, shared=shared)
    shared = f"compute {name.lower() or _subject(new)} differently"
    if whole and isinstance(new, exp.Column) and "." not in column_names([new]):
        # This is the agent's name for a column of its own subquery, which the reference need not have.
        template = "computes {2} as {0}, and passes with {1}" if name else "selects {0}, and passes with {1}"
    elif whole:
        template = (
            "computes {2} as {0}, where the reference has {1}"
            if name
            else "selects {0}, where the reference selects {1}"
        )
    else:
        template = f"uses {{0}}{_within(name)}, where the reference uses {{1}}"
        old, new = _in_context(old, new)
    return Finding(template, old, new, name, shared="round differently" if isinstance(old, exp.Round) else shared)


def of_condition(old: Node, new: Node, verb: str, shared: str) -> Finding:
    """For a condition, or a part of one, which is then quoted with the comparison that it is in."""
    part = old
    while old.parent and not isinstance(old.parent, _CLAUSES) and not _is_condition(old):
        old = old.parent
    template = f"{verb} {{0}}, where the reference has {{1}}"
    if old is not part:
        copy, theirs = old.copy(), new.root()
        next(b for a, b in zip(old.dfs(), copy.dfs(), strict=True) if a is part).replace(new.copy())
        new = copy
        if key(new) not in map(key, theirs.find_all(type(new))):  # the rest of it differs too, but need not change
            template = f"{verb} {{0}}, and passes with {{1}}"
    if key(old).lower() == key(new).lower():
        template = f"{template}; only the letter case differs"
        return Finding(template, old, new, shared=("have a value in the wrong letter case", shared))
    return Finding(template, old, new, shared=shared)


def _is_condition(node: Node) -> bool:
    return isinstance(unwrapped(node), exp.Predicate | exp.Connector | exp.Not) and not isinstance(node.parent, exp.Not)


def _of_aggregate(old: Node, new: Node) -> Finding | None:
    for _ in range(2):  # from a column up to DISTINCT, and from there to the aggregate
        if isinstance(old, exp.Column | exp.Star | exp.Distinct) and old.parent and new.parent:
            old, new = old.parent, new.parent
    if type(old) not in _VERBS or type(new) not in _VERBS:
        return None

    def taken(node: Node) -> tuple[str, Node | str]:
        if isinstance(node.this, exp.Distinct):
            return f"{_VERBS[type(node)]} distinct", listed(node.this.expressions)
        return _VERBS[type(node)], "rows" if node.this is None or node.this.is_star else node.this

    (verb, ours), (other_verb, theirs) = taken(old), taken(new)
    if type(old) is not type(new):
        shared = f"use {old.key.upper()} in place of {new.key.upper()}"
    elif verb != other_verb:
        shared = f"{'lack' if 'distinct' in other_verb else 'add'} DISTINCT in {new.key.upper()}"
    else:
        shared = f"aggregate {_subject(old)} in place of {_subject(new)}"
    should = f"{other_verb} {{1}}"
    if isinstance(ours, Node) and isinstance(theirs, Node) and key(ours) == key(theirs) and "distinct" not in should:
        should = f"{other_verb} it".replace("the m", "its m").replace(" of it", "")
    if (verb, other_verb) == ("counts", "counts distinct"):
        verb = "counts all" if isinstance(ours, str) else "counts every"
    elif verb == f"{other_verb} distinct":
        should = "counts all rows" if isinstance(theirs, str) else f"{other_verb} every {{1}}"
    return Finding(f"{verb} {{0}}, where the reference {should}", ours, theirs, shared=shared)


def _of_arithmetic(old: Node, new: Node, name: str) -> Finding | None:
    within, scale = _within(name), f"scale {_subject(old)} wrongly"
    if old.is_number and new.is_number and (verb := _operation(old)):
        if old.is_int and old.to_py() == new.to_py():
            template = f"{verb} the whole number {{0}}{within}, so a fraction is lost, where the reference has {{1}}"
            return Finding(template, old, new, name, shared="lose a fraction in a division")
        template = f"{verb} {{0}}{within}, where the reference {_operation(new) or 'has'} {{1}}"
        return Finding(template, old, new, name, shared=scale)
    for longer, shorter in ((old, new), (new, old)):
        if step := _extra_step(longer, shorter, name):
            does, do, operand, shared = step
            said = f"{does}, which the reference does not" if longer is old else f"does not {do}, as the reference does"
            return Finding(said, operand, "", name, shared=shared)
    return None


def _extra_step(longer: Node, shorter: Node, name: str) -> tuple[str, str, Node | str, str] | None:
    """If one expression is the other with one more operation: two forms of its verb, its operand, and `shared`."""
    if isinstance(longer, exp.Round) and key(longer.this) == key(shorter):
        return "rounds {0}", "round {0}", f"the column {name}" if name else shorter, "round differently"
    if type(longer) not in _OPERATIONS:
        return None
    sides = [(longer.this, longer.expression)]
    sides += [(longer.expression, longer.this)] if isinstance(longer, exp.Mul | exp.Add) else []
    operand = next((other for one, other in sides if key(one) == key(shorter)), None)
    if operand is None:
        return None
    does, do = (f"{verb} {{0}}{_within(name)}" for verb in _OPERATIONS[type(longer)])
    scales = isinstance(longer, exp.Div | exp.Mul)
    shared = (
        f"scale {_subject(shorter)} wrongly" if scales else f"compute {name.lower() or _subject(shorter)} differently"
    )
    return does, do, operand, shared


def _of_window(old: Node, new: Node, name: str) -> Finding | None:
    one, other = (each if isinstance(each, exp.Window) else each.find_ancestor(exp.Window) for each in (old, new))
    if not (one and other) or key(one.this) != key(other.this):
        return None
    subject = name or one.this
    ours, theirs = (each.args.get("partition_by") or [] for each in (one, other))
    if sorted(map(key, ours)) != sorted(map(key, theirs)):
        does, should = (f"for each {{{n}}}" if keys else "with no partition" for n, keys in ((1, ours), (2, theirs)))
        template = f"computes {{0}} {does}, where the reference computes it {should}"
        return Finding(template, subject, listed(ours), listed(theirs), shared="partition a window differently")
    ours, theirs = (each.args["order"].expressions if each.args.get("order") else [] for each in (one, other))
    if ours and theirs and list(map(key, ours)) != list(map(key, theirs)):
        template = "sorts the window of {0} by {1}, where the reference sorts it by {2}"
        return Finding(template, subject, listed(ours), listed(theirs), shared="sort a window differently")
    return Finding("uses {0}, where the reference uses {1}", one, other, shared="use another window")


def _within(name: str) -> str:
    return " in the column {2}" if name else ""


def _in_context(old: Node, new: Node) -> tuple[Node, Node]:
    """A constant says little alone, so it is quoted with the comparison or the call that it is in."""
    small = (exp.Literal, exp.Null, exp.Boolean, exp.Var, exp.DataType, exp.Interval, exp.Cast)
    while isinstance(old, small) and old.parent and new.parent and type(old.parent) is type(new.parent):
        if isinstance(old.parent, exp.Alias | exp.Select):
            break
        old, new = old.parent, new.parent
    if isinstance(old, exp.If | exp.Where):
        return old.find_ancestor(exp.Case, exp.Filter) or old, new.find_ancestor(exp.Case, exp.Filter) or new
    return old, new


def _operation(operand: Node) -> str | None:
    parent = operand.parent
    is_operand = operand.arg_key == "expression" or isinstance(parent, exp.Mul)
    return _OPERATIONS[type(parent)][0] if parent and is_operand and type(parent) in _OPERATIONS else None


def _subject(node: Node) -> str:
    """The columns of the nearest expression around it that has any."""
    while not own_columns(node) and node.parent and not isinstance(node.parent, exp.Query):
        node = node.parent
    return column_names([node]) if own_columns(node) else "a count"
