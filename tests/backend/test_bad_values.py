"""A NaN, an infinity or a no-data value spoils only the results that depend on it."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import BACKENDS, assert_close, random
from differential import trace

NOT_FINITE = [np.nan, np.inf, -np.inf]
BAD_VALUES = [*NOT_FINITE, np.finfo(np.float32).min, 1e9, 1e5, -9999]


def weights(*shape):
    """Small enough that no sum with one huge value overflows."""
    return random(*shape) / 8


def conv(*shape, padding="SAME", **options):
    return lambda x: tf.nn.convolution(x, weights(*shape), padding=padding, **options)


def conv_transpose(taps, strides, extents, padding="SAME"):
    def layer(x):
        shape = [x.shape[0], *extents, 9]
        kernel = weights(*taps, 9, x.shape[-1])
        return tf.nn.conv_transpose(x, kernel, shape, strides, padding) + weights(9)

    return layer


def resize(size, method, **options):
    return lambda x: tf.image.resize(x, size, method, **options)


def attention(x):
    scores = tf.matmul(x, weights(2, 6, 11))
    masked = tf.where(np.tri(9, 11, dtype=bool), scores, -np.inf)
    return tf.matmul(tf.nn.softmax(masked), weights(2, 11, 5))


def batch_norm(x):
    statistics = [weights(x.shape[-1]) + 1 for _ in range(4)]
    return tf.compat.v1.nn.fused_batch_norm(x, *statistics, is_training=False)[0]


def layer_norm(x):
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-3)


IMAGE = (2, 7, 9, 5)
IDS = [0, 0, 1, 3, 3, 3, 4]
LAYERS = {
    "conv": (IMAGE, conv(3, 3, 5, 11)),
    "strided conv": (IMAGE, conv(3, 2, 5, 11, strides=2)),
    "conv that skips pixels": (IMAGE, conv(1, 1, 5, 3, strides=3)),
    "dilated conv": (IMAGE, conv(3, 3, 5, 4, dilations=2)),
    "atrous conv": (IMAGE, lambda x: tf.nn.atrous_conv2d(x, weights(3, 3, 5, 4), 3, "SAME")),
    "grouped conv": ((1, 6, 5, 6), conv(3, 3, 2, 9)),
    "conv in one axis": ((2, 13, 3), conv(4, 3, 5)),
    "conv in three axes": ((1, 4, 5, 6, 3), conv(2, 3, 3, 3, 4)),
    "conv and batch norm": (IMAGE, lambda x: batch_norm(conv(3, 3, 5, 11)(x))),
    "depthwise conv": (
        IMAGE,
        lambda x: tf.nn.depthwise_conv2d(x, weights(3, 3, 5, 2), [1, 2, 2, 1], "SAME"),
    ),
    "transposed 3 by 2": (IMAGE, conv_transpose((3, 3), 2, (14, 18))),
    "transposed 4 by 2": (IMAGE, conv_transpose((4, 4), 2, (14, 17))),
    "transposed 5 by 2": (IMAGE, conv_transpose((5, 5), 2, (13, 18))),
    "transposed 5 by 3": (IMAGE, conv_transpose((5, 4), 3, (23, 29), "VALID")),
    "transposed with gaps": (IMAGE, conv_transpose((1, 2), (2, 3), (14, 27))),
    "transposed in one axis": ((2, 7, 3), conv_transpose((7,), 4, (28,))),
    "transposed in three axes": ((1, 3, 4, 3, 2), conv_transpose((3, 3, 3), 2, (6, 8, 6))),
    "transposed depthwise": (
        IMAGE,
        lambda x: tf.nn.depthwise_conv2d_backprop_input(
            [2, 14, 18, 5], weights(3, 3, 5, 1), x, [1, 2, 2, 1], "SAME"
        ),
    ),
    "dense": ((7, 13), lambda x: tf.matmul(x, weights(13, 19)) * weights(19)),
    "right operand": ((2, 13, 7), lambda x: tf.matmul(weights(2, 5, 13), x)),
    "einsum": ((3, 4, 4), lambda x: tf.einsum("bii,ij->bj", x, weights(4, 5))),
    "attention": ((2, 9, 6), attention),
    "average pool": (IMAGE, lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME")),
    "max pool with argmax": (IMAGE, lambda x: tf.nn.max_pool_with_argmax(x, 3, 2, "SAME")),
    "dilation": (
        IMAGE,
        lambda x: tf.nn.dilation2d(x, weights(2, 3, 5), [1] * 4, "SAME", "NHWC", [1, 2, 1, 1]),
    ),
    "patches": (IMAGE, lambda x: tf.image.extract_patches(x, *[[1, 2, 2, 1]] * 3, "SAME")),
    "layer norm": ((5, 19), layer_norm),
    "softmax": ((5, 19), tf.nn.softmax),
    "log softmax": ((5, 19), tf.nn.log_softmax),
    "sums": (IMAGE, lambda x: [tf.reduce_sum(x, 3), tf.reduce_mean(x, [1, 2])]),
    "searches": ((4, 3), lambda x: [f(x, i) for f in (tf.argmax, tf.argmin) for i in (0, 1)]),
    "running sums": ((6, 7), lambda x: [tf.cumsum(x, 1), tf.cumsum(x, 0, True, True)]),
    "segment sums": ((7, 3), lambda x: [tf.math.segment_sum(x, IDS), tf.math.segment_mean(x, IDS)]),
    "dropped segments": ((7, 3), lambda x: tf.math.unsorted_segment_sum(x, np.subtract(IDS, 1), 4)),
    "bands": ((2, 5, 5), lambda x: [tf.linalg.band_part(x, 1, 0), tf.linalg.trace(x)]),
    "diagonals": ((2, 5), tf.linalg.diag),
    "nearest": (IMAGE, resize((10, 4), "nearest")),
    "bilinear": (IMAGE, resize((14, 6), "bilinear")),
    "bicubic": (IMAGE, resize((11, 6), "bicubic")),
    "smaller area": ((1, 8, 9, 2), resize((4, 4), "area")),
    "larger area": ((1, 3, 4, 2), resize((6, 7), "area")),
    "antialiased": ((1, 12, 9, 2), resize((5, 14), "bilinear", antialias=True)),
    "gaussian": ((1, 12, 9, 2), resize((5, 14), "gaussian")),
    "crops": (IMAGE, lambda x: tf.image.crop_and_resize(x, [[0, 0.3, 1.2, 1]], [1], [5, 4])),
    "unpooling": (
        (1, 2, 3, 2),
        lambda x: tf.raw_ops.AvgPoolGrad(
            orig_input_shape=[1, 4, 5, 2],
            grad=x,
            ksize=[1, 3, 3, 1],
            strides=[1, 2, 2, 1],
            padding="SAME",
        ),
    ),
    "slope of elu": ((2, 3), lambda x: tf.raw_ops.EluGrad(gradients=x[::-1] / 8, outputs=x)),
}
OTHER_PLANS = [{"backend": "c"}, {"optimize": "size"}]


def assert_all_match(function, arrays, folder, plans=({},), tolerance=3e-4):
    """Compiles `function` once for each backend and plan, and tries it on each of `arrays`."""
    traced = trace(function, arrays[0])
    path = traced.save(folder / "model.pb")
    expected = [tf.nest.flatten(traced.concrete(tf.constant(array))) for array in arrays]
    for backend, plan in itertools.product(BACKENDS, plans):
        if backend == "reference" and plan:
            continue
        model = tensorkiln.load(path, outputs=traced.outputs, **{"backend": backend, **plan})
        for number, (array, wanted) in enumerate(zip(arrays, expected, strict=True)):
            results = model.run({traced.inputs[0]: array}).values()
            for result, tensor in zip(results, wanted, strict=True):
                assert_close(result, tensor, tolerance, f"array {number}, {backend}, {plan}")


def with_one_of(values, clean, count=6):
    """Copies of `clean`, each with one of `values` at its start, its end or a random place."""
    places = [0, clean.size - 1, *random(count, dtype=np.int64, low=0, high=clean.size)]
    arrays = [clean]
    for value, place in itertools.product(values, places):
        arrays.append(clean.copy())
        arrays[-1].flat[place] = value
    # A run must not find anything that the one before it left behind.
    return [*arrays, clean]


@pytest.mark.parametrize("name", LAYERS)
def test_layers_spoil_what_tensorflow_spoils(name, tmp_path):
    shape, layer = LAYERS[name]
    assert_all_match(layer, with_one_of(BAD_VALUES, random(*shape)), tmp_path)


@pytest.mark.parametrize("name", ["conv", "transposed 3 by 2", "searches"])
def test_small_and_portable_code_does_too(name, tmp_path):
    shape, layer = LAYERS[name]
    assert_all_match(layer, with_one_of(BAD_VALUES, random(*shape)), tmp_path, OTHER_PLANS)


@pytest.mark.parametrize(
    ("taps", "columns", "plan"),
    [
        ((3, 3), 19, {"choices": {"winograd": 4}}),
        ((3, 3), 1, {"choices": {"winograd": 4}, "shapes": {"x0": [None, None, None, 10]}}),
        ((3, 3), 24, {"choices": {"winograd": 2, "bands": 2}}),
        ((3, 2), 11, {"choices": {"winograd": 4, "vectors": 1}}),
        ((2, 3), 8, {"choices": {"winograd": 2}, "optimize": "size"}),
        ((3, 3), 3, {"choices": {"winograd": 4}, "backend": "c"}),
    ],
)
def test_winograd_keeps_bad_values_in_their_windows(taps, columns, plan, tmp_path):
    kernel = weights(*taps, 10, columns)
    # As in a masked convolution. Infinity times these is NaN, and a huge value leaves no trace.
    kernel[1:, 1:, :5] = 0

    def layer(x):
        return tf.nn.leaky_relu(tf.nn.conv2d(x, kernel, 1, "SAME"))

    traced = trace(layer, clean := random(2, 11, 13, 10), shapes=[[None, None, None, 10]])
    arrays = with_one_of([*NOT_FINITE, np.finfo(np.float32).min, 1e9, 1e5], clean, 12)
    for value in [np.nan, np.inf, 1e9, -9999]:
        scattered, among_zeros = clean.copy(), np.zeros_like(clean)
        scattered[random(2, 11, 13) > 0.7] = value
        among_zeros[:, 6, 5] = value
        arrays += [scattered, among_zeros]
    model = tensorkiln.load(traced.save(tmp_path / "model.pb"), outputs=traced.outputs, **plan)
    for array in arrays:
        expected = traced.concrete(tf.constant(array)).numpy()
        result = model(array)
        is_finite = np.isfinite(expected)
        np.testing.assert_array_equal(result[~is_finite], expected[~is_finite])
        # Each result is held to the size of the terms in its own window.
        sizes = tf.nn.conv2d(np.abs(array), np.abs(kernel), 1, "SAME").numpy()
        assert np.all(np.abs(result[is_finite] - expected[is_finite]) <= 1e-3 * sizes[is_finite])


def test_bands_keep_nothing_of_other_rows_images_or_runs(tmp_path):
    def layers(x):
        x = conv(3, 3, 9, 12)(conv(3, 3, 5, 9)(x))
        x = tf.nn.depthwise_conv2d(x, weights(3, 3, 12, 1), [1, 2, 2, 1], "SAME")
        return conv_transpose((5, 3), 2, (23, 10))(conv(3, 3, 12, 7)(x))

    plans = [
        {"choices": {"bands": 3, "winograd": 4}},
        {"choices": {"bands": 2}, "optimize": "size"},
    ]
    arrays = with_one_of([np.nan], random(2, 23, 10, 5))
    assert_all_match(layers, arrays, tmp_path, plans)


def test_tiles_that_are_summed_again_do_not_depend_on_threads(tmp_path):
    image = random(1, 30, 30, 16)
    image[random(1, 30, 30) > 0.9] = 300
    traced = trace(conv(3, 3, 16, 40), image)
    path = traced.save(tmp_path / "model.pb")
    options = {"outputs": traced.outputs, "choices": {"winograd": 4, "parallel": 1, "block": 1}}
    alone, shared = (tensorkiln.load(path, threads=n, **options)(image) for n in (1, 3))
    np.testing.assert_array_equal(shared, alone)


def test_a_bad_weight_reaches_what_it_does_in_tensorflow(tmp_path):
    kernel = weights(3, 3, 5, 5)
    kernel[0, 2, 1, 3], kernel[1, 1, 2, 0] = np.nan, np.inf

    def layers(x):
        padded = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]])
        shape = [2, 15, 19, 5]
        return tf.nn.conv2d(padded, kernel, 1, "VALID"), tf.nn.conv2d_transpose(
            x, kernel, shape, 2, "VALID"
        )

    assert_all_match(layers, [random(*IMAGE)], tmp_path, [{}, {"choices": {"winograd": 4}}])


def test_a_scale_does_not_make_a_weight_overflow(tmp_path):
    x = np.float32([[0, 0], [0, 1e-3]])
    assert_all_match(lambda x: tf.matmul(x, [[8.0, 1], [2, 4]]) * -3e38, [x], tmp_path)


def test_an_inverse_real_transform_ignores_two_imaginary_parts(tmp_path):
    spectra = random(len(BAD_VALUES), 5, dtype=np.complex64)
    spectra.imag[:, 0] = spectra.imag[:, -1] = BAD_VALUES
    assert_all_match(tf.signal.irfft, [spectra], tmp_path)


@pytest.mark.parametrize("lower", [True, False])
def test_a_triangular_solve_keeps_a_bad_target_from_the_rows_before_it(lower, tmp_path):
    matrix = random(5, 5) + np.float32(8 * np.eye(5))
    matrix[(4, 0) if lower else (0, 4)] = 9
    arrays = with_one_of([np.nan, 1e9, -9999], random(5, 2))
    assert_all_match(lambda x: tf.linalg.triangular_solve(matrix, x, lower), arrays, tmp_path)


def test_mfcc_ignores_the_frequencies_outside_its_bands(tmp_path):
    def cepstrum(x):
        return tf.raw_ops.Mfcc(
            spectrogram=x, sample_rate=16000, filterbank_channel_count=3, dct_coefficient_count=2
        )

    assert_all_match(cepstrum, with_one_of([np.nan, -9999], random(1, 2, 16, low=0), 20), tmp_path)
