"""Reads a query into a form in which its parts can be compared and exchanged, and writes that form back.

In that form every column names its source, no clause refers to a result column by alias or number, and USING is spelled
out as ON. Each node notes in `meta` how it was written, so that `write` can give the author's own spelling back.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import count

import sqlglot
from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from runner.diagnosis.repair.nodes import Node, key, unwrapped
from runner.diagnosis.repair.sources import NAMELESS, SchemaIndex, Source, cte_of, first_select, sources
from runner.warehouse.statement import sqlglot_dialect

MOST_NODES = 20_000  # far above a real query; a tree is copied for every candidate
_UNNAMED = "_unnamed"  # starts the alias of a subquery that was written without one
_BORROWED = "_reference"  # starts every alias of the reference, so that none can clash with the agent's


def parse(sql: str, dialect: str, schema: SchemaIndex, *, as_reference: bool = False) -> exp.Query | None:
    """None unless it is one query that can be read. A reference has no CTEs after this, so each part stands alone."""
    try:
        trees = [tree for tree in sqlglot.parse(sql, sqlglot_dialect(dialect)) if tree and tree.key != "semicolon"]
    except (SqlglotError, RecursionError):
        return None
    if len(trees) != 1 or not isinstance(tree := unwrapped(trees[0]), exp.Query):
        return None
    tree.pop()
    for node in list(tree.walk()):
        node.meta.clear()  # positions in the text, which only make copies slow
        node.comments = None
        if isinstance(node, exp.Placeholder) and node.name == "as_of":
            node.replace(exp.var(":as_of"))
    if _size(tree) > MOST_NODES or (as_reference and not _inline_ctes(tree)):
        return None
    _name_sources(tree)
    for select in reversed(list(tree.find_all(exp.Select))):
        _spell_out_using(select, schema)
    for mention, item in [*_qualify(tree, schema, dialect), *_numbered_keys(tree)]:
        _spell_out(mention, item, dialect)
    if as_reference:
        _borrow_aliases(tree)
    return tree


def write(tree: Node, dialect: str, ambiguous: Collection[str] = ()) -> str:
    """This changes the tree. Columns that are named in `ambiguous` stay qualified."""
    keep = set(ambiguous)
    for join in tree.find_all(exp.Join):
        if (using := join.meta.get("using")) and join.args.get("on") and key(join.args["on"]) == join.meta["on"]:
            join.set("on", None)
            join.set("using", [exp.to_identifier(name, quoted=quoted) for name, quoted in using.values()])
        else:
            keep.update(using or ())
    for node in [node for node in tree.walk() if "written" in node.meta]:
        _refer_to_result(node)
    for select in list(tree.find_all(exp.Select)):
        return_aliases(select)
    for column in tree.find_all(exp.Column):
        if column.table.startswith(_UNNAMED) or (column.meta.get("bare") and column.name.lower() not in keep):
            column.set("table", None)
    return generate(tree, dialect, pretty=True)


def generate(tree: Node, dialect: str, *, pretty: bool = False) -> str:
    """This changes the tree. Unlike sqlglot, it writes `x NOT IN` and `x IS NOT` as people do."""
    generator = sqlglot_dialect(dialect).generator(pretty=pretty, unsupported_level=ErrorLevel.IGNORE)
    holder = exp.Paren(this=tree)
    for negation in reversed(list(holder.find_all(exp.Not))):
        test = negation.this
        if isinstance(test, exp.In | exp.Between) and isinstance(test.this, exp.Column):
            negation.replace(test).set("this", exp.var(f"{generator.sql(test.this)} NOT"))
        elif isinstance(test, exp.Is) and isinstance(test.expression, exp.Null) and not test.args.get("negate"):
            negation.replace(test).set("expression", exp.Not(this=exp.null()))
    return generator.generate(holder.this.pop(), copy=False)


def _size(tree: Node) -> int:
    return sum(1 for _ in tree.walk())


def _inline_ctes(tree: exp.Query) -> bool:
    """False if that would make the tree too large. A recursive WITH stays as it is."""
    size = _size(tree)
    for clause in reversed(list(tree.find_all(exp.With))):
        if clause.recursive or not clause.parent:
            continue
        for cte in clause.expressions:
            for table in [each for each in clause.parent.find_all(exp.Table) if cte_of(each) is cte]:
                if (size := size + _size(cte)) > MOST_NODES:
                    return False
                alias = cte.args["alias"].copy()
                alias.set("this", (table.args.get("alias") or table).this.copy())
                table.replace(exp.Subquery(this=cte.this.copy(), alias=alias)).meta["name"] = cte.alias
        clause.pop()
    return True


def _name_sources(tree: exp.Query) -> None:
    numbers = count(1)
    for source in [source for select in tree.find_all(exp.Select) for source in sources(select)]:
        if not source.alias:
            source.node.set("alias", exp.TableAlias(this=exp.to_identifier(f"{_UNNAMED}{next(numbers)}")))
        elif not isinstance(source.node, exp.Table):
            source.node.meta.setdefault("name", source.node.alias)


def _qualify(tree: exp.Query, schema: SchemaIndex, dialect: str) -> list[tuple[Node, Node]]:
    """Return the names that refer to a result column and not to a source, each with that column."""
    visible = {id(select): [(s, schema.columns(s)) for s in sources(select)] for select in tree.find_all(exp.Select)}
    mentions: list[tuple[Node, Node]] = []
    resolved: list[tuple[Node, Source]] = []
    for column in list(tree.find_all(exp.Column)):
        scopes = _scopes(column)
        if not scopes or column.is_star:
            continue
        found = [[each for each, names in visible[id(scope)] if _holds(each, names, column)] for scope in scopes]
        item = None if column.table else _item_named(scopes[0], column)
        if item and (not found[0] or _is_key_of(column, exp.Order)):
            mentions.append((column, item))
        elif source := next((each[0] for each in found if each), None):
            resolved.append((column, source))
            name = column.name.lower()
            _note_namesakes(column, source, [[s for s, names in visible[id(each)] if name in names] for each in scopes])
            if dialect == "postgresql" and source.table:
                _spell_as_declared(column, schema.columns(source))
            if not column.table:
                merged = any(column.name.lower() in each.join.meta.get("using", ()) for each in found[0] if each.join)
                column.meta["bare"] = len(found[0]) < 2 or merged  # an ambiguous name is an error, which this fixes
                column.set("table", source.identifier)
        elif dialect == "sqlite" and not column.table and column.this.args.get("quoted"):  # SQLite reads it as text
            column.replace(exp.Literal.string(column.name))
    for node, holder in resolved:
        node.meta.update(table=holder.name, origin=_origin(holder, node.name.lower(), schema))
        if isinstance(holder.query, exp.Select) and not sources(holder.query):  # a CTE of parameters
            item = schema.columns(holder).get(node.name.lower())
            node.meta["value"] = item.unalias().copy() if item and not item.find(exp.Column) else None
    return mentions


def _note_namesakes(column: exp.Column, source: Source, holders: Sequence[Sequence[Source]]) -> None:
    """Note what a sentence must qualify it with. `holders` have such a column, and are listed by scope."""
    beside = next((scope for scope in holders if source in scope), [])
    twins = [s for scope in holders for s in scope if s.name.lower() == source.name.lower() and s.alias != source.alias]
    compared = column.parent.iter_expressions() if isinstance(column.parent, exp.Predicate) else ()
    if {each.alias for each in twins} & {each.text("table").lower() for each in compared}:
        column.meta["alias"] = source.node.meta["alias"] = source.alias  # needed only beside the other column
    if any(each in beside for each in twins):
        column.meta["shown"] = source.node.meta["alias"] = source.alias
    elif len(beside) > 1 and column.name.lower() == "id" and source.table:
        column.meta["shown"] = source.name


def _spell_as_declared(column: exp.Column, declared: Mapping[str, Node]) -> None:
    """In PostgreSQL a name in the wrong letter case is an error, which this fixes."""
    read_as = column.name if column.this.args.get("quoted") else column.name.lower()
    if (right := declared.get(column.name.lower())) and right.name != read_as:
        column.set("this", right.this.copy())


def _numbered_keys(tree: exp.Query) -> Iterator[tuple[Node, Node]]:
    """Each number in GROUP BY or ORDER BY, with the result column that it stands for."""
    for number in tree.find_all(exp.Literal):
        if number.is_int and (_is_key_of(number, exp.Order) or _is_key_of(number, exp.Group)):
            items = _scopes(number)[0].expressions
            if 0 < int(number.name) <= len(items) and not any(item.is_star for item in items):
                yield number, items[int(number.name) - 1]


def _spell_out(mention: Node, item: Node, dialect: str) -> None:
    meant = item.unalias().copy()
    if isinstance(mention.parent, exp.Binary) and isinstance(meant, exp.Binary):
        meant = exp.Paren(this=meant)
    # PostgreSQL rejects an alias anywhere else, which this fixes.
    if dialect != "postgresql" or _is_key_of(mention, exp.Order) or _is_key_of(mention, exp.Group):
        meant.meta["written"] = "number" if mention.is_int else "alias"
    mention.replace(meant)


def _origin(source: Source, name: str, schema: SchemaIndex) -> str:
    """Such as "orders.status", even for a column that a CTE passes on."""
    if not source.query:
        return f"{source.table}.{name}" if source.table else name
    item = unwrapped(schema.columns(source).get(name) or exp.null())
    inner = (each for each in sources(first_select(source.query)) if each.alias == item.text("table").lower())
    found = next(inner, None) if isinstance(item, exp.Column) else None
    return _origin(found, item.name.lower(), schema) if found else name


def _scopes(node: Node) -> list[exp.Select]:
    """The SELECTs around it, nearest first. The ORDER BY of a UNION is in none."""
    found: list[exp.Select] = []
    while node.parent:
        node = node.parent
        if isinstance(node, exp.Select):
            found.append(node)
        elif isinstance(node, exp.SetOperation) and not found:
            break
    return found


def _holds(source: Source, names: Collection[str], column: exp.Column) -> bool:
    return source.alias == column.table.lower() if column.table else column.name.lower() in names


def _item_named(select: exp.Select, column: exp.Column) -> Node | None:
    for item in select.expressions:
        if any(each is column for each in item.find_all(exp.Column)):
            return None  # an item may refer only to those before it
        if item.alias.lower() == column.name.lower():
            found: Node = item
            return found
    return None


def _is_key_of(node: Node, clause: type[Node]) -> bool:
    parent = node.parent.parent if isinstance(node.parent, exp.Ordered) else node.parent
    return isinstance(parent, clause) and isinstance(parent.parent, exp.Select)


def _spell_out_using(select: exp.Select, schema: SchemaIndex) -> None:
    found = sources(select)
    for place, source in enumerate(found):
        if not (source.join and (using := source.join.args.get("using"))):
            continue
        equalities = []
        for name in (each.this if isinstance(each, exp.Column) else each for each in using):
            left = next((each for each in found[:place] if name.name.lower() in schema.columns(each)), found[0])
            equalities.append(exp.column(name, left.identifier).eq(exp.column(name, source.identifier)))
        source.join.set("using", None)
        source.join.set("on", exp.and_(*equalities))
        spelling = {each.name.lower(): (each.name, bool(each.args.get("quoted"))) for each in using}
        source.join.meta.update(using=spelling, on=key(source.join.args["on"]))


def _borrow_aliases(tree: exp.Query) -> None:
    numbers = count(1)
    for select in reversed(list(tree.find_all(exp.Select))):  # the innermost first, since its names hide the others
        for source in sources(select):
            source.node.meta["name"] = source.name
            _rename(select, source, f"{_BORROWED}{next(numbers)}")
    for node in tree.walk():
        for note in ("bare", "using"):
            node.meta.pop(note, None)
        if not _is_key_of(node, exp.Order):  # elsewhere, the agent's alias might be taken for a table's column
            node.meta.pop("written", None)


def _rename(select: exp.Select, source: Source, alias: str) -> None:
    old = source.alias
    for column in select.find_all(exp.Column):
        if column.table.lower() == old:
            column.set("table", exp.to_identifier(alias))
            column.set("db", None)
            column.set("catalog", None)
    clause = source.node.args.get("alias") or exp.TableAlias()
    clause.set("this", exp.to_identifier(alias))
    source.node.set("alias", clause)


def return_aliases(select: exp.Select) -> None:
    """Name each source that came from the reference after its table, unless the reference reads that twice."""
    for source in sources(select):
        if source.alias.startswith(_UNNAMED):
            source.node.set("alias", None)
        elif source.alias.startswith(_BORROWED):
            taken = {each.table.lower() for each in select.find_all(exp.Column)} | {s.alias for s in sources(select)}
            name = source.node.meta.get("alias") or source.name.lower().replace(NAMELESS, "subquery")
            alias = next(each for n in count(1) if (each := name if n == 1 else f"{name}_{n}") not in taken)
            _rename(select, source, alias)
            if alias == source.table and not source.node.this.args.get("quoted"):
                source.node.set("alias", None)


def _refer_to_result(node: Node) -> None:
    """Write it by its alias or number again, if the SELECT still has such a column."""
    for number, item in enumerate(scopes[0].expressions if (scopes := _scopes(node)) else (), 1):
        if any(each is node for each in item.walk()):
            return
        if key(item) == key(node):
            if node.meta["written"] == "number" and not any(each.is_star for each in scopes[0].expressions):
                node.replace(exp.Literal.number(number))
            elif item.alias:
                node.replace(exp.column(item.args["alias"]))
            return
