"""Open dimensions, loops and branches. Each file runs several times, on different shapes."""

import keras
import numpy as np
import tensorflow as tf

from checks import assert_close, random
from converted import Converted, assert_converts


def test_open_image_size(tmp_path):
    weights = random(3, 3, 2, 4)

    def function(x):
        y = tf.nn.max_pool2d(tf.nn.conv2d(x, weights, 2, "SAME"), 2, 2, "SAME")
        y = tf.image.resize(y, tf.shape(x)[1:3])
        return tf.reshape(y, [tf.shape(x)[0], -1]), x[:, 1:-1, ::-2], tf.range(tf.size(x) // 3)

    calls = [random(1, 9, 8, 2)], [random(3, 6, 11, 2)], [random(1, 9, 8, 2)]
    converted = assert_converts(tmp_path, function, *calls, shapes=[(None, None, None, 2)])
    assert {"CONV_2D", "MAX_POOL_2D"} <= set(converted.ops())
    assert "PAD" not in converted.ops()
    details = next(converted.interpreters()).get_input_details()[0]
    assert list(details["shape_signature"]) == [-1, -1, -1, 2]


def test_sizes_that_depend_on_values(tmp_path):
    def function(boxes, scores):
        kept = tf.image.non_max_suppression(boxes, scores, 5, 0.3, score_threshold=0.1)
        return tf.gather(boxes, kept), tf.boolean_mask(scores, scores > 0.3), tf.unique(kept % 3)

    calls = [[random(n, 4, low=0), random(n, low=0)] for n in (12, 5, 20)]
    calls.insert(1, [random(4, 4, low=0), random(4, high=0)])
    assert_converts(tmp_path, function, *calls, shapes=[(None, 4), (None,)])


def test_a_loop_that_swaps_and_grows_its_values(tmp_path):
    def function(a, b, count):
        def step(i, first, second, grown):
            return i + 1, second, first, tf.concat([grown, first * b], 0)

        shapes = [tf.TensorShape(shape) for shape in ([], [2], [2], [None])]
        grown = tf.while_loop(lambda i, *_: i < count, step, (0, a, b, a), tuple(shapes))
        swapped = tf.while_loop(lambda i, *_: i < count, lambda i, p, q: (i + 1, q, p), (0, a, b))
        return grown, swapped

    calls = [[random(2), random(2), np.int32(count)] for count in (3, 0, 2)]
    assert assert_converts(tmp_path, function, *calls).ops().count("WHILE") == 2


def test_branches_within_a_loop_read_outer_values(tmp_path):
    def function(x, y):
        def step(i, total):
            return i + 1, tf.cond(x[i] > 0, lambda: total + y, lambda: total)

        total = tf.while_loop(lambda i, _: i < tf.size(x), step, (0, y))[1]
        return tf.cond(x[0] > 0, lambda: total, lambda: tf.constant([1.0]))

    calls = [[np.float32(x), random(3)] for x in ([1, -1, 1], [-1], [1, 1, -1, 1])]
    assert "IF" in assert_converts(tmp_path, function, *calls, shapes=[(None,), (3,)]).ops()


def test_shapes_that_suit_only_the_branch_that_runs(tmp_path):
    def function(x):
        return tf.cond(tf.size(x) % 2 == 0, lambda: tf.reshape(x, [-1, 2]) + 1, lambda: x[None])

    assert_converts(tmp_path, function, *([random(n)] for n in (3, 4, 5, 6)), shapes=[(None,)])


def test_a_loop_over_nothing(tmp_path):
    def function(x):
        rows = tf.boolean_mask(x, x[:, 0] > 0)
        return tf.map_fn(lambda row: row * row, rows), tf.broadcast_to(x[0], tf.shape(rows))

    assert_converts(tmp_path, function, [random(3, 2, high=0)], [random(3, 2, low=0)])


def test_keras_lstm_with_open_batch_and_length(tmp_path):
    keras.utils.set_random_seed(0)
    layers = [keras.layers.LSTM(6, return_sequences=True), keras.layers.Dense(3, "relu")]
    model = keras.Sequential([keras.Input((None, 4), name="x"), *layers])
    model.export(tmp_path / "lstm", verbose=False)
    converted = Converted(tmp_path / "lstm")
    assert "WHILE" in converted.ops()
    for interpreter in converted.interpreters():
        runner = interpreter.get_signature_runner("serving_default")
        for x in random(2, 5, 4), random(1, 9, 4):
            assert_close(runner(x=x)["output_0"], model(x))
