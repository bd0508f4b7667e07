"""The largest one-to-one matching. Sets are the bits of an integer, so a dense graph is as quick as a sparse one."""

from collections.abc import Sequence


def largest_matching(options: Sequence[int]) -> dict[int, int]:
    """Give as many takers as possible an item of their own. Bit `j` of `options[i]` says that `i` may take `j`."""
    holders: dict[int, int] = {}
    free = (1 << max(map(int.bit_length, options), default=0)) - 1
    waiting = list(range(len(options)))
    while waiting:
        search = _Search(options, holders, free)
        left = [taker for taker in waiting if not search.seat(taker)]
        if len(left) == len(waiting):
            break
        waiting, free = left, search.free
    return {taker: item for item, taker in holders.items()}


class _Search:
    """One round of depth-first searches for augmenting paths, which visits each item once (Pothen and Fan)."""

    def __init__(self, options: Sequence[int], holders: dict[int, int], free: int) -> None:
        self.options = options
        self.holders = holders
        self.free = free
        self.unvisited = -1

    def seat(self, taker: int) -> bool:
        """Find this taker an item, moving others along if need be."""
        takers = [taker]
        items: list[int] = []
        while takers:
            options = self.options[takers[-1]]
            if available := options & self.free:
                items.append(_lowest(available))
                self.free ^= 1 << items[-1]
                self.holders.update(zip(items, takers, strict=True))
                return True
            if held := options & self.unvisited:
                items.append(held.bit_length() - 1)
                self.unvisited ^= 1 << items[-1]
                takers.append(self.holders[items[-1]])
            else:
                takers.pop()
                del items[-1:]
        return False


def _lowest(bits: int) -> int:
    return (bits ^ (bits - 1)).bit_length() - 1
