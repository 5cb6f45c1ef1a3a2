import numpy as np
import pytest
import tensorflow as tf
from tensorflow import raw_ops as raw

from differential import assert_matches_tensorflow, random
from element_types import (
    FLOATS,
    special_values,
)

ACTIVATIONS = [raw.Elu, raw.LeakyRelu, raw.Relu, raw.Relu6, raw.Selu, raw.Softplus, raw.Softsign]


@pytest.mark.parametrize("dtype", FLOATS)
def test_activations(dtype):
    def function(x):
        steep = tf.nn.leaky_relu(x, 1.5)
        return [op(features=x) for op in ACTIVATIONS], steep, tf.nn.softmax(x), tf.nn.log_softmax(x)

    assert_matches_tensorflow(function, random(3, 9, dtype=dtype, low=-2, high=7))


def test_activations_of_special_values_and_integers():
    def function(x, n):
        return [op(features=x) for op in ACTIVATIONS], tf.nn.relu(n), tf.nn.relu6(n)

    assert_matches_tensorflow(function, special_values(), random(20, dtype=np.int32))


def test_bias_add():
    def function(x, bias):
        added = [tf.nn.bias_add(x, bias, layout) for layout in ("NHWC", "NCHW")]
        return added, raw.BiasAddV1(value=x, bias=bias)

    assert_matches_tensorflow(function, random(2, 3, 4, 3), random(3), shapes=[[None] * 4, [3]])


def test_local_response_normalization():
    assert_matches_tensorflow(
        lambda x: (raw.LRN(input=x), tf.nn.lrn(x, 2, 0.5, 2.0, 0.75)), random(2, 3, 2, 7)
    )


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_batch_norm(training, layout):
    def function(x, scale, offset, mean, variance):
        operands = {"scale": scale, "offset": offset, "mean": mean, "variance": variance}
        operands |= {"is_training": training, "data_format": layout}
        return (
            raw.FusedBatchNorm(x=x, **operands)[:3],
            raw.FusedBatchNormV2(x=tf.cast(x, tf.float16), epsilon=0.1, **operands).y,
            raw.FusedBatchNormV3(x=x, exponential_avg_factor=0.25, **operands)[:3],
        )

    vectors = [random(3, low=0.5, high=2) for _ in range(4)]
    shapes = [[None, 3, 5, 3]] + [[3]] * 4
    assert_matches_tensorflow(function, random(2, 3, 5, 3), *vectors, shapes=shapes)


def test_cross_entropy():
    def function(logits, shares, labels):
        return (
            raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=shares),
            raw.SparseSoftmaxCrossEntropyWithLogits(features=logits, labels=labels),
        )

    assert_matches_tensorflow(function, random(3, 5), random(3, 5, low=0), [4, 0, 2])


def test_data_format_maps():
    assert_matches_tensorflow(
        lambda x: (
            raw.DataFormatDimMap(x=x),
            raw.DataFormatVecPermute(x=x),
            raw.DataFormatVecPermute(x=x[:2], dst_format="NCWH"),
        ),
        np.int32([3, -4, 1, 2]),
    )


@pytest.mark.parametrize(
    ("logits", "labels"), [((3, 1), (3, 4)), ((1, 4), (3, 4)), ((3, 4), (3, 1)), ((1,), (3, 4))]
)
def test_cross_entropy_broadcasts_both_operands(logits, labels):
    assert_matches_tensorflow(
        lambda x, y: list(tf.raw_ops.SoftmaxCrossEntropyWithLogits(features=x, labels=y)),
        random(*logits),
        random(*labels),
        shapes=[[None] * len(logits), [None, None]],
    )
