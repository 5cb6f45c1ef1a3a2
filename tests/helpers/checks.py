"""Seeded arrays, and comparisons of a model's results with known ones. Needs no TensorFlow."""

import os

import numpy as np

import tensorkiln

BACKENDS = tuple(os.environ.get("KILN_TEST_BACKENDS", "reference,native").split(","))

TOLERANCES = {
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-9,
}

_generator = np.random.default_rng(0)


def reseed():
    """Every test draws the same arrays, whichever tests ran before it."""
    _generator.bit_generator.state = np.random.default_rng(0).bit_generator.state


def random(*shape, dtype=np.float32, low=None, high=None):
    """Uniform in [low, high): by default [-1, 1) for floats, [-10, 10) or [0, 10) for integers."""
    dtype = np.dtype(getattr(dtype, "as_numpy_dtype", dtype))
    if dtype.kind == "b":
        return np.asarray(_generator.integers(0, 2, shape), dtype)
    if dtype.kind in "iu":
        low = (-10 if dtype.kind == "i" else 0) if low is None else low
        return np.asarray(_generator.integers(low, 10 if high is None else high, shape, dtype))
    bounds = (-1 if low is None else low, 1 if high is None else high)
    values = _generator.uniform(*bounds, shape)
    if dtype.kind == "c":
        values = values + 1j * _generator.uniform(*bounds, shape)
    return np.asarray(values).astype(dtype)


def strings(values):
    """An array of bytes objects, which unlike NumPy's own strings may end with a NUL."""
    encode = np.frompyfunc(lambda text: text.encode() if isinstance(text, str) else text, 1, 1)
    return np.asarray(encode(np.asarray(values, object)), object)


def assert_close(actual, expected, tolerance=None, label=""):
    """Types and shapes must be equal, and so must integers, NaNs and infinities.

    A float may be off by `tolerance` times its own size plus a typical size, since a sum that
    cancels keeps the error of its terms. For integers, `tolerance` is a number of steps.
    """
    expected = np.asarray(expected, object if isinstance(expected, bytes) else None)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
        f"{label}: got {actual.dtype}{actual.shape}, expected {expected.dtype}{expected.shape}"
    )
    if expected.dtype.kind in "biuO":
        if tolerance is None or tolerance < 1:
            np.testing.assert_array_equal(actual, expected, err_msg=label)
        else:
            np.testing.assert_allclose(actual * 1.0, expected * 1.0, 0, tolerance, err_msg=label)
        return
    tolerance = TOLERANCES[expected.dtype.name] if tolerance is None else tolerance
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    sizes = np.abs(expected[np.isfinite(expected)])
    # The median keeps a few huge values from excusing errors in the others.
    typical = min(np.sum(sizes / sizes.size), np.median(sizes[sizes > 0])) if sizes.any() else 1e-2
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * typical, err_msg=label)


def assert_model_matches(path, inputs, expected, tolerance=None, **options):
    """Runs the model on every backend. `inputs` and `expected` are dicts of arrays by name."""
    for backend in BACKENDS:
        model = tensorkiln.load(path, outputs=list(expected), backend=backend, **options)
        results = model.run(inputs)
        for name, wanted in expected.items():
            label = f"output {name!r} on the {backend} backend with {options}"
            assert_close(results[name], wanted, tolerance, label)
