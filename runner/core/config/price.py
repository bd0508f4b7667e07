"""What tokens cost."""

from pydantic import NonNegativeFloat

from runner.core.reply import Usage
from runner.core.spec import Spec


class Price(Spec):
    """US dollars for a million tokens. Cached tokens cost as much as other input unless they have a price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    def of(self, usage: Usage) -> float:
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        read = self.input if self.cached_input is None else self.cached_input
        write = self.input if self.cache_write is None else self.cache_write
        input_cost = fresh * self.input + usage.cached_tokens * read + usage.cache_write_tokens * write
        return (input_cost + usage.output_tokens * self.output) / 1e6
