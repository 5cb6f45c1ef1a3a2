"""A TensorFlow graph that is computed as it grows, so that each step sees its operands' values."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from differential import trace

from .recipe import Case, Dice, Expected, UnsuitableError, choose_results, list_steps
from .tensorflow_ops import INTEGERS

MOST_ELEMENTS = 100_000

# A rounded value may be off by this share of the largest magnitude that led to it. Magnitudes are
# kept low, or the bound would hide real faults.
TOLERANCE = 1e-4
LARGEST_ROUNDED = 50

# Only some backends flush subnormal numbers.
SMALLEST = 1e-18


@dataclass(eq=False)
class Value:
    origin: int
    kind: str
    array: np.ndarray
    operands: tuple = ()
    compute: object = None
    error: float = 0

    @property
    def shape(self):
        return self.array.shape

    @property
    def dtype(self):
        return self.array.dtype

    @property
    def rank(self):
        return self.array.ndim

    @property
    def is_exact(self):
        """Only such a value may be compared or converted, where a last bit could change much."""
        return self.error == 0


def magnitudes(array):
    return np.abs(array[np.isfinite(array) & (array != 0)].astype(np.float64))


class Graph:
    def __init__(self, recipe):
        self.dice, self.origin, self.kind = Dice(recipe.seed, 1), 0, None
        self.seed = recipe.seed
        self.values = []
        is_unusual = recipe.theme == "elementwise" and self.dice.chance(0.7)
        dtype = self.dice.pick([np.float32] * 4 + INTEGERS) if is_unusual else np.float32
        self.values.append(self.input(recipe.shape, dtype, has_extremes=is_unusual))

    def array(self, shape, dtype, has_extremes=False):
        dice, dtype = self.dice, np.dtype(dtype)
        if dtype.kind == "f":
            usual = dice.floats(*shape)
            extremes = [np.nan, np.inf, -np.inf, 0, -0.0, 1]
        else:
            limits = np.iinfo(dtype)
            usual = dice.integers(*shape, low=max(limits.min, -20), high=20, dtype=dtype)
            extremes = [limits.min, limits.min + 1, limits.max - 1, limits.max]
        unusual = dice.generator.choice(np.array(extremes, dtype), shape)
        return np.where(has_extremes & (dice.floats(*shape) > 0.6), unusual, usual)

    def input(self, shape, dtype, has_extremes=False):
        """It joins the graph with the first step that reads it."""
        return self.feed(self.array(shape, dtype, has_extremes))

    def feed(self, array):
        return Value(self.origin + 1, "input", np.asarray(array))

    def latest(self, suits):
        return self.dice.latest_of([value for value in self.values if suits(value)])

    def any(self, suits):
        return self.dice.any_of([value for value in self.values if suits(value)])

    def add(self, compute, *operands, rounds=True):
        """`compute` takes a tensor for each operand. Unless it `rounds`, its bits are defined."""
        array = np.asarray(compute(*(tf.constant(operand.array) for operand in operands)))
        error = 0
        if array.dtype.kind == "f" and (rounds or not all(x.is_exact for x in operands)):
            floats = [array, *(x.array for x in operands if x.dtype.kind == "f")]
            largest = max(magnitudes(x).max(initial=0.01) for x in floats)
            error = max(TOLERANCE * largest, *(x.error for x in operands))
        is_tiny = magnitudes(array).min(initial=1) < SMALLEST
        if array.size > MOST_ELEMENTS or error > TOLERANCE * LARGEST_ROUNDED or is_tiny:
            raise UnsuitableError
        self.values += [x for x in dict.fromkeys(operands) if x not in self.values]
        self.values.append(Value(self.origin, self.kind.__name__, array, operands, compute, error))

    def save(self, folder):
        inputs = [value for value in self.values if not value.operands]
        results = choose_results(self.values)

        def function(*tensors):
            known = dict(zip(inputs, tensors, strict=True))
            for value in self.values:
                if value.operands:
                    known[value] = value.compute(*(known[x] for x in value.operands))
            return [known[value] for value in results]

        open_axes = [self.choose_open_axes(value) for value in inputs]
        shapes = [
            [None if axis in axes else extent for axis, extent in enumerate(value.shape)]
            for value, axes in zip(inputs, open_axes, strict=True)
        ]
        traced = trace(function, *(value.array for value in inputs), shapes=shapes)
        return Case(
            traced.save(folder / "model.pb"),
            {name: value.array for name, value in zip(traced.inputs, inputs, strict=True)},
            {n: Expected(x.array, x.error) for n, x in zip(traced.outputs, results, strict=True)},
            dict(zip(traced.inputs, open_axes, strict=True)),
            list_steps(self.values),
        )

    def choose_open_axes(self, value):
        dice = Dice(self.seed, value.origin, 2)
        share = dice.pick([0, 0.5, 1])
        return [axis for axis in range(value.rank - 1) if dice.chance(share) and value.shape[axis]]
