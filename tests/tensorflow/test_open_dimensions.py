"""A model compiled with open dimensions gives TensorFlow's answer, or says why it cannot."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close
from differential import assert_matches_tensorflow, random, trace

LONG = np.zeros(70001, np.uint8)


def length(x):
    return tf.shape(x)[0]


def run_open(tmp_path, function, *arrays, shapes, **options):
    traced = trace(function, *arrays, shapes=shapes)
    model = tensorkiln.load(
        traced.save(tmp_path / "model.pb"),
        outputs=traced.outputs,
        shapes=dict(zip(traced.inputs, shapes, strict=True)),
        **options,
    )
    return list(model.run(dict(zip(traced.inputs, arrays, strict=True))).values())


def test_hashes_of_an_extent_wrap():
    def hashes(x):
        n, wide = length(x), tf.shape(x, tf.int64)[0]
        mixed = n * 1664525 + 1013904223
        pair = tf.stack([n, 70001]) * 99991
        return [
            mixed,
            mixed % 97,
            mixed // 1000,
            tf.truncatemod(mixed, 97),
            tf.maximum(mixed, 0),
            n * 100000 > 0,
            n + 2147483000 < 0,
            (n + 2000000000 - n + 2000000000) // 3,
            tf.cast(mixed, tf.int64),
            tf.cast(mixed, tf.float32),
            tf.cast(wide * 1664525, tf.int32) // 5,
            tf.cast(n, tf.int16) // 3,
            tf.cast(tf.cast(n, tf.int8) * 77, tf.int32),
            pair % 13,
            tf.reduce_min(pair),
            n * n * n % 1001,
            (wide * wide * wide * wide + 5) % 1001,
            tf.range(mixed % 7 + 1),
        ]

    assert_matches_tensorflow(hashes, LONG, shapes=[(None,)])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: length(x) * length(x) % 1000,
        lambda x: length(x) * 40000 > 0,
        lambda x: tf.cast(tf.reduce_prod([length(x), length(x)]), tf.int64),
        lambda x: x[: length(x) * 40000],
    ],
)
def test_an_overflow_in_a_plausible_size_fails_the_run(tmp_path, backend, function):
    short = LONG[:300]
    settings = {"shapes": [(None,)], "backend": backend}
    assert_close(run_open(tmp_path, function, short, **settings)[0], np.asarray(function(short)))
    with pytest.raises(tensorkiln.Error, match=r"int32 arithmetic.*overflows.*--shape"):
        run_open(tmp_path, function, LONG, **settings)


def test_the_size_of_a_tensor_of_bytes_may_overflow(tmp_path):
    untouched = np.zeros((50000, 50000), np.uint8)
    with pytest.raises(tensorkiln.Error, match="overflows"):
        run_open(
            tmp_path, lambda x: tf.reduce_prod(tf.shape(x)) // 7, untouched, shapes=[(None, None)]
        )


def test_a_check_in_one_branch_does_not_excuse_the_other(tmp_path, backend):
    def function(x, flag):
        return tf.cond(flag, lambda: length(x) * 40000 // 7, lambda: length(x) * 40000 // 9)

    for flag in [True, False]:
        with pytest.raises(tensorkiln.Error, match="overflows"):
            run_open(tmp_path, function, LONG, flag, shapes=[(None,), ()], backend=backend)


def test_ordinary_sizes_stay_formulas_and_need_no_check(tmp_path):
    def function(x):
        batch, height, width, channels = tf.unstack(tf.shape(x))
        rows = tf.reshape(x, [batch * height * width, channels])
        half = x[:, : (height + 1) // 2, : tf.minimum(width, 100) - 1]
        return rows, half, tf.reshape(x, [tf.reduce_prod(tf.shape(x)) // 4, 4])

    shapes = [(None, None, None, 8)]
    run_open(tmp_path, function, random(2, 5, 3, 8), shapes=shapes, dump_ir=tmp_path / "ir")
    graph = sorted((tmp_path / "ir").rglob("*import*"))[0].read_text()
    assert "reshape" in graph.lower()
    assert "overflows" not in graph
    assert "readdims" not in graph.lower().replace("_", "")


def test_squeeze_without_axes(tmp_path, backend):
    assert_matches_tensorflow(tf.squeeze, random(2, 1, 3), shapes=[(None, 1, None)])
    with pytest.raises(tensorkiln.Error, match=r"squeeze without axes.*--shape"):
        run_open(tmp_path, tf.squeeze, random(2, 1, 1), shapes=[(None, 1, None)], backend=backend)


def test_squeeze_of_an_extent_that_values_decide(tmp_path, backend):
    def positions(x):
        return tf.squeeze(tf.where(x))

    assert_matches_tensorflow(positions, np.array([True, False, True]))
    with pytest.raises(tensorkiln.Error, match="give the squeeze its axes"):
        run_open(tmp_path, positions, np.array([False, True]), shapes=[(2,)], backend=backend)


@pytest.mark.parametrize("op", [tf.raw_ops.Equal, tf.raw_ops.NotEqual])
def test_equality_of_shapes_that_may_not_broadcast(tmp_path, backend, op):
    def compare(x, y):
        return op(x=x, y=y, incompatible_shape_error=False)

    shapes = [(None, 2), (None, None)]
    for other in [(3, 2), (1, 2), (3, 1)]:
        arrays = random(3, 2, dtype=np.int32), random(*other, dtype=np.int32)
        assert_matches_tensorflow(compare, *arrays, shapes=shapes)
    for other in [(4, 2), (3, 3)]:
        with pytest.raises(tensorkiln.Error, match="incompatible_shape_error"):
            run_open(
                tmp_path, compare, random(3, 2), random(*other), shapes=shapes, backend=backend
            )


@pytest.mark.parametrize("lists", [1, 3])
def test_classes_may_share_boxes_under_an_open_extent(lists):
    def suppress(boxes, scores):
        return tf.image.combined_non_max_suppression(boxes, scores, 4, 6)

    corners = random(2, 9, lists, 2, low=0, high=0.5)
    boxes = np.concatenate([corners, corners + 0.4], -1)
    scores = random(2, 9, 3, low=0, high=1)
    assert_matches_tensorflow(suppress, boxes, scores, shapes=[(2, 9, None, 4), (2, 9, 3)])


@pytest.mark.parametrize("wanted", [[2, 3], [3, 2], [6], [2, 3, 1]])
def test_reshaping_a_sparse_tensor_of_open_rank(wanted):
    def reshape(indices, shape, wanted):
        return tf.raw_ops.SparseReshape(input_indices=indices, input_shape=shape, new_shape=wanted)

    arrays = np.int64([[0, 4], [1, 2]]), np.int64([2, 3]), np.int64(wanted)
    assert_matches_tensorflow(reshape, *arrays, shapes=[(None, None), (None,), (None,)])
