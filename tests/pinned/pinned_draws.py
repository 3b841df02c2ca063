"""What every family of pinned pipelines is built from: a case, its operators and its draws."""

import random
from dataclasses import dataclass, field


@dataclass
class Case:
    name: str
    text: str
    variables: list = field(default_factory=list)
    seed: int = 7
    epochs: int = 2
    rank: int = 0
    world: int = 1
    steps: int = 60  # ends an endless pipeline
    pause: int = 1  # the step after which the state is saved
    resumed_world: int = 0  # if not 0, the state is also resumed on this many ranks
    dumped: str = ""  # the columns to ask `dump` for
    device: str = "host"


def op(name, **params):
    """An operator, without the parameters that are None."""
    params = {key: value for key, value in params.items() if value is not None}
    return {name: params} if params else name


class Draw(random.Random):
    def chance(self, p):
        return self.random() < p

    def one(self, *values):
        return self.choice(values)

    def maybe(self, *values):
        return self.choice(values) if self.chance(0.5) else None

    def some(self, values):
        return self.sample(values, self.randint(1, len(values)))

    def size(self, least=6, most=48):
        sides = [self.randint(least, most), self.randint(least, most)]
        return sides if self.chance(0.5) else sides[0]

    def padding(self):
        return [self.randint(0, 9) for _ in range(self.one(1, 2, 4))]


def with_params(operator, **params):
    name, own = (operator, {}) if isinstance(operator, str) else next(iter(operator.items()))
    return op(name, **(own | params))
