"""What a random graph is made from, and what it becomes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

CHANNELS = [1, 2, 3, 5, 8, 16, 17, 24, 33, 48, 70]

# Their number shares no factor with that of any list of options, so every pair comes up.
THEMES = ["images", "quantized", "sequences", "images", "quantized", "elementwise", "mixed"]


class UnsuitableError(Exception):
    """This kind of step has no operand here, or no result that could be checked."""


class Dice:
    def __init__(self, *seeds):
        self.generator = np.random.default_rng(seeds)

    def between(self, least, most):
        return int(self.generator.integers(least, most + 1))

    def pick(self, items):
        return items[self.between(0, len(items) - 1)]

    def chance(self, probability):
        return self.generator.random() < probability

    def floats(self, *shape, low=-1, high=1):
        return np.asarray(self.generator.uniform(low, high, shape), np.float32)

    def integers(self, *shape, low, high, dtype=np.int32):
        return np.asarray(self.generator.integers(low, high, shape, dtype, endpoint=True))

    def any_of(self, values):
        """Each value draws a lot of its own, so the choice stays when another value is removed."""
        if not values:
            raise UnsuitableError
        salt = self.between(0, 2**30)
        return max(values, key=lambda value: Dice(salt, value.origin).generator.random())

    def latest_of(self, values):
        """Mostly the last, which makes chains, and otherwise any, which makes branches."""
        other = self.any_of(values)
        return values[-1] if self.chance(0.8) else other

    def window(self, shape, can_dilate=True):
        """A sliding window over images of this shape."""
        size = self.pick([(3, 3)] * 5 + [(1, 1), (1, 1), (5, 5), (1, 4), (2, 3), (2, 19)])
        stride = self.pick([1, 1, 1, 1, 2, 2, 3])
        dilation = self.pick([1, 1, 1, 2]) if stride == 1 and can_dilate else 1
        shrunk = [n - (taps - 1) * dilation for n, taps in zip(shape[1:3], size, strict=True)]
        is_valid = self.chance(0.3) and min(shrunk) > 0
        result = tuple(-(-extent // stride) for extent in (shrunk if is_valid else shape[1:3]))
        return Window(size, stride, dilation, "VALID" if is_valid else "SAME", result)


@dataclass(frozen=True)
class Window:
    size: tuple
    stride: int
    dilation: int
    padding: str
    result: tuple


@dataclass(frozen=True)
class Recipe:
    """Any of its steps may be left out and any extent lowered, and the graph is still valid."""

    seed: int
    theme: str
    shape: tuple
    """That of the first input."""
    steps: tuple
    """A seed for each step, which adds a layer of one op or a few."""

    @classmethod
    def draw(cls, seed):
        dice = Dice(seed)
        theme = THEMES[seed % len(THEMES)]
        batch = dice.pick([1, 1, 1, 2, 3])
        shape = (batch, dice.between(1, 32), dice.between(1, 20), dice.pick(CHANNELS))
        if theme == "sequences":
            shape = (batch, dice.between(1, 4), *shape[2:])[dice.between(0, 2) :]
        elif theme == "elementwise":
            extents = [0] + [1, 1, 2, 3, 4, 7, 16, 19] * 4
            shape = tuple(dice.pick(extents) for _ in range(dice.between(0, 4)))
        count = min(dice.between(1, 30), dice.between(1, 30))
        return cls(seed, theme, shape, tuple(dice.between(1, 2**30) for _ in range(count)))


@dataclass
class Expected:
    array: np.ndarray
    error: float = 0
    """How far an element may be off."""


@dataclass
class Case:
    """A model file, and what TensorFlow or TFLite makes of its inputs."""

    path: Path
    inputs: dict
    outputs: dict
    open_axes: dict
    """For each input, the axes whose extents the file leaves open."""
    listing: list
    """A line for each step."""

    def save_inputs(self):
        np.savez(self.path.with_name("inputs.npz"), **self.inputs)


def take_steps(recipe, graph, kinds):
    """Calls one of `kinds` that suits the graph for each step, with `graph.dice` set for it."""
    for step in recipe.steps:
        for attempt in range(20):
            graph.dice, graph.origin = Dice(step, attempt), step
            graph.kind = graph.dice.pick(kinds)
            try:
                graph.kind(graph, graph.dice)
                break
            except UnsuitableError:
                continue


def choose_results(values):
    """All computed values that nothing reads, and a few that something does."""
    read = {id(operand) for value in values for operand in value.operands}
    computed = [value for value in values if value.operands] or values[:1]
    return [value for value in computed if id(value) not in read or value.origin % 10 == 0]


def list_steps(values):
    numbers = {id(value): number for number, value in enumerate(values)}
    results = {id(value) for value in choose_results(values)}
    return [
        f"v{numbers[id(value)]}: {value.dtype}{list(value.shape)} = {value.kind}"
        f"({', '.join(f'v{numbers[id(operand)]}' for operand in value.operands)})"
        + (", an output" if id(value) in results else "")
        for value in values
    ]
