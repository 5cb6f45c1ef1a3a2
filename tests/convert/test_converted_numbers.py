"""Values that TFLite's types or kernels would change: wide ones, infinities and NaN."""

import numpy as np
import pytest
import tensorflow as tf

from checks import random
from converted import assert_converts
from differential import trace

NAN, INF = np.nan, np.inf


def wide(x):
    return tf.cast(x, tf.float64)


def narrow(x):
    return tf.cast(x, tf.float32)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: narrow(wide(x) + 1e9 - 1e9),
        lambda x, n: narrow(wide(x) * wide(x) / wide(x)),
        lambda x, n: narrow(tf.sqrt(tf.reduce_sum(tf.square(wide(x))))),
        lambda x, n: narrow(tf.floor(wide(x) * 0.1)),
        lambda x, n: narrow(tf.sin(wide(n))),
        lambda x, n: narrow(wide(n) / 3 - 5e8),
        lambda x, n: narrow(tf.cumsum(wide(x))),
        lambda x, n: wide(x) < 0.1,
        lambda x, n: tf.cast(wide(n) * wide(n), tf.int64),
    ],
)
def test_float64_that_float32_would_spoil_is_refused(tmp_path, kiln, function):
    trace(function, random(3), random(3, dtype=np.int32)).save(tmp_path / "model.pb")
    assert "float64" in kiln("convert", "model.pb", "-o", "out.tflite", status=1).stderr


def test_float64_that_needs_no_more_than_float32_or_int64(tmp_path):
    def function(x, n, m):
        exact = narrow(tf.maximum(wide(x)[::-1], 0.5)), wide(x) < wide(x)[0], wide(n) < wide(m)
        rounded = narrow(wide(x) * 0.1), narrow(n / m), narrow(wide(x) - wide(x)[0])
        whole = narrow(wide(n) - 1700000000), narrow(tf.reduce_sum(wide(n) - wide(m)))
        rounding = tf.identity, tf.floor, tf.math.ceil
        return exact, rounded, whole, [tf.cast(f(n / m), tf.int32) for f in rounding]

    n = np.int32([1700000001, 1700000030, 1700000063, 1700000007])
    m = np.int32([1700000002, -7, 3, 1700000007])
    assert_converts(tmp_path, function, [random(4), n, m])


def test_complex_numbers_whose_squares_are_out_of_range(tmp_path):
    def function(z, w):
        return tf.math.log(tf.abs(z)), z / w, tf.abs(z * 0)

    sizes = np.float32([1e-30, 1, 1e30])
    assert_converts(tmp_path, function, [random(3, dtype=np.complex64) * sizes for _ in range(2)])


def test_special_functions_of_float32(tmp_path):
    def function(p):
        return tf.math.digamma(p), tf.math.ndtri(p), tf.math.erfinv(p), tf.math.bessel_i0e(p * 9)

    assert_converts(tmp_path, function, [random(16, low=0.05, high=0.95)])


def test_ranges_keep_64_bits(tmp_path):
    def function(start, step):
        return tf.range(start, start + 9, 2), tf.range(start, start + 4 * step + 1, step)

    calls = np.int64([[3, 2], [1 << 60, 1], [-(1 << 40), 1 << 33]])
    assert_converts(tmp_path, function, *calls)


def test_a_range_that_spans_more_than_31_bits(tmp_path):
    def function(start, limit):
        return tf.range(start, limit, 1 << 30)

    assert_converts(tmp_path, function, np.int32([-2000000000, 2000000000]))


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
def test_ragged_ranges(tmp_path, dtype):
    def function(starts, limits, steps):
        ranges = tf.ragged.range(starts, limits, steps)
        return ranges.values, ranges.row_splits

    rows = np.array([[0, 5, 9, 4], [7, 5, -2, 1], [2, 1, -4, 1]], dtype)
    assert_converts(tmp_path, function, rows)


def test_int64_arithmetic_on_an_open_extent(tmp_path):
    def function(x):
        n = tf.size(x, tf.int64)
        return n * 1000000, n * n * n // 7, x[: n * 1000000007 % 5], narrow(n * n * 4096)

    assert_converts(tmp_path, function, [random(3)], [random(5003)], shapes=[(None,)])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_powers_wrap_and_remainders_keep_their_sign(tmp_path, dtype):
    def function(a, b, divisor):
        return a**b, a**13, a**0, tf.truncatemod(tf.cast(a, tf.int64), divisor)

    a, b = np.array([[7, -3, 0, 127, -1, 2], [30, 21, 0, 127, 5, 6]], dtype)
    assert_converts(tmp_path, function, [a, b, np.int64([-(1 << 63), 2, 5, -4, 3, -2])])


@pytest.mark.parametrize("shape", [(), (1,), (3,), (19, 2)])
def test_nan_passes_through_elementwise_ops(tmp_path, shape):
    def function(x, y):
        pairs = tf.maximum(x, y), tf.maximum(y, x), tf.minimum(x, y), tf.minimum(y, x)
        limits = tf.maximum(x, 0.5), tf.minimum(0.5, x), tf.clip_by_value(x, -0.5, 0.25)
        return pairs, limits, tf.maximum(x, tf.reshape(y, [-1])[0]), tf.exp(x), tf.math.log(x)

    calls = [[np.resize(np.float32(x), shape), random(*shape)] for x in ([NAN, 2], [INF, -1, NAN])]
    assert_converts(tmp_path, function, *calls)


ROWS = np.float32([[NAN, 1, 2], [1, NAN, 0], [2, 1, NAN], [-INF] * 3, [INF] * 3, [-INF, 1, INF]])


def test_extremes_of_nan_and_infinities(tmp_path):
    def function(x):
        reductions = tf.reduce_max, tf.reduce_min, tf.argmax, tf.argmin
        parts = (x, 1), (tf.transpose(x), 0), (x[0], 0), (x[3], 0), (x[4], 0)
        return [reduce(part, axis) for reduce in reductions for part, axis in parts]

    assert_converts(tmp_path, function, [ROWS])


def test_extremes_of_no_values(tmp_path):
    def function(x):
        chosen = tf.boolean_mask(x, x > 0)
        small = tf.cast(chosen * 9, tf.int8)
        return [reduce(y) for reduce in (tf.reduce_max, tf.reduce_min) for y in (chosen, small)]

    assert_converts(tmp_path, function, [random(4, high=0)], [random(4, low=0)])


def test_scatters_and_segments_keep_infinities(tmp_path):
    def function(base, updates):
        scatters = tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_min
        segments = tf.math.segment_max, tf.math.segment_min
        scattered = [scatter(base, [[0], [1]], updates) for scatter in scatters]
        return scattered, [segment(updates[:1], [1]) for segment in segments]

    base = np.float32([-INF, INF, -INF, INF, NAN, 1])
    assert_converts(tmp_path, function, [base, np.float32([3, INF])], [base, np.float32([2, 0])])


def test_nan_does_not_hide_repeats(tmp_path):
    assert_converts(tmp_path, tf.unique, [np.float32([3, 1, NAN, 3, 5, NAN, 1, 5, 3])])


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_narrow_floats_round_after_each_op(tmp_path, dtype):
    def function(x):
        short = tf.cast(x, dtype)
        return narrow(short) - x, narrow(short + 512 - short * short)

    assert_converts(tmp_path, function, [random(32, low=-9, high=9)], tolerance=1e-6)
