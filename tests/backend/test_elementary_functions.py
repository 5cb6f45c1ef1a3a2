"""The functions that are expanded into vector arithmetic, against float64."""

import math

import numpy as np
import pytest
import tensorflow as tf

from differential import trace
from native_runs import TARGETS, run

# Each with its reference, and the relative error that it may have.
FUNCTIONS = {
    "exp": (tf.exp, np.exp, 3e-7),
    "expm1": (tf.math.expm1, np.expm1, 4e-7),
    "log": (tf.math.log, np.log, 3e-7),
    "log1p": (tf.math.log1p, np.log1p, 4e-7),
    "tanh": (tf.tanh, np.tanh, 5e-7),
    "sigmoid": (tf.sigmoid, lambda x: 1 / (1 + np.exp(-x)), 6e-6),
    "erf": (tf.math.erf, np.vectorize(math.erf), 5e-7),
    "erfc": (tf.math.erfc, np.vectorize(math.erfc), 6e-6),
    "sin": (tf.sin, np.sin, 3e-7),
    "cos": (tf.cos, np.cos, 3e-7),
    "tan": (tf.tan, np.tan, 5e-7),
    "asin": (tf.asin, np.arcsin, 4e-7),
    "acos": (tf.acos, np.arccos, 4e-7),
    "atan": (tf.atan, np.arctan, 3e-7),
    "atanh": (tf.atanh, np.arctanh, 5e-7),
}


@pytest.mark.parametrize("target", TARGETS)
def test_accuracy_and_special_values(target, tmp_path):
    near_one = 1 - np.geomspace(1e-8, 1, 501)
    sizes = np.concatenate([np.geomspace(1e-30, 3e38, 4001), np.linspace(0, 110, 20001), near_one])
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]).astype(np.float32)
    traced = trace(lambda x: [function(x) for function, _, _ in FUNCTIONS.values()], x)
    results = run(traced.save(tmp_path / "model.pb"), traced, [x], target=target)
    for result, (name, (_, reference, error)) in zip(results, FUNCTIONS.items(), strict=True):
        with np.errstate(all="ignore"):
            expected = reference(x.astype(np.float64)).astype(np.float32)
        # Subnormal results are flushed to zero.
        np.testing.assert_allclose(result, expected, rtol=error, atol=3e-38, err_msg=name)


@pytest.mark.parametrize("target", TARGETS)
def test_atan2_in_every_quadrant(target, tmp_path):
    sizes = np.concatenate([[0, np.inf, np.nan, 3e38], np.geomspace(1e-12, 1e12, 60)])
    y, x = np.meshgrid(*[np.concatenate([sizes, -sizes]).astype(np.float32)] * 2)
    traced = trace(tf.atan2, y, x)
    (result,) = run(traced.save(tmp_path / "model.pb"), traced, [y, x], target=target)
    expected = np.arctan2(np.float64(y), np.float64(x))
    np.testing.assert_allclose(result, expected, rtol=3e-7, atol=3e-38)
    assert (np.signbit(result) == np.signbit(expected))[~np.isnan(expected)].all()


@pytest.mark.parametrize("target", TARGETS)
def test_float64(target, tmp_path):
    near_one = 1 + np.geomspace(1e-16, 1, 501) * [[1], [-1]]
    sizes = np.concatenate(
        [np.geomspace(1e-300, 1e308, 4001), np.linspace(0, 760, 20001), *near_one]
    )
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]])
    traced = trace(lambda x: [tf.exp(x), tf.math.log(x)], x)
    results = run(traced.save(tmp_path / "model.pb"), traced, [x], target=target)
    for result, reference in zip(results, [np.exp, np.log], strict=True):
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(result, reference(x), rtol=5e-16, atol=3e-308)


@pytest.mark.parametrize("target", TARGETS)
def test_saturated_results_are_exact(target, tmp_path):
    x = np.repeat([-np.inf, -200, 200, np.inf], 16).astype(np.float32)
    traced = trace(lambda x: [tf.sigmoid(x), tf.tanh(x), tf.math.erf(x)], x)
    sigmoid, tanh, erf = run(traced.save(tmp_path / "model.pb"), traced, [x], target=target)
    np.testing.assert_array_equal(sigmoid, x > 0)
    np.testing.assert_array_equal(tanh, np.sign(x))
    np.testing.assert_array_equal(erf, np.sign(x))


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_every_16_bit_float_converts_both_ways(dtype, tmp_path):
    halves = np.arange(1 << 16, dtype=np.uint16).view(dtype.as_numpy_dtype)
    wide = halves.astype(np.float32)
    normal = wide[np.isfinite(wide) & (np.abs(wide) > 2e-38)]
    # Each value, and the floats at and around halfway to the next.
    ties = normal.view(np.uint32) + (1 << (12 if dtype == tf.float16 else 15))
    singles = np.concatenate([normal, *((ties + step - 1).view(np.float32) for step in range(3))])
    traced = trace(lambda a, b: [tf.cast(a, tf.float32), tf.cast(b, dtype)], halves, singles)
    widened, narrowed = run(traced.save(tmp_path / "model.pb"), traced, [halves, singles])
    np.testing.assert_array_equal(widened, wide)
    with np.errstate(over="ignore"):
        expected = singles.astype(dtype.as_numpy_dtype)
    np.testing.assert_array_equal(narrowed.view(np.uint16), expected.view(np.uint16))
