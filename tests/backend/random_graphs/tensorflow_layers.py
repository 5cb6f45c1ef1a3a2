"""Steps that make networks: windows, products, attention and recurrent cells.

A step draws all its choices before it calls `graph.add`, whose function runs twice.
"""

import numpy as np
import tensorflow as tf

from .recipe import CHANNELS

ACTIVATIONS = [tf.identity, tf.nn.relu, tf.nn.relu6, tf.nn.silu, tf.nn.gelu, tf.tanh]


def is_finite(x):
    """TensorFlow's own pools and activations keep NaN on some processors and drop it on others."""
    return x.dtype == np.float32 and x.array.size > 0 and np.isfinite(x.array).all()


def is_image(x):
    return x.rank == 4 and is_finite(x)


def is_matrix(x):
    return x.rank >= 2 and is_finite(x)


def weights(dice, *shape):
    """Some fit 16, 8 or 4 bits, in which a small library stores them."""
    values = dice.floats(*shape)
    steps = dice.pick([None, None, 1024, 127, 7])
    values = values if steps is None else np.round(values * steps) / 2 ** steps.bit_length()
    return np.float32(values * 2 ** np.round(np.log2(3 / np.prod(shape[:-1])) / 2))


def epilogue(dice, channels):
    gain = dice.floats(dice.pick([1, channels]), low=0.5, high=1.5) if dice.chance(0.2) else None
    bias = dice.floats(channels) if dice.chance(0.7) else None
    activate = dice.pick(ACTIVATIONS)

    def finish(x):
        x = x if gain is None else x * gain
        return activate(x if bias is None else x + bias)

    return finish


def conv(graph, dice):
    x = graph.latest(is_image)
    window, columns = dice.window(x.shape), dice.pick(CHANNELS)
    taps, finish = weights(dice, *window.size, x.shape[3], columns), epilogue(dice, columns)
    options = {"strides": window.stride, "padding": window.padding, "dilations": window.dilation}
    graph.add(lambda x: finish(tf.nn.conv2d(x, taps, **options)), x)


def depthwise(graph, dice):
    x = graph.latest(is_image)
    window, multiplier = dice.window(x.shape), dice.pick([1, 1, 1, 2])
    columns = x.shape[3] * multiplier
    taps = weights(dice, *window.size, columns).reshape(*window.size, -1, multiplier)
    finish = epilogue(dice, columns)
    arguments = (taps, [1, window.stride, window.stride, 1], window.padding)
    dilations = [window.dilation] * 2
    graph.add(lambda x: finish(tf.nn.depthwise_conv2d(x, *arguments, dilations=dilations)), x)


def pool(graph, dice):
    x = graph.latest(is_image)
    window, op = dice.window(x.shape, False), dice.pick([tf.nn.max_pool2d, tf.nn.avg_pool2d])
    rounds = op is tf.nn.avg_pool2d
    graph.add(lambda x: op(x, window.size, window.stride, window.padding), x, rounds=rounds)


def resize(graph, dice):
    method, factor = dice.pick(["bilinear", "nearest"]), dice.pick([2, 2, 4])
    graph.add(
        lambda x: tf.image.resize(x, tf.shape(x)[1:3] * factor, method), graph.latest(is_image)
    )


def transposed_conv(graph, dice):
    x = graph.latest(is_image)
    size, columns = dice.between(1, 5), dice.pick(CHANNELS)
    taps = weights(dice, size, size, x.shape[3], columns).transpose(0, 1, 3, 2)
    finish = epilogue(dice, columns)

    def compute(x):
        shape = [tf.shape(x)[0], 2 * tf.shape(x)[1], 2 * tf.shape(x)[2], columns]
        return finish(tf.nn.conv2d_transpose(x, taps, shape, 2))

    graph.add(compute, x)


def residual(graph, dice):
    x = graph.latest(is_finite)
    other = graph.any(lambda y: y.shape == x.shape and is_finite(y))
    op = dice.pick([tf.add, tf.subtract, tf.maximum])
    graph.add(lambda x, y: op(x, y * 0.5), x, other, rounds=False)


def gate(graph, dice):
    x = graph.latest(is_matrix)
    reduce = dice.pick([tf.reduce_mean, tf.reduce_max, tf.reduce_min])
    axes = [axis for axis in range(x.rank) if dice.chance(0.5)]
    graph.add(lambda x: x * tf.sigmoid(reduce(x, axes, True)), x)


def dense(graph, dice):
    x = graph.latest(is_matrix)
    columns = dice.pick(CHANNELS)
    matrix, finish = weights(dice, x.shape[-1], columns), epilogue(dice, columns)
    graph.add(lambda x: finish(tf.matmul(x, matrix)), x)


def normalise(graph, dice):
    x = graph.latest(is_matrix)
    gain, shift = dice.floats(x.shape[-1]), dice.floats(x.shape[-1])
    axis = dice.pick([-1, -1, -2])

    def layer_norm(x):
        mean, variance = tf.nn.moments(x, [axis], keepdims=True)
        return tf.nn.batch_normalization(x, mean, variance, shift, gain, 0.1)

    graph.add(dice.pick([layer_norm, layer_norm, lambda x: tf.nn.softmax(x, axis)]), x)


def attention(graph, dice):
    """Keys and values may be shared along the batch, and the weights may have another reader."""
    queries = graph.latest(is_matrix)
    *batch, length, depth = queries.shape
    shape = [*(dice.pick([1, n, n]) for n in batch), dice.between(1, 20), depth]
    keys = graph.any(lambda y: y.shape[:-2] == tuple(batch) and y.shape[-1:] == (depth,))
    keys = keys if dice.chance(0.6) and is_matrix(keys) else graph.input(shape, np.float32)
    projection = weights(dice, depth, dice.pick(CHANNELS)) if dice.chance(0.5) else None
    mask = dice.floats(*dice.pick([(length, 1), (length, keys.shape[-2]), (keys.shape[-2],)]))
    before, after = (
        dice.pick([tf.identity, lambda s: s + mask, lambda s: tf.where(mask > 0, s, s * 0.5)])
        for _ in range(2)
    )
    merges_batch = len(batch) == 2 and keys.shape[:-2] == tuple(batch) and dice.chance(0.5)
    ending = dice.pick(["plain", "plain", "residual", "weights"])

    def merged(x):
        return tf.reshape(x, [-1, tf.shape(x)[2], tf.shape(x)[3]]) if merges_batch else x

    def split(x, like):
        shape = tf.concat([tf.shape(like)[:-1], tf.shape(x)[-1:]], 0)
        return tf.reshape(x, shape) if merges_batch else x

    def compute(q, k):
        scores = split(tf.matmul(merged(q), merged(k), transpose_b=True), q) / float(depth)
        shares = after(tf.nn.softmax(before(scores)))
        v = k if projection is None else tf.matmul(k, projection)
        result = split(tf.matmul(merged(shares), merged(v)), q)
        if ending == "plain":
            return result
        return result + (q if ending == "residual" else shares)[..., :1]

    graph.add(compute, queries, keys)


def recurrent(graph, dice):
    """The product of each step's input can leave the loop."""
    x = graph.latest(is_matrix)
    axis, columns = dice.between(0, x.rank - 2), dice.pick(CHANNELS)
    inputs, feedback = weights(dice, x.shape[-1], columns), weights(dice, columns, columns) / 2
    first = dice.between(0, min(1, x.shape[axis] - 1))
    is_reversed, keeps_all = dice.chance(0.3), dice.chance(0.5)
    before = (slice(None),) * axis
    take = dice.pick(
        [
            lambda x, i: tf.gather(x, i, axis=axis),
            lambda x, i: tf.gather(x, [i], axis=axis),
            lambda x, i: x[(*before, i)],
            lambda x, i: x[(*before, slice(i, i + 1))],
        ]
    )

    def compute(sequence):
        count = tf.shape(sequence)[axis]

        def project(i):
            rows = take(sequence, count - 1 - i if is_reversed else i)
            rows = tf.reshape(rows, [-1, x.shape[-1]]) if rows.shape.rank < 2 else rows
            return tf.matmul(rows, inputs)

        def step(i, state, states):
            state = tf.tanh(project(i) + tf.matmul(state, feedback))
            return i + 1, state, states.write(i - first, state) if keeps_all else states

        state = tf.zeros_like(project(tf.constant(0)))
        states = tf.TensorArray(tf.float32, count - first)
        invariants = (tf.TensorShape([]), tf.TensorShape([None] * state.shape.rank), None)
        start = (tf.constant(first), state, states)
        _, state, states = tf.while_loop(lambda i, *_: i < count, step, start, invariants)
        return tf.reshape(states.stack(), [count - first, -1, columns]) if keeps_all else state

    graph.add(compute, x)


def iterate(graph, dice):
    """Two values that trade places or read each other, which tests updates in place."""
    x = graph.latest(is_finite)
    other = graph.any(lambda y: y.shape == x.shape and is_finite(y))
    changes = [lambda a, b: a, lambda a, b: b, lambda a, b: tf.tanh(a - b)]
    if x.rank >= 1:
        axis = dice.between(0, x.rank - 1)
        changes.append(lambda a, b: (tf.reverse(a, [axis]) + b) * 0.5)
        changes.append(lambda a, b: a - tf.reduce_mean(b, axis, True))
        changes.append(lambda a, b: tf.tensor_scatter_nd_update(a, [[0]], b[-1:]))
    if x.rank >= 2:
        matrix = weights(dice, x.shape[-1], x.shape[-1])
        changes.append(lambda a, b: tf.tanh(tf.matmul(a, matrix) + b))
    if x.rank == 4:
        taps = weights(dice, 3, 3, x.shape[3], x.shape[3])
        changes.append(lambda a, b: tf.nn.conv2d(tf.tanh(b), taps, 1, "SAME") * 0.5 + a)
    left, right = dice.pick(changes), dice.pick(changes)

    def compute(a, b, count):
        shapes = (tf.TensorShape([]), *[tf.TensorShape([None] * x.rank)] * 2)
        start = (tf.constant(0), a, b)
        _, a, b = tf.while_loop(
            lambda i, *_: i < count, lambda i, a, b: (i + 1, left(a, b), right(b, a)), start, shapes
        )
        return a + b * 0.5

    def choose(a, b, count):
        return tf.cond(count > 1, lambda: left(a, b), lambda: right(b, a))

    count = graph.feed(np.int32(dice.between(0, 3)))
    graph.add(dice.pick([compute, compute, choose]), x, other, count)
