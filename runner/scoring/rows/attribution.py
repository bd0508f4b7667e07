"""Whether prose gives a label the number of another row.

Prose can put the two together in many ways, so only a clear exchange counts: the label's own number is never beside
it, that number is beside another label, and another row's number is next to this one.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple


class Mention(NamedTuple):
    place: int  # in the text
    end: int
    label: Hashable


class Attribution:
    """The mentions of one column of labels and one of numbers."""

    def __init__(
        self, labels: Sequence[Mention], numbers: Mapping[Hashable, set[int]], sentence_starts: Sequence[int]
    ) -> None:
        """`labels` and `sentence_starts` are in order. `numbers` has the places where each is stated."""
        in_labels = {place for each in labels for place in range(each.place, each.end)}  # as in "Store 2"
        self._places = {number: sorted(found - in_labels) for number, found in numbers.items()}
        places = sorted(set().union(*numbers.values()) - in_labels)
        starts = [each.place for each in labels]
        self._beside = defaultdict[Hashable, list[range]](list)
        self._with_numbers = set[Hashable]()  # the labels that are next to some number
        self._labelled = set[int]()  # the places of the numbers that are next to some label
        done, end = 0, max([*places, *starts], default=0) + 1
        # Labels with no number between them share the numbers on both sides, as in "A and B sold 1 and 2".
        for _, found in groupby(labels, lambda each: bisect_left(places, each.place)):
            group = list(found)
            first, last = group[0], group[-1]
            sentence = sentence_starts[bisect_right(sentence_starts, first.place) - 1]
            before = range(max(sentence, starts[done - 1] if done else 0), first.place)
            done += len(group)
            after = range(last.place, starts[done] if done < len(starts) else end)
            for each in group:
                self._beside[each.label] += before, after
            for label, span in ((first.label, before), (last.label, after)):
                if within := places[bisect_left(places, span.start) : bisect_left(places, span.stop)]:
                    self._with_numbers.add(label)
                    self._labelled.update(within)

    def is_exchanged(self, label: Hashable, number: Hashable) -> bool:
        places = self._places[number]
        if any(bisect_left(places, span.start) < bisect_left(places, span.stop) for span in self._beside[label]):
            return False
        return label in self._with_numbers and not self._labelled.isdisjoint(places)
