"""What a scenario gives, and the register of scenarios."""
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, field

SCENARIOS = {}


@dataclass
class Figure:
    """`target` bounds the ratio of the averages or, with no baseline, bowout's own. A count of
    rare events takes the mean for its `average`, since the median would hide them."""
    title: str
    unit: str
    baseline_name: str = None
    target: float = None
    ours: list = field(default_factory=list)
    baseline: list = field(default_factory=list)
    average: Callable = statistics.median

    @property
    def score(self):
        ours = self.average(self.ours)
        if not self.baseline or not ours:
            return ours
        return ours / self.average(self.baseline) if self.average(self.baseline) else math.inf

    @property
    def met(self):
        return self.score <= self.target


def scenario(name, repeats):
    def register(function):
        SCENARIOS[name] = (function, repeats)
        return function
    return register
