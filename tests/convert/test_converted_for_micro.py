"""Converted files in TFLite Micro, which has fewer kernels and plans its memory ahead."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from checks import assert_close, random
from converted import Converted, convert_function

layers = keras.layers

NETWORKS = {
    "images": lambda: [
        keras.Input((12, 12, 3)),
        layers.Conv2D(4, 3, 2, "same"),
        layers.BatchNormalization(),
        layers.ReLU(6.0),
        layers.DepthwiseConv2D(3, activation="hard_silu"),
        layers.MaxPooling2D(),
        layers.GlobalAveragePooling2D(),
        layers.Dense(3, "softmax"),
    ],
    "sequences": lambda: [
        keras.Input((9, 2)),
        layers.Conv1D(4, 3),
        layers.ReLU(0.5),
        layers.LayerNormalization(),
        layers.GlobalMaxPooling1D(),
        layers.Dense(3, "exponential"),
    ],
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_keras_export(tmp_path, name):
    keras.utils.set_random_seed(0)
    network = keras.Sequential(NETWORKS[name]())
    network.export(tmp_path / "network", verbose=False)
    converted = Converted(tmp_path / "network")
    assert len(converted.model.subgraphs) == len(converted.model.signatureDefs) == 1
    x = random(1, *network.input_shape[1:])
    assert_close(converted.run_in_micro([x])[0][0], network(x))


def test_nan_and_indices(tmp_path):
    def function(x):
        picked = tf.gather(x, tf.constant([2, 0], tf.int64), axis=1)
        return tf.clip_by_value(x, 0, 0.5), tf.maximum(x, x[1]), tf.reduce_max(x, 1), picked

    x = np.float32([[np.nan, 1, 2], [3, -1, 0.25]])
    _, converted = convert_function(tmp_path, function, [x])
    for result, expected in zip(converted.run_in_micro([x])[0], function(x), strict=True):
        assert_close(result, expected)


def test_a_variable(tmp_path):
    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0])
    add = tf.function(lambda x: module.total.assign_add(x), [tf.TensorSpec([2])], autograph=False)
    tf.saved_model.save(module, tmp_path / "m", add)
    x = np.float32([1, 3])
    results = Converted(tmp_path / "m").run_in_micro([x], [x])
    assert np.array_equal(results, [[[2, 5]], [[3, 8]]])
