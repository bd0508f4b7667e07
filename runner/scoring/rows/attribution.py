"""Whether prose gives a label the number of another row.

Prose can put the two together in many ways, so only a clear exchange counts: the label's own number is never beside
it, that number is beside another label, and another row's number is next to this one.
"""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

_AND = re.compile(r",? (?:and |& )?")
_CELL_BORDER = re.compile(r" ?\| ?")
_GIVES = re.compile(r" ?[:|=–—-]| ?\([^ )]+\)| (?:has|had|have|with|at|sold|made|is|was) ")
_CLAUSE_END = re.compile(r", | and | but ")


class Mention(NamedTuple):
    place: int  # in the text
    end: int
    label: str


class Attribution:
    """The mentions of one column of labels and one of numbers."""

    def __init__(
        self, text: str, labels: Sequence[Mention], numbers: Mapping[str, set[int]], sentence_starts: Sequence[int]
    ) -> None:
        """`labels` and `sentence_starts` are in order. `numbers` has the places where each is stated."""
        self._text, self._labels, self._sentence_starts = text, labels, sentence_starts
        self._in_labels = in_labels = {
            place for each in labels for place in range(each.place, each.end)
        }  # as in "Store 2"
        self._places = {number: sorted(found - in_labels) for number, found in numbers.items()}
        places = sorted(set().union(*numbers.values()) - in_labels)
        starts = [each.place for each in labels]
        self._beside = defaultdict[str, list[range]](list)
        self._with_numbers = set[str]()  # the labels that are next to some number
        self._labelled = set[int]()  # the places of the numbers that are next to some label
        done, end = 0, max([*places, *starts], default=0) + 1
        # Labels with no number between them share the numbers on both sides, as in "A and B sold 1 and 2".
        for _, found in groupby(labels, lambda each: bisect_left(places, each.place)):
            group = list(found)
            first, last = group[0], group[-1]
            sentence = self._sentence(first.place).start
            before = range(max(sentence, starts[done - 1] if done else 0), first.place)
            done += len(group)
            after = range(last.place, starts[done] if done < len(starts) else end)
            following = _within(places, after)
            if listed := self._listed(group, following):
                for each, place in zip(listed, following, strict=True):
                    self._beside[each.label].append(range(place, place + 1))
                    self._with_numbers.add(each.label)
                self._labelled.update(following)
                for each in group[: -len(listed)]:
                    self._beside[each.label] += before, after
                continue
            for each in group:
                self._beside[each.label] += before, after
            for label, span in ((first.label, before), (last.label, after)):
                if within := _within(places, span):
                    self._with_numbers.add(label)
                    self._labelled.update(within)

    def is_exchanged(self, label: str, number: str) -> bool:
        places = self._places[number]
        if any(bisect_left(places, span.start) < bisect_left(places, span.stop) for span in self._beside[label]):
            return False
        return label in self._with_numbers and not self._labelled.isdisjoint(places)

    def contradicted(self, own: Mapping[str, str], amounts: Mapping[int, str | None]) -> set[str]:
        """Where rows share a number that is not stated for each, the labels that are plainly given another.

        `own` has each label's number, and `amounts` has the unit of the amount at each place.
        """
        sharing, stated = Counter(own.values()), sorted(amounts.keys() - self._in_labels)
        given, cleared, attached = set[str](), set[str](), set[str]()
        for index, mention in enumerate(self._labels):
            number = own[mention.label]
            if not 0 < len(places := self._places[number]) < sharing[number]:
                continue
            sentence = self._sentence(mention.place)
            stop = self._labels[index + 1].place if index + 1 < len(self._labels) else len(self._text)
            is_joined = index and _AND.fullmatch(self._text, self._labels[index - 1].end, mention.place)
            clause = _CLAUSE_END.search(self._text, mention.end, end := min(stop, sentence.stop))
            others = _within(stated, range(mention.end, clause.start() if clause else end))
            has_other = any(amounts[place] == amounts.get(places[0]) for place in others)
            if _within(places, range(mention.end, stop)):
                cleared.add(mention.label)
                attached.add(number)
            elif has_other and not is_joined and _GIVES.match(self._text, mention.end):
                given.add(mention.label)
            elif _within(places, sentence):
                cleared.add(mention.label)
        return {label for label in given - cleared if own[label] in attached}

    def _listed(self, group: list[Mention], numbers: list[int]) -> list[Mention]:
        """The labels that take these numbers in order: the headings of a table, or a list with "respectively"."""
        listed = group[-len(numbers) :]
        if not 1 < len(numbers) == len(listed):
            return []
        gaps = [self._text[one.end : other.place] for one, other in pairwise(listed)]
        in_order = "respectively" in self._text[listed[-1].end : self._sentence(listed[-1].place).stop]
        return listed if all(map((_AND if in_order else _CELL_BORDER).fullmatch, gaps)) else []

    def _sentence(self, place: int) -> range:
        following = bisect_right(self._sentence_starts, place)
        return range(self._sentence_starts[following - 1], self._sentence_starts[following])


def _within(places: list[int], span: range) -> list[int]:
    return places[bisect_left(places, span.start) : bisect_left(places, span.stop)]
