"""The ops that a converted network consists of, which decide how fast it runs."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from checks import random
from converted import assert_converts


def test_a_mobile_network_has_one_op_for_each_layer(tmp_path):
    first, depthwise, dense = random(3, 3, 3, 8), random(3, 3, 8, 2), random(16, 5)
    mean, variance, bias = random(8), random(8, low=0.5), random(5)

    def network(x):
        x = tf.nn.conv2d(tf.pad(x, [[0, 0], [0, 1], [0, 1], [0, 0]]), first, 2, "VALID")
        x = tf.nn.relu6(tf.nn.batch_normalization(x, mean, variance, None, None, 1e-3))
        x = tf.nn.relu(tf.nn.depthwise_conv2d(x, depthwise, [1] * 4, "SAME", dilations=[2, 2]))
        return tf.nn.softmax(tf.reduce_mean(x, [1, 2]) @ dense + bias)

    converted = assert_converts(tmp_path, network, [random(1, 16, 16, 3)])
    assert converted.ops() == ["CONV_2D", "DEPTHWISE_CONV_2D", "MEAN", "FULLY_CONNECTED", "SOFTMAX"]
    options = converted.model.subgraphs[0].operators[0].builtinOptions
    assert options.padding == schema.Padding.SAME
    assert options.fusedActivationFunction == schema.ActivationFunctionType.RELU6
    assert converted.versions()["DEPTHWISE_CONV_2D"] == 2
    assert converted.versions()["CONV_2D"] == 1


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (lambda x: x * tf.nn.relu6(x + 3) / 6, "HARD_SWISH"),
        (lambda x: tf.nn.relu6(x + 3) * (1 / 6) * x, "HARD_SWISH"),
        (lambda x: tf.clip_by_value(x, -1, 1), "RELU_N1_TO_1"),
        (lambda x: tf.maximum(x * 0.1, x), "LEAKY_RELU"),
        (tf.nn.leaky_relu, "LEAKY_RELU"),
        (tf.nn.elu, "ELU"),
        (tf.nn.gelu, "GELU"),
    ],
)
def test_activations_are_whole(tmp_path, function, op):
    assert assert_converts(tmp_path, function, [random(40, low=-7, high=7)]).ops() == [op]


def test_near_misses_are_not_taken_for_activations(tmp_path):
    def function(x):
        return x * tf.nn.relu6(x + 3) / 5, x * tf.nn.relu6(x + 2) / 6, tf.maximum(x * 2, x)

    assert_converts(tmp_path, function, [random(40, low=-7, high=7)])


def test_a_result_with_another_reader_is_not_fused(tmp_path):
    weights, bias = random(4, 4), random(4)

    def function(x):
        product = x @ weights
        return product, tf.nn.relu(product + bias), tf.nn.relu(x @ weights.T) + bias

    assert_converts(tmp_path, function, [random(4, 4)])


def test_only_a_value_for_each_channel_becomes_a_bias(tmp_path):
    weights, offsets = random(4, 4), random(4, 1)
    converted = assert_converts(tmp_path, lambda x: x @ weights + offsets, [random(4, 4)])
    assert converted.ops() == ["FULLY_CONNECTED", "ADD"]


def test_a_scalar_becomes_a_bias_and_a_rectified_pool_is_padded_with_zeros(tmp_path):
    weights = random(1, 1, 2, 4)

    def function(x):
        x = tf.nn.relu(tf.nn.conv2d(x, weights, 1, "SAME") + 0.25)
        return tf.nn.max_pool2d(x, 3, 2, [[0, 0], [1, 1], [1, 1], [0, 0]])

    ops = assert_converts(tmp_path, function, [random(1, 6, 6, 2)]).ops()
    assert ops == ["CONV_2D", "PAD", "MAX_POOL_2D"]


def test_fusion_crosses_the_reshapes_of_a_one_dimensional_convolution(tmp_path):
    weights, bias = random(3, 2, 4), random(4)

    def function(x):
        return tf.nn.relu(tf.nn.conv1d(x, weights, 1, "SAME") + bias)

    ops = assert_converts(tmp_path, function, [random(1, 9, 2)]).ops()
    assert ops == ["RESHAPE", "CONV_2D", "RESHAPE"]


def test_grouped_convolution_has_its_version(tmp_path):
    weights = random(1, 1, 2, 6)

    def function(x):
        return tf.nn.conv2d(x, weights, 1, "SAME")

    assert assert_converts(tmp_path, function, [random(1, 3, 3, 4)]).versions() == {"CONV_2D": 6}


def test_equal_constants_are_stored_once(tmp_path):
    table = random(64, 64)

    def function(x, flag):
        return x * table, tf.cond(flag, lambda: x + table, lambda: x - table)

    converted = assert_converts(tmp_path, function, [random(64, 64), np.True_])
    assert table.nbytes < converted.path.stat().st_size < 1.5 * table.nbytes
