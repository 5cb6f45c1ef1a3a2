import numpy as np
import pytest
import tensorflow as tf

from differential import assert_fails_like_tensorflow, assert_matches_tensorflow, random


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("adjoint", [False, True])
def test_solvers(dtype, adjoint):
    def function(x, targets):
        heavy = x + 9 * tf.eye(4, dtype=x.dtype)
        return (
            tf.linalg.det(x),
            tf.linalg.inv(x, adjoint),
            tf.linalg.solve(x, targets, adjoint),
            [
                tf.linalg.triangular_solve(heavy, targets[0], lower, adjoint)
                for lower in (False, True)
            ],
        )

    # The large elements lie off the diagonal, so that rows have to be exchanged.
    x = random(3, 4, 4, dtype=dtype) + 4 * np.eye(4, dtype=dtype)[[2, 0, 3, 1]]
    x[0, 0, 0] = 0
    assert_matches_tensorflow(
        function, x, random(3, 4, 2, dtype=dtype), shapes=[[None, 4, 4], [None, 4, None]]
    )


@pytest.mark.parametrize("size", [33, 48])
def test_large_matrices_go_by_panels(size):
    def function(x, targets):
        return tf.linalg.det(x), tf.linalg.inv(x), tf.linalg.solve(x, targets)

    x = 0.1 * random(2, size, size) + np.eye(size, dtype=np.float32)[np.argsort(random(2, size))]
    assert_matches_tensorflow(function, x, random(2, size, 3))
    x[1, :, 20] = 0
    assert_fails_like_tensorflow(tf.linalg.inv, x, match="not invertible")


def test_singular_matrix():
    x = np.float32([[1, 2], [2, 4]])
    assert_matches_tensorflow(tf.linalg.det, x)
    assert_fails_like_tensorflow(tf.linalg.inv, x, match="not invertible")
