"""Steps for values of any type, rank and size, with integer extremes, NaN and infinity."""

import numpy as np
import tensorflow as tf

from .recipe import UnsuitableError

INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.int32, np.int64]


def anything(_):
    return True


def has_axes(x):
    return x.rank > 0


def is_float(x):
    return x.dtype.kind == "f"


def is_integer(x):
    return x.dtype.kind in "iu"


def broadcasts_to(shape, result):
    pairs = zip(shape[::-1], result[::-1], strict=False)
    return len(shape) <= len(result) and all(extent in (1, whole) for extent, whole in pairs)


def add_binary(graph, dice, x, op, rounds=False):
    """The other operand is an earlier value, an input or a constant, and may look like a bias."""
    shape = [dice.pick([1, 1, 1, 3] if extent == 1 else [1, extent]) for extent in x.shape]
    shape = shape[dice.between(0, x.rank) :]
    swapped = (lambda x, y: op(y, x)) if dice.chance(0.3) else op
    has_extremes = dice.chance(0.5 if is_integer(x) else 0.1)
    source = dice.pick(["earlier", "earlier", "input", "constant", "constant"])
    if source == "constant":
        constant = graph.array(shape, x.dtype, has_extremes)
        constant = np.full_like(constant, dice.pick([0, 1, 2])) if dice.chance(0.2) else constant
        graph.add(lambda x: swapped(x, tf.constant(constant)), x, rounds=rounds)
        return

    def suits(y):
        return y.dtype == x.dtype and y.is_exact >= x.is_exact and broadcasts_to(y.shape, x.shape)

    other = graph.any(suits) if source == "earlier" else graph.input(shape, x.dtype, has_extremes)
    graph.add(swapped, x, other, rounds=rounds)


def arithmetic(graph, dice):
    ops = [tf.add, tf.add, tf.subtract, tf.multiply, tf.multiply, tf.maximum, tf.minimum]
    add_binary(graph, dice, graph.latest(anything), dice.pick(ops))


def compare(graph, dice):
    test = dice.pick([tf.less, tf.greater_equal, tf.equal, tf.not_equal])
    uses = [lambda x, y: tf.where(test(x, y), x, y + y), lambda x, y: tf.cast(test(x, y), x.dtype)]
    add_binary(graph, dice, graph.latest(lambda x: x.is_exact), dice.pick(uses))


def float_unary(graph, dice):
    x = graph.latest(is_float)
    exact = [tf.abs, tf.negative, tf.square, tf.nn.relu, lambda x: tf.clip_by_value(x, -0.5, 0.7)]
    exact += [tf.floor, tf.math.ceil, tf.round] if x.is_exact else []
    rounded = [
        tf.tanh,
        tf.sigmoid,
        tf.exp,
        tf.math.erf,
        tf.nn.elu,
        tf.nn.softplus,
        tf.nn.leaky_relu,
    ]
    rounded += [lambda x: x / 3, lambda x: tf.math.rsqrt(tf.abs(x) + 1)]
    op = dice.pick(exact + rounded)
    graph.add(op, x, rounds=op in rounded)


def integer_op(graph, dice):
    x = graph.latest(is_integer)

    def divisor(y):
        # Zero is an error, and TensorFlow itself may crash on the lowest number over -1.
        return tf.where((y == 0) | (y == np.array(-1).astype(x.dtype)), x.dtype.type(7), y)

    bits = tf.bitwise
    ops = [bits.bitwise_and, bits.bitwise_or, bits.bitwise_xor, bits.left_shift, bits.right_shift]
    ops += [lambda x, y: x // divisor(y), lambda x, y: x % divisor(y)]
    ops += [lambda x, y: tf.abs(x) - y, lambda x, y: -x * y] if x.dtype.kind == "i" else []
    add_binary(graph, dice, x, dice.pick(ops))


def convert(graph, dice):
    x = graph.latest(lambda x: x.is_exact)
    dtype = dice.pick([*INTEGERS, np.float32, np.float32, np.float32])
    if is_integer(x):
        graph.add(lambda x: tf.cast(x, dtype), x, rounds=False)
    elif np.abs(x.array).max(initial=0) < 1e4:
        graph.add(lambda x: tf.cast(tf.cast(x * 100, tf.int32), dtype), x, rounds=False)
    else:
        raise UnsuitableError


def reduce(graph, dice):
    x = graph.latest(lambda x: has_axes(x) and x.dtype in (np.float32, np.int32, np.int64))
    axis, keeps = dice.between(0, x.rank - 1), dice.chance(0.6)
    axes = [other for other in range(x.rank) if other == axis or dice.chance(0.3)]
    scan = {"exclusive": dice.chance(0.3), "reverse": dice.chance(0.3)}
    sums = [lambda x: tf.reduce_sum(x, axes, keeps), lambda x: tf.cumsum(x, axis, **scan)]
    ops = [*sums, lambda x: tf.reduce_max(x, axes, keeps), lambda x: tf.reduce_min(x, axes, keeps)]
    if x.array.size > 0 and np.isfinite(x.array).all():
        count = dice.between(1, x.shape[-1])
        ops.append(lambda x: tf.math.top_k(x, count).values)
        ops += [lambda x: tf.argmax(x, axis)] if x.is_exact else []
    op = dice.pick(ops)
    graph.add(op, x, rounds=op in sums)


def join(graph, dice):
    x = graph.latest(has_axes)
    axis = dice.pick([x.rank - 1, dice.between(0, x.rank - 1)])

    def suits(y):
        same = y.shape[:axis] == x.shape[:axis] and y.shape[axis + 1 :] == x.shape[axis + 1 :]
        return y.dtype == x.dtype and y.rank == x.rank and same

    parts = [graph.any(suits) for _ in range(dice.pick([1, 1, 2]))]
    parts.insert(dice.between(0, len(parts)), x)
    graph.add(lambda *parts: tf.concat(parts, axis), *parts, rounds=False)


def pad(graph, dice):
    x = graph.latest(has_axes)
    mode = dice.pick(["CONSTANT", "CONSTANT", "CONSTANT", "SYMMETRIC", "REFLECT"])
    limits = [{"SYMMETRIC": n, "REFLECT": n - 1}.get(mode, 3) for n in x.shape]
    if min(limits) < 0:
        raise UnsuitableError
    limits = [min(limit, dice.pick([0, 1, 3])) for limit in limits]
    if x.rank == 4 and dice.chance(0.7):
        limits[0] = limits[3] = 0
    paddings = [[dice.between(0, limit), dice.between(0, limit)] for limit in limits]
    value = dice.pick([0, 0, 1])
    graph.add(lambda x: tf.pad(x, paddings, mode, value), x, rounds=False)


def crop(graph, dice):
    x = graph.latest(has_axes)
    parts = [slice(None, None, -1), slice(None, None, 2), slice(1, None), slice(None, -1)]
    parts += [slice(None, 1), slice(-3, None), slice(-2, None, -2)]
    index = tuple(dice.pick(parts) if dice.chance(0.4) else slice(None) for _ in x.shape)
    graph.add(lambda x: x[index], x, rounds=False)


def transpose(graph, dice):
    x = graph.latest(lambda x: x.rank >= 2)
    moved = x.rank - dice.between(0, 1)
    order = [*dice.generator.permutation(moved), *range(moved, x.rank)]
    graph.add(lambda x: tf.transpose(x, order), x, rounds=False)


def reshape(graph, dice):
    x = graph.latest(anything)
    axis = dice.between(0, x.rank)
    repeats = [dice.pick([1, 1, 2]) for _ in x.shape]

    def merge(x):
        extents = tf.unstack(tf.shape(x))
        extents[axis - 1 : axis + 1] = [extents[axis - 1] * extents[axis]]
        return tf.reshape(x, extents)

    ops = [lambda x: tf.tile(x, repeats)] if x.rank > 0 else []
    ops += [lambda x: tf.expand_dims(x, axis), lambda x: tf.stack([x, x], axis)] * (x.rank < 5)
    ops += [merge] * 3 if 0 < axis < x.rank else []
    graph.add(dice.pick(ops), x, rounds=False)


def index(graph, dice):
    x = graph.latest(lambda x: has_axes(x) and x.array.size > 0)
    axis = dice.between(0, x.rank - 1)
    places = dice.integers(dice.between(1, 5), low=0, high=x.shape[axis] - 1)
    if dice.chance(0.6) or x.dtype not in (np.float32, np.int32):
        graph.add(lambda x, i: tf.gather(x, i, axis=axis), x, graph.feed(places), rounds=False)
        return
    rows = dice.generator.permutation(x.shape[0])[:2, None].astype(np.int32)
    scatter = dice.pick([tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_add])
    graph.add(lambda x, i: scatter(x, i, x[::-1][: len(rows)]), x, graph.feed(rows), rounds=False)


def select_rows(graph, dice):
    """The size of its result depends on data."""
    x = graph.latest(lambda x: has_axes(x) and x.shape[0] > 0)
    scores = graph.input(x.shape[:1], np.float32)
    graph.add(lambda x, s: tf.gather(x, tf.where(s > -0.5)[:, 0]), x, scores, rounds=False)
