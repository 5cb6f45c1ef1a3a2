"""Quantised TFLite networks. Under `exact`, no bit of their results may differ."""

from dataclasses import dataclass, replace

import numpy as np

from flat_model import SAME, VALID, Kind, Model, Tensor

from .recipe import (
    CHANNELS,
    Case,
    Dice,
    Expected,
    UnsuitableError,
    choose_results,
    list_steps,
    take_steps,
)

MOST_ELEMENTS = 100_000


@dataclass(eq=False)
class Value:
    origin: int
    kind: str
    tensor: Tensor
    shape: tuple
    operands: tuple = ()

    @property
    def dtype(self):
        return self.tensor.kind.dtype


def quantisation(dice, dtype):
    """All have about the same range, so that values neither fade nor saturate along a chain."""
    limits = np.iinfo(dtype)
    scale = float(dice.floats(low=3, high=6)) / (limits.max - limits.min)
    middle = (limits.min + limits.max + 1) // 2
    near = [middle + dice.between(-40, 40)] * 5
    zero_point = dice.pick([*near, middle, limits.min, limits.min, limits.max])
    return Kind(dtype, scale, 0 if dtype == "int16" else zero_point)


class Graph:
    def __init__(self, recipe, folder):
        self.dice, self.origin, self.kind = Dice(recipe.seed, 1), 0, None
        self.model = Model(folder / "model.tflite")
        kind = quantisation(self.dice, self.dice.pick(["int8"] * 5 + ["uint8"] * 4 + ["int16"]))
        self.open_axes = self.dice.pick([[], [0], [1, 2], [0, 1, 2]])
        tensor = self.model.input(*recipe.shape, kind=kind, open_axes=self.open_axes)
        tensor.feeds = [self.array(recipe.shape, kind.dtype)]
        self.values = [Value(0, "input", tensor, recipe.shape)]

    def array(self, shape, dtype):
        limits = np.iinfo(dtype)
        return self.dice.integers(*shape, low=limits.min, high=limits.max, dtype=dtype)

    def latest(self):
        return self.dice.latest_of(self.values)

    def weights(self, x, shape, axis):
        """A tensor of weights with outputs along `axis`, and one of biases."""
        outputs, is_unsigned = shape[axis], x.dtype == "uint8"
        peak = self.dice.pick([127, 127, 127, 7])
        zero_point = self.dice.pick([128, 121, 140]) if is_unsigned else 0
        values = self.dice.integers(*shape, low=-peak, high=peak) + zero_point
        channels = [outputs] if not is_unsigned and self.dice.chance(0.7) else []
        scale = self.dice.floats(*channels, low=1, high=2) / peak
        scale = np.float32(scale / np.sqrt(values.size / outputs))
        kind = Kind("uint8" if is_unsigned else "int8", scale, zero_point, axis)
        step = scale * np.float32(x.tensor.kind.scale)
        bias_kind = Kind("int64" if x.dtype == "int16" else "int32", step)
        return (
            self.model.constant(np.minimum(values, 255), kind),
            self.model.constant(self.dice.floats(outputs) / step / 2, bias_kind),
        )

    def add(self, op, operands, *constants, shape, out=None, **options):
        if np.prod(shape) > MOST_ELEMENTS:
            raise UnsuitableError
        tensor = self.model.op(op, *(x.tensor for x in operands), *constants, out=out, **options)
        self.values.append(Value(self.origin, op, tensor, tuple(shape), tuple(operands)))
        return self.values[-1]

    def add_rescaled(self, op, operands, *constants, **options):
        out = quantisation(self.dice, operands[0].dtype)
        return self.add(op, operands, *constants, out=out, **options)


def window_options(dice, window, can_dilate=True):
    options = {"padding": VALID if window.padding == "VALID" else SAME}
    options |= {"strideH": window.stride, "strideW": window.stride}
    if can_dilate:
        options |= {"dilationHFactor": window.dilation, "dilationWFactor": window.dilation}
    return options | activation(dice)


def activation(dice):
    return {"fusedActivationFunction": dice.pick([0, 0, 0, 1, 2, 3])}


def conv(graph, dice):
    x = graph.latest()
    window, columns = dice.window(x.shape), dice.pick(CHANNELS)
    operands = graph.weights(x, (columns, *window.size, x.shape[3]), 0)
    shape = (x.shape[0], *window.result, columns)
    graph.add_rescaled("CONV_2D", [x], *operands, shape=shape, **window_options(dice, window))


def depthwise(graph, dice):
    x = graph.latest()
    window, multiplier = dice.window(x.shape), dice.pick([1, 1, 1, 2])
    shape = (x.shape[0], *window.result, x.shape[3] * multiplier)
    operands = graph.weights(x, (1, *window.size, shape[3]), 3)
    options = window_options(dice, window) | {"depthMultiplier": multiplier}
    graph.add_rescaled("DEPTHWISE_CONV_2D", [x], *operands, shape=shape, **options)


def dense(graph, dice):
    x = graph.latest()
    columns = dice.pick(CHANNELS)
    operands = graph.weights(x, (columns, x.shape[3]), 0)
    options = activation(dice) | {"keepNumDims": True, "shape": (*x.shape[:3], columns)}
    graph.add_rescaled("FULLY_CONNECTED", [x], *operands, **options)


def pool(graph, dice):
    x = graph.latest()
    window = dice.window(x.shape, can_dilate=False)
    options = window_options(dice, window, can_dilate=False)
    options |= {"filterHeight": window.size[0], "filterWidth": window.size[1]}
    op = dice.pick(["MAX_POOL_2D", "AVERAGE_POOL_2D"])
    graph.add(op, [x], shape=(x.shape[0], *window.result, x.shape[3]), **options)


def arithmetic(graph, dice):
    x = graph.latest()
    op = dice.pick(["ADD", "ADD", "SUB", "MUL"])
    options = activation(dice) | ({} if op == "MUL" else {"potScaleInt16": False})
    if dice.chance(0.8):
        other = dice.any_of([y for y in graph.values if (y.shape, y.dtype) == (x.shape, x.dtype)])
        graph.add_rescaled(op, [x, other], shape=x.shape, **options)
        return
    values = graph.array([dice.pick([1, extent]) for extent in x.shape], x.dtype)
    constant = graph.model.constant(values, quantisation(dice, x.dtype))
    graph.add_rescaled(op, [x], constant, shape=x.shape, **options)


def gate(graph, dice):
    x = graph.latest()
    axes = dice.pick([[1, 2], [1, 2], [3], [1]])
    shape = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]
    mean = graph.add_rescaled("MEAN", [x], axes, shape=shape, keepDims=True)
    graph.add_rescaled("MUL", [x, mean], shape=x.shape)


def unary(graph, dice):
    x = graph.latest()
    op = dice.pick(["RELU", "LOGISTIC", "SOFTMAX", "QUANTIZE", "QUANTIZE"])
    if x.dtype == "int16":
        graph.add_rescaled("RELU" if op == "RELU" else "QUANTIZE", [x], shape=x.shape)
    elif op in ("LOGISTIC", "SOFTMAX"):
        out = Kind(x.dtype, 2**-8, int(np.iinfo(x.dtype).min))
        graph.add(op, [x], shape=x.shape, out=out, **({"beta": 1.0} if op == "SOFTMAX" else {}))
    elif op == "QUANTIZE":
        shift, other = (128, "uint8") if x.dtype == "int8" else (-128, "int8")
        flipped = replace(x.tensor.kind, dtype=other, zero_point=x.tensor.kind.zero_point + shift)
        graph.add(op, [x], shape=x.shape, out=dice.pick([flipped, quantisation(dice, other)]))
    else:
        graph.add_rescaled(op, [x], shape=x.shape)


def join(graph, dice):
    x = graph.latest()
    axis = dice.pick([3, 3, 1, 2])
    other = dice.any_of(
        [
            y
            for y in graph.values
            if y.dtype == x.dtype
            and np.array_equal(np.delete(y.shape, axis), np.delete(x.shape, axis))
        ]
    )
    if other.tensor.kind != x.tensor.kind:
        other = graph.add("QUANTIZE", [other], shape=other.shape, out=x.tensor.kind)
    shape = list(x.shape)
    shape[axis] += other.shape[axis]
    graph.add("CONCATENATION", dice.pick([[x, other], [other, x]]), shape=shape, axis=axis)


def move(graph, dice):
    x = graph.latest()
    batch, height, width, channels = x.shape
    op = dice.pick(["PAD", "PAD", "TRANSPOSE", "SLICE", "RESIZE_NEAREST_NEIGHBOR"])
    if op == "PAD":
        paddings = dice.integers(4, 2, low=0, high=2) * [[0], [1], [1], [dice.chance(0.2)]]
        graph.add(op, [x], paddings, shape=(x.shape + paddings.sum(1)).tolist())
    elif op == "TRANSPOSE":
        graph.add(op, [x], [0, 2, 1, 3], shape=(batch, width, height, channels))
    elif op == "SLICE":
        starts = [0, *(dice.pick([0, extent // 3]) for extent in x.shape[1:])]
        graph.add(op, [x], starts, [-1] * 4, shape=np.subtract(x.shape, starts).tolist())
    else:
        size = [2 * height, 2 * width]
        graph.add(op, [x], size, shape=(batch, *size, channels))


KINDS = [conv] * 6 + [depthwise, arithmetic] * 3 + [dense, pool, gate, unary, join, move]


def build(recipe, folder):
    graph = Graph(recipe, folder)
    take_steps(recipe, graph, KINDS)
    model = graph.model
    model.outputs = [value.tensor for value in choose_results(graph.values)]
    outputs = {name: Expected(array) for name, array in model.run_tflite()[0].items()}
    open_axes = {model.inputs[0].name: graph.open_axes}
    return Case(model.save(), model.feeds(), outputs, open_axes, list_steps(graph.values))
