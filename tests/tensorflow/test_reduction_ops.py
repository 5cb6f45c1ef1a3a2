import itertools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow import raw_ops as raw

from differential import assert_fails_like_tensorflow, assert_matches_tensorflow, random
from element_types import (
    REALS,
)

REDUCTIONS = [raw.Sum, raw.Prod, raw.Min, raw.Max, raw.Mean, raw.EuclideanNorm]


@pytest.mark.parametrize("axes", [[], [-1], [0, 2], 1, [2, 0, -2]])
def test_axes(axes):
    assert_matches_tensorflow(
        lambda x: [
            op(input=x, axis=axes, keep_dims=keep) for op in REDUCTIONS for keep in (False, True)
        ],
        random(3, 4, 5),
        shapes=[[None, 4, None]],
    )


def test_every_type():
    def function(*xs):
        searches = [op(x, 1) for x in xs for op in (tf.argmax, tf.argmin)]
        return [op(input=x, axis=1) for x in xs for op in REDUCTIONS], searches

    assert_matches_tensorflow(function, *[random(4, 3, dtype=t, low=0, high=6) for t in REALS])


def test_complex_and_bool():
    def function(z, mask):
        sums = [op(input=z, axis=0) for op in (raw.Sum, raw.Mean, raw.EuclideanNorm, raw.Prod)]
        truths = tf.reduce_all(mask, 1), tf.reduce_any(mask, 1), tf.argmax(mask, 1, tf.int32)
        return sums, truths, tf.cumsum(z)

    assert_matches_tensorflow(function, random(5, 2, dtype=np.complex64), random(9, 2, dtype=bool))


def test_no_values_and_nan():
    def function(empty, x):
        return [op(input=values, axis=1) for op in REDUCTIONS for values in (empty, x)]

    x = np.float32([[1, np.nan, 2], [np.inf, 1, 2], [-np.inf, np.inf, 0]])
    assert_matches_tensorflow(function, random(2, 0), x)


def test_arg_max_of_an_empty_axis_fails():
    assert_fails_like_tensorflow(lambda x: tf.argmax(x, 1), random(2, 0), match="arg-max")


def test_l2_loss():
    assert_matches_tensorflow(tf.nn.l2_loss, random(4, 5))


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_running_reductions(exclusive, reverse):
    def function(x, n):
        options = {"exclusive": exclusive, "reverse": reverse}
        scans = [op(x=v, axis=-2, **options) for op in (raw.Cumsum, raw.Cumprod) for v in (x, n)]
        return scans, raw.CumulativeLogsumexp(x=x * 200, axis=1, **options)

    assert_matches_tensorflow(function, random(5, 7), random(4, 3, dtype=np.int64))


def test_cumulative_log_sum_exp_of_open_length():
    x = np.float32([-np.inf, -np.inf, -300, 2, 1, 500])
    assert_matches_tensorflow(tf.math.cumulative_logsumexp, x, shapes=[[None]])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32, np.uint8])
def test_order_statistics(dtype):
    def function(x, k):
        nth = [raw.NthElement(input=x, n=k, reverse=reverse) for reverse in (False, True)]
        return tf.math.top_k(x, k), tf.math.top_k(x, 2, index_type=tf.int64), nth

    assert_matches_tensorflow(
        function, random(3, 12, dtype=dtype), np.int32(5), shapes=[[None, None], []]
    )


def test_in_top_k():
    def function(scores, targets):
        operands = {"predictions": scores, "targets": targets, "k": 2}
        return raw.InTopK(**operands), raw.InTopKV2(**operands)

    scores = np.float32([[1, 2, 3], [1, 2, 3], [2, 2, 2], [np.nan, 1, 2], [1, 2, 3]])
    assert_matches_tensorflow(function, scores, np.int32([1, 0, 2, 2, 3]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_searches_pass_over_nan(dtype):
    x = np.array(list(itertools.product([np.nan, -np.inf, np.inf, 1, 2], repeat=3)), dtype)

    def function(rows, columns):
        return [(search(rows, 1), search(columns, 0)) for search in (tf.argmax, tf.argmin)]

    assert_matches_tensorflow(function, x, x.T.copy())
