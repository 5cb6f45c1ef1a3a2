import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow import raw_ops as raw
from tensorflow.compiler.tf2xla.python import xla

from differential import assert_fails_like_tensorflow, assert_matches_tensorflow, random
from element_types import (
    MOVABLE,
)


@pytest.mark.parametrize("dtype", MOVABLE)
def test_joining_cutting_and_rearranging(dtype):
    def function(x, y):
        return (
            tf.concat([x, y[:0], y], 0),
            raw.Concat(concat_dim=1, values=[x, x]),
            tf.stack([x, x], -2),
            tf.unstack(x, axis=-1),
            tf.split(x, 2, 1),
            tf.split(x, [1, -1, 0], 0),
            tf.slice(x, [1, 1, 0], [-1, 2, 3]),
            tf.tile(x, [2, 1, 3]),
            tf.transpose(x, [2, 0, 1]),
            raw.ConjugateTranspose(x=x, perm=[1, 0, 2]),
            tf.reverse(x, [0, -1]),
            raw.Reverse(tensor=x, dims=[False, True, False]),
            tf.roll(x, [-1, 9, 1], [0, 1, 1]),
        )

    x, y = random(5, 4, 3, dtype=dtype), random(2, 4, 3, dtype=dtype)
    assert_matches_tensorflow(function, x, y, shapes=[[None, 4, 3], [None, None, 3]])


def test_operands_known_only_at_run_time():
    def function(x, begin, size):
        return (
            tf.slice(x, begin, size),
            tf.split(x, size, 0, num=2),
            tf.tile(x, begin),
            tf.roll(x, size, [1, 0]),
            tf.pad(x, tf.stack([begin, begin])),
            x[begin[0] : size[1], size[1]],
            x[size[0] :: -2, : -begin[1]],
        )

    assert_matches_tensorflow(function, random(5, 6), np.int32([1, 2]), np.int32([3, -1]))


@pytest.mark.parametrize("fifth", [-1, 5])
def test_a_split_into_many_parts_whose_sizes_are_data(fifth):
    sizes = np.arange(32, dtype=np.int32) % 3
    sizes[4] = fifth
    assert_matches_tensorflow(
        lambda x, sizes: tf.split(x, tf.concat([[2], sizes], 0)), random(37, 2), sizes
    )


BOUNDS = st.none() | st.integers(-7, 7) | st.sampled_from([2**31 - 1, -(2**31) + 1])
RANGES = st.builds(slice, BOUNDS, BOUNDS, st.sampled_from([1, 2, 3, -1, -2]))


@st.composite
def subscripts(draw):
    entries = draw(st.lists(RANGES | st.integers(-3, 2), max_size=3))
    for extra in draw(st.sampled_from([[], [None], [...], [None, ..., None]])):
        entries.insert(draw(st.integers(0, len(entries))), extra)
    return tuple(entries) or ...


@settings(max_examples=5)
@given(st.lists(subscripts(), min_size=12, max_size=12))
def test_strided_slice(keys):
    x = np.arange(60, dtype=np.float32).reshape(3, 4, 5)
    assert_matches_tensorflow(lambda x: [x[key] for key in keys], x, shapes=[[None, 4, None]])


@pytest.mark.parametrize(
    "function",
    [lambda x, i: x[i], lambda x, i: tf.slice(x, [1], [i]), lambda x, i: tf.slice(x, [i], [-1])],
)
def test_slices_out_of_range_fail(function):
    assert_fails_like_tensorflow(function, random(3), np.int32(4), match="slice")


@pytest.mark.parametrize("strides", [[1, 1], [1, -2]])
def test_strided_slice_update_and_gradient(strides):
    def function(x):
        where = {"begin": [1, 0], "end": [2, 0], "strides": strides}
        where |= {"begin_mask": 2, "end_mask": 2, "shrink_axis_mask": 1}
        part = raw.StridedSlice(input=x, **where) + 5
        updated = raw.TensorStridedSliceUpdate(input=x, value=part, **where)
        return updated, raw.StridedSliceGrad(shape=tf.shape(x), dy=part, **where)

    assert_matches_tensorflow(function, random(3, 5, 2), shapes=[[None, None, 2]])


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.complex64])
def test_padding(dtype):
    def function(x):
        amounts = [[1, 2], [0, 3]]
        padded = [tf.pad(x, amounts, mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")]
        return padded, tf.pad(x, amounts, constant_values=x[0, 0])

    assert_matches_tensorflow(function, random(3, 4, dtype=dtype), shapes=[[None, 4]])


def test_reverse_sequence():
    def function(x, lengths):
        return [tf.reverse_sequence(x, lengths, *axes) for axes in [(1, 0), (0, 2), (1, 2)]]

    assert_matches_tensorflow(
        function, random(3, 4, 3), np.int32([3, 0, 2]), shapes=[[None, None, 3], [None]]
    )
    assert_fails_like_tensorflow(function, random(3, 4, 3), [9, 0, 2], match="out of range")


def test_space_and_batch():
    def function(x):
        edges = [[1, 1], [0, 2]]
        return (
            raw.SpaceToBatch(input=x, paddings=edges, block_size=2),
            raw.BatchToSpace(input=x, crops=edges, block_size=2),
            tf.space_to_batch_nd(x, [3, 2], edges),
            tf.space_to_batch_nd(x, [2], edges[:1]),
            tf.batch_to_space(x, [1, 4], edges),
        )

    assert_matches_tensorflow(function, random(8, 4, 6, 3), shapes=[[None, None, 6, 3]])


def test_space_and_depth():
    assert_matches_tensorflow(
        lambda x: (tf.nn.space_to_depth(x, 2), tf.nn.depth_to_space(x, 3)),
        random(2, 4, 6, 18),
        shapes=[[None, None, None, 18]],
    )


@pytest.mark.parametrize("begin", [(1, 2), (-3, 0), (9, 9)])
def test_a_dynamic_update_is_moved_until_it_fits(begin):
    arrays = random(4, 6), random(2, 3), np.int32(begin)
    assert_matches_tensorflow(xla.dynamic_update_slice, *arrays, shapes=[(None, 6), (2, 3), (2,)])
