"""The names and the order of a SavedModel's inputs and outputs."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close
from stored_models import save_function, save_session, v1

X = np.float32([1, 2])
SPEC = tf.TensorSpec((2,))


def load(path, **options):
    return tensorkiln.load(path, backend="reference", **options)


def test_the_results_of_a_list_keep_their_order(tmp_path):
    save_function(lambda x: [x + n for n in range(13)], tmp_path, [], x=SPEC)
    assert_close(np.stack(load(tmp_path)(X)), np.stack([X + n for n in range(13)]))


def test_other_outputs_go_by_the_alphabet(tmp_path):
    keys = ["head_10", "head_2", "output_2", "output_10", "score"]
    save_function(lambda x: {key: x + n for n, key in enumerate(keys)}, tmp_path, [], x=SPEC)
    assert list(load(tmp_path).run({"x": X})) == keys


def test_a_sparse_output_that_is_not_asked_for(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, (2,))
        outputs = {"dense": x * 2, "sparse": tf.sparse.from_dense(x)}
        path = save_session(session, tmp_path / "model", {"x": x}, outputs)
    assert_close(load(path, outputs=["dense"])(X), X * 2)
    for outputs in (None, ["sparse"]):
        with pytest.raises(tensorkiln.Error, match=r"'sparse' .* is a sparse or composite"):
            load(path, outputs=outputs)
