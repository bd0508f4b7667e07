"""The schema of a tracker file."""

import datetime
import math
from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from runner.core.spec import Spec

Normalization = Literal["min-max", "rank", "bounds"]
MissingScores = Literal["worst", "exclude"]
Amount = Annotated[float, Field(ge=0, le=1e15, allow_inf_nan=False)]
Weights = dict[str, float]  # by capability


class Capability(Spec):
    benchmark: str
    version: str
    weight: Amount
    higher_is_better: bool = True
    fit: bool = True  # False for a preference, such as cost, which accuracy says nothing about
    scale: Literal["linear", "log"] = "linear"
    bounds: tuple[FiniteFloat, ...] | None = None

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.bounds is not None:
            if len(self.bounds) != 2 or self.bounds[0] >= self.bounds[1]:
                raise ValueError('"bounds" must be two numbers, the lower first')
            if self.scale == "log" and self.bounds[0] <= 0:
                raise ValueError('on a log scale, "bounds" must be above zero')
        return self


class Score(Spec):
    value: Annotated[float, Field(ge=-1e15, le=1e15, allow_inf_nan=False)]
    version: str | None = None
    source: str | None = None
    date: str | None = None


class ModelFacts(Spec):
    """None means that the fact is not stated."""

    context_window: PositiveInt | None = None
    structured_output: bool | None = None
    tool_calling: bool | None = None
    api_available: bool | None = None
    retention_days: NonNegativeFloat | None = None


class TrackedModel(ModelFacts):
    name: str
    target: str | None = None  # in the config; default: the name
    scores: dict[str, Score] = Field(default_factory=dict)


class Eligibility(Spec):
    """The gates that a model must pass to be ranked."""

    min_context_window: PositiveInt | None = None
    structured_output: bool = False
    tool_calling: bool = False
    api_available: bool = False
    max_retention_days: NonNegativeFloat | None = None

    def failures(self, facts: ModelFacts) -> dict[str, str]:
        """The reason for each failed gate, by its key. A fact that is not stated fails."""
        failed = {}
        if (least := self.min_context_window) is not None:
            if facts.context_window is None:
                failed["minContextWindow"] = "context window not stated"
            elif facts.context_window < least:
                failed["minContextWindow"] = f"context window of {facts.context_window:,} is under {least:,}"
        for key, noun, needed, fact in (
            ("structuredOutput", "structured output", self.structured_output, facts.structured_output),
            ("toolCalling", "tool calling", self.tool_calling, facts.tool_calling),
            ("apiAvailable", "API access", self.api_available, facts.api_available),
        ):
            if needed and not fact:
                failed[key] = f"{noun} not stated" if fact is None else f"no {noun}"
        if (most := self.max_retention_days) is not None:
            if facts.retention_days is None:
                failed["maxRetentionDays"] = "data retention not stated"
            elif facts.retention_days > most:
                failed["maxRetentionDays"] = f"data retention of {facts.retention_days:g} days is over {most:g}"
        return failed


class ScoreSource(Spec):
    """A local file of published figures."""

    type: Literal["csv", "livebench", "litellm"] = "csv"
    file: str
    version: str | None = None
    names: str | None = None  # its column in the alias table; default: its type
    capabilities: tuple[str, ...] | None = None  # csv: read only these
    categories: str | None = None  # livebench: the file that groups its tasks
    scores: dict[str, str] = Field(default_factory=dict)  # by capability, what the publisher calls the figure

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if self.type == "csv" and self.scores:
            raise ValueError('a CSV names its own capabilities; leave out "scores", or state another "type"')
        if self.type != "csv" and self.capabilities:
            raise ValueError(f'a {self.type} source takes "scores" in place of "capabilities"')
        if self.type != "livebench" and self.categories:
            raise ValueError('only a livebench source has "categories"')
        if self.type == "livebench" and not self.scores:
            raise ValueError('a livebench source needs "scores", such as {reasoning: Reasoning}')
        if self.scores and not self.version:
            raise ValueError('a source of "scores" needs a "version"')
        return self


class FitRecord(Spec):
    """Left in the file when revised weights are written."""

    models: PositiveInt
    runs: tuple[str, ...]
    prior: dict[str, Amount]
    weights: dict[str, Amount]


class Tracker(Spec):
    as_of: datetime.datetime | None = None
    normalization: Normalization = "min-max"
    missing_scores: MissingScores = "worst"
    shortlist: PositiveInt = 3
    prior_strength: NonNegativeInt = 10  # the prior counts for as much as this many models
    capabilities: dict[str, Capability]
    gates: Eligibility = Eligibility()
    aliases: str | None = None
    sources: tuple[ScoreSource, ...] = ()
    models: tuple[TrackedModel, ...] = ()
    fitted: FitRecord | None = None

    @property
    def stated_weights(self) -> Weights:
        return {name: capability.weight for name, capability in self.capabilities.items()}

    @property
    def weights(self) -> Weights:
        return shares(self.stated_weights)

    @property
    def fit(self) -> FitRecord | None:
        """The last fit, unless a weight has been edited since, which makes the weights a new prior."""
        fitted = self.fitted
        if fitted and fitted.weights == self.stated_weights and fitted.prior.keys() == fitted.weights.keys():
            return fitted if any(fitted.prior.values()) else None
        return None

    @property
    def prior(self) -> Weights:
        """A fit is always shrunk toward what people stated, or else each round would count the same models again."""
        return shares({name: self.fit.prior[name] for name in self.capabilities}) if self.fit else self.weights


def shares(weights: Weights) -> Weights:
    total = math.fsum(weights.values())
    return {name: weight / total for name, weight in weights.items()}
