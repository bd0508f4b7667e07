"""Differences in DISTINCT, ORDER BY and LIMIT."""

from collections.abc import Iterator, Mapping, Sequence

from runner.diagnosis.repair.edits import Draft, Edit, Piece
from runner.diagnosis.repair.expressions import SelectPair
from runner.diagnosis.repair.nodes import Node, key, settings
from runner.diagnosis.repair.wording import Finding, listed


def distinct_edits(pair: SelectPair) -> Iterator[Edit]:
    own, other = pair.own.args.get("distinct"), pair.other.args.get("distinct")
    piece = pair.translate(other) if other else None
    if (own and key(own)) == (piece and key(piece.node)):
        return
    if own and piece:
        finding = Finding("has {0}, where the reference has {1}", own, piece.node, shared="have the wrong DISTINCT ON")
    elif piece:
        finding = Finding("lacks {0}, so rows are repeated", piece.node, shared="lack DISTINCT")
    else:
        finding = Finding("adds {0}, which merges rows that the reference keeps", own or "", shared="add DISTINCT")
    new, needs = piece or (None, ())
    yield Edit(pair.own, "distinct", finding, lambda draft: draft.set(pair.own, "distinct", new), needs)


def order_edits(own: Node, wanted: Piece | None, changed: Mapping[str, str]) -> Iterator[Edit]:
    """`changed` has the keys that the edits of columns replace anyway."""
    ours: list[Node] = own.args["order"].expressions if own.args.get("order") else []
    theirs: list[Node] = wanted.node.expressions if wanted else []

    def same_key(one: Node, other: Node) -> bool:
        return key(other.this) in (key(one.this), changed.get(key(one.this)))

    agree = [same_key(a, b) and settings(a) == settings(b) for a, b in zip(ours, theirs, strict=False)]
    if len(ours) == len(theirs) and all(agree):
        return
    first = agree.index(False) if False in agree else len(agree)
    one, other = ours[first:], theirs[first:]
    if not one:
        template = "does not break ties by {0}" if ours else "does not sort by {0}"
        finding = Finding(template, listed(other), shared="lack a sort key")
    elif not other:
        finding = Finding("sorts by {0}, which the reference does not", listed(one), shared="add a sort key")
    elif same_key(one[0], other[0]):
        finding = _of_direction(one[0], other[0])
    else:
        template = "sorts by {0}, where the reference sorts by {1}"
        finding = Finding(template, listed(one), listed(other), shared="sort by the wrong key")
    new, needs = wanted or (None, ())
    yield Edit(own, "order", finding, lambda draft: draft.set(own, "order", new), needs)


def _of_direction(own: Node, other: Node) -> Finding:
    ways = ["descending" if each.args.get("desc") else "ascending" for each in (own, other)]
    if ways[0] == ways[1]:
        ways = ["with nulls first" if each.args.get("nulls_first") else "with nulls last" for each in (own, other)]
    template = f"sorts by {{0}} {ways[0]}, where the reference sorts {ways[1]}"
    return Finding(template, own.this, shared="sort in the wrong direction")


def limit_edits(own: Node, other: Node) -> Iterator[Edit]:
    ours, theirs = _bounds(own), _bounds(other)
    if [each and key(each) for each in ours] == [each and key(each) for each in theirs]:
        return

    def apply(draft: Draft) -> None:
        for arg in ("limit", "offset"):
            draft.set(own, arg, other.args.get(arg))

    does = f"keeps {_kept(ours, 0)}" if any(ours) else "has no LIMIT"
    template = f"{does}, where the reference keeps {_kept(theirs, 2)}"
    shared = "lack a LIMIT" if not ours[0] else "have the wrong LIMIT" if theirs[0] else "add a LIMIT"
    yield Edit(own, "limit", Finding(template, *(each or "" for each in ours + theirs), shared=shared), apply)


def _bounds(query: Node) -> list[Node | None]:
    """How many rows it keeps, and how many it skips."""
    clauses = (query.args.get(arg) for arg in ("limit", "offset"))
    return [(each.args.get("expression") or each.args.get("count")) if each else None for each in clauses]


def _kept(bounds: Sequence[Node | None], place: int) -> str:
    limit, offset = bounds
    if not limit:
        return f"all rows after the first {{{place + 1}}}" if offset else "all rows"
    rows = "row" if limit.name == "1" else "rows"
    if offset:
        return f"{{{place}}} {rows} after the first {{{place + 1}}}"
    return "only the first row" if limit.name == "1" else f"the first {{{place}}} rows"
