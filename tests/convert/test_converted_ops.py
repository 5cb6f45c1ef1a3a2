"""Ops that TFLite lacks, or has only for some ranks and types."""

import numpy as np
import pytest
import tensorflow as tf

from checks import random
from converted import assert_converts


def test_functions_that_tflite_lacks(tmp_path):
    def function(x, small):
        anywhere = [tf.math.erf, tf.math.erfc, tf.math.expm1, tf.sinh, tf.cosh, tf.asinh, tf.atan]
        within_one = [tf.asin, tf.acos, tf.atanh, tf.math.log1p, tf.tan]
        results = [f(x) for f in anywhere] + [f(small) for f in anywhere + within_one]
        return [*results, tf.acosh(abs(x) + 1), tf.truncatemod(x, small), x // small, x % small]

    tiny = [random(64, low=-5, high=5), random(64) * np.float32(1e-4)]
    assert_converts(tmp_path, function, [random(64, low=-5, high=5), random(64)])
    assert_converts(tmp_path, lambda x, small: function(x, small)[:-3], tiny, tolerance=1e-5)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.int32, np.int64])
def test_integers_wrap_and_divide_exactly(tmp_path, dtype):
    def function(a, b, count):
        bits = tf.bitwise
        results = [a + b, a - b, a * b, a // b, a % b, tf.truncatediv(a, b), tf.minimum(a, b)]
        results += [bits.bitwise_and(a, b), bits.bitwise_or(a, b), bits.bitwise_xor(a, b)]
        return [*results, bits.invert(a), bits.left_shift(a, count), bits.right_shift(a, count)]

    limits = np.iinfo(dtype)
    a, b = (random(64, dtype=dtype, low=limits.min + 1, high=limits.max) for _ in range(2))
    count = random(64, dtype=dtype, low=0, high=limits.bits)
    assert_converts(tmp_path, function, [a, b | 1, count], [a, (b >> count) | 1, count])


def test_other_element_types_keep_theirs_at_the_interface(tmp_path):
    def function(half, pairs, flags):
        return half * half, tf.transpose(pairs) * pairs[0, 0], tf.pad(flags, [[1, 2]])

    arrays = [random(5, dtype=np.float16), random(2, 3, dtype=np.complex64), random(4, dtype=bool)]
    assert_converts(tmp_path, function, arrays)


def test_more_axes_than_the_kernels_take(tmp_path):
    def function(x, y):
        moved = tf.transpose(x, [6, 4, 2, 0, 5, 3, 1])
        mixed = x * y, x < y, tf.where(x < y, x, y), tf.maximum(x, x[0])
        padded = tf.pad(x[0], [[0, 1], [0, 0], [1, 0], [0, 0], [0, 0], [1, 1]], constant_values=2)
        return (
            moved,
            mixed,
            x[1:, :, ::-1, :, :, 1:, ::2],
            padded,
            x @ tf.linalg.matrix_transpose(x),
        )

    assert_converts(tmp_path, function, [random(2, 3, 2, 3, 2, 3, 4), random(2, 3, 1, 3, 1, 1, 4)])


def test_scatters_and_gathers(tmp_path):
    def function(base, indices, updates):
        ops = [tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_max]
        picked = tf.gather(base, indices[:4] % 3, axis=1, batch_dims=1)
        return [op(base, indices, updates) for op in ops], tf.gather_nd(base, indices), picked

    indices = np.array([[0, 1], [3, 2], [0, 1], [2, 0], [3, 2]])
    assert_converts(tmp_path, function, [random(4, 3, 2), indices, random(5, 2)])


def test_reductions_and_scans(tmp_path):
    def function(x, n):
        running = tf.math.cumprod(x, 1, exclusive=True, reverse=True), tf.cumsum(x, 1)
        integers = tf.argmin(n, 1), tf.reduce_mean(n, 1), tf.matmul(n, n, transpose_b=True)
        return running, integers, tf.math.top_k(x, 2), tf.reduce_any(x > 0.5, 0)

    calls = [[random(3, n), random(3, n, dtype=np.int64)] for n in (7, 2)]
    assert_converts(tmp_path, function, *calls, shapes=[(3, None)] * 2)


def test_windows_with_padding_that_tflite_cannot_name(tmp_path):
    padding = [[0, 0], [2, 0], [1, 1], [0, 0]]
    weights = random(3, 3, 4, 6)

    def function(x):
        return (
            tf.nn.conv2d(x, weights, 2, padding),
            tf.nn.max_pool2d(x, 3, 2, padding),
            tf.nn.avg_pool3d(x[None], 2, 2, "SAME"),
            tf.nn.avg_pool1d(x[0], 3, 2, "SAME"),
            tf.nn.conv1d(x[0], weights[0], 2, "SAME"),
            tf.nn.conv3d(x[None], weights[None], [1, 1, 2, 1, 1], "SAME"),
            tf.nn.conv2d_transpose(x, np.swapaxes(weights, 2, 3), [2, 14, 15, 6], 2, "SAME"),
            tf.nn.local_response_normalization(x, 1),
            tf.image.resize(tf.cast(x * 99, tf.int32), [5, 11], "nearest"),
        )

    assert_converts(tmp_path, function, [random(2, 7, 8, 4)])


def test_windows_that_leave_gaps(tmp_path):
    weights = random(1, 4, 5, 2)

    def function(x):
        pools = [pool(x, [1, 4], 2, "SAME") for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d)]
        return tf.nn.depthwise_conv2d(x, weights, [1, 2, 2, 1], "SAME"), pools

    assert_converts(tmp_path, function, [random(2, 2, 10, 5)])


def test_signal_ops_and_einsum(tmp_path):
    def function(wave):
        spectrogram = tf.raw_ops.AudioSpectrogram(
            input=wave, window_size=128, stride=64, magnitude_squared=True
        )
        spectrum = tf.signal.rfft(wave[:512, 0])
        return (
            tf.raw_ops.Mfcc(
                spectrogram=spectrogram, sample_rate=16000, filterbank_channel_count=20
            ),
            tf.signal.irfft(spectrum * tf.cast(tf.abs(spectrum), tf.complex64)),
            tf.einsum("bij,bkj->ik", spectrogram, spectrogram),
        )

    assert_converts(tmp_path, function, [random(640, 1)])


def test_a_range_with_a_step_that_is_fed(tmp_path):
    assert_converts(tmp_path, tf.range, np.int32([2, 11, 3]), np.int32([7, -2, -4]))


def test_random_numbers_are_tensorflows(tmp_path):
    def function(seed):
        return tf.random.stateless_uniform([3, 5], seed), tf.random.stateless_normal([7], seed)

    assert_converts(tmp_path, function, [np.array([5, -9], np.int32)])
