"""Where the model has no answer, or the translation would have another, a run fails."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from checks import assert_close, random
from converted import Converted, assert_converts, assert_run_fails


@pytest.mark.parametrize(
    ("function", "good", "bad"),
    [
        (lambda x: tf.ensure_shape(x[1:], [3]) + 1, 4, 5),
        (lambda x: tf.slice(x, [1], [3]), 4, 3),
        (lambda x: tf.slice(x, [3], [tf.size(x) // 2]), 7, 4),
        (lambda x: tf.stack([x, x])[:, 3], 4, 3),
        (lambda x: tf.squeeze(tf.stack([x, x], 1), 0), 1, 2),
        (lambda x: tf.range(3, tf.size(x)), 5, 2),
    ],
)
def test_open_extents_that_do_not_suit(tmp_path, function, good, bad):
    converted = assert_converts(tmp_path, function, [random(good)], shapes=[(None,)])
    assert not converted.notes
    assert_run_fails(converted, random(bad))


def test_a_squeeze_of_an_open_extent(tmp_path):
    converted = assert_converts(tmp_path, tf.squeeze, [random(2, 1, 3)], shapes=[(None, 1, 3)])
    assert_run_fails(converted, random(1, 1, 3))


def test_int32_arithmetic_on_an_open_extent(tmp_path):
    def hashed(x):
        return (tf.size(x) * 1103515245 + 12345) % 1000

    assert_converts(tmp_path, hashed, [random(3)], [random(70001)], shapes=[(None,)])
    converted = assert_converts(
        tmp_path, lambda x: tf.size(x) * 50000 // 7, [random(3)], shapes=[(None,)]
    )
    assert_run_fails(converted, random(70001))


def test_a_comparison_that_takes_an_input_to_have_elements(tmp_path):
    def function(x):
        return tf.where(tf.size(x) > 0, tf.reduce_sum(x), -1.0)

    assert_run_fails(assert_converts(tmp_path, function, [random(2)], shapes=[(None,)]), random(0))


def test_the_limits_and_names_of_open_extents(tmp_path):
    def function(x, y):
        return tf.minimum(tf.size(x), 6) - tf.size(y), x * y

    words = ["--shape", "x0:0=n:4", "--shape", "x1:0=n"]
    arrays = [random(4), random(4)]
    converted = assert_converts(tmp_path, function, arrays, shapes=[(None,)] * 2, words=words)
    assert_run_fails(converted, random(7), random(7))
    assert_run_fails(converted, random(3), random(1))


@pytest.mark.parametrize(
    ("function", "good", "bad"),
    [
        (lambda x, n: tf.gather(x, n), [1, 0], [1 << 32, 0]),
        (lambda x, n: tf.gather_nd(x, [n]), [1, 2], [0, 3]),
        (lambda x, n: tf.gather_nd(x, [n]), [1, 2], [1, -1]),
        (lambda x, n: tf.gather(x, n, axis=1, batch_dims=1), [2, 0], [3, 0]),
        (lambda x, n: tf.tensor_scatter_nd_add(x, n[:, None], x), [1, 1], [-1, 0]),
        (lambda x, n: tf.tensor_scatter_nd_update(x, [n], [7.0]), [1, 2], [0, 4]),
        (lambda x, n: tf.math.segment_sum(x, n), [0, 2], [2, 0]),
        (lambda x, n: x * tf.cast(6 // n, tf.float32)[:, None], [1, -4], [1, 0]),
        (lambda x, n: x * tf.cast(2**n, tf.float32)[:, None], [1, 4], [1, -1]),
        (lambda x, n: tf.reshape(x, [n[0], 2]), [3, 0], [2, 0]),
        (lambda x, n: tf.slice(x, [0, n[0]], [2, n[1]]), [1, 2], [2, 2]),
    ],
)
def test_values_that_tensorflow_refuses(tmp_path, function, good, bad):
    x = random(2, 3)
    converted = assert_converts(tmp_path, function, [x, np.int64(good)])
    assert not converted.notes
    assert_run_fails(converted, x, np.int64(bad))


def test_a_check_holds_only_in_the_branch_that_runs(tmp_path):
    def function(n):
        return tf.cond(n < 1, lambda: 12 // (n + 2), lambda: 12 // n)

    converted = assert_converts(tmp_path, function, [np.int32(0)], [np.int32(5)])
    assert_run_fails(converted, np.int32(-2))


def test_a_keras_export_with_open_extents_needs_no_checks(tmp_path):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    image = keras.Input((None, None, 3), name="image")
    words = keras.Input((None,), dtype="int32", name="words")
    seen = layers.Conv2D(4, 3, 2, "same", activation="relu")(image)
    seen = layers.GlobalAveragePooling2D()(seen + layers.Conv2D(4, 1)(seen))
    read = layers.GRU(4)(layers.Embedding(9, 4)(words))
    joined = layers.Reshape((3, 4))(layers.Concatenate()([seen, read, seen * read]))
    model = keras.Model([image, words], layers.Dense(2)(layers.Flatten()(joined)))
    model.export(tmp_path / "m", verbose=False)

    converted = Converted(tmp_path / "m")
    assert not converted.notes
    assert "GATHER_ND" not in converted.versions()
    arrays = [random(2, 5, 6, 3), random(2, 4, dtype=np.int32, low=0, high=9)]
    runner = next(converted.interpreters()).get_signature_runner()
    assert_close(runner(image=arrays[0], words=arrays[1])["output_0"], model(arrays))
    with pytest.raises(RuntimeError):
        runner(image=random(3, 5, 6, 3), words=arrays[1])
