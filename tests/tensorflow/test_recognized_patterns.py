"""The passes find what TensorFlow spells in pieces, with open shapes too."""

import re

import pytest
import tensorflow as tf

from differential import assert_matches_tensorflow, random, trace


def layer_norm(gamma, beta):
    def function(x):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-3)

    return function


def dilated_conv(weights, bias):
    return lambda x: tf.nn.relu(tf.nn.atrous_conv2d(x, weights, 2, "SAME") + bias)


def transposed_conv(weights, bias):
    def function(x):
        shape = tf.shape(x) * [1, 2, 2, 1]
        return tf.nn.relu(tf.nn.conv2d_transpose(x, weights, shape, 2) + bias)

    return function


@pytest.mark.parametrize(
    ("make", "weight_shape", "expected"),
    [
        (layer_norm, (8,), "layer_norm mul add"),
        (dilated_conv, (3, 3, 8, 8), "conv add max"),
        (transposed_conv, (2, 2, 8, 8), "conv add max reshape transpose reshape"),
        # The four phases have different numbers of taps, and none is filled up with zeros.
        (
            transposed_conv,
            (3, 3, 8, 8),
            "pad conv reshape slice conv reshape concat reshape "
            "slice conv reshape slice conv reshape concat reshape concat reshape add max",
        ),
    ],
)
def test_optimized_graph(make, weight_shape, expected, kiln, tmp_path):
    function = make(random(*weight_shape), random(8))
    x = random(2, 6, 6, 8)
    assert_matches_tensorflow(function, x, shapes=[(None, None, None, 8)])

    path = trace(function, x, shapes=[(None, 6, 6, 8)]).save(tmp_path / "model.pb")
    kiln("compile", path, "-o", "libmodel.so", "--dump-ir", "ir")
    ops = re.findall(r"= (\w+)\(", (tmp_path / "ir" / "2-optimized.txt").read_text())
    assert " ".join(ops) == expected
