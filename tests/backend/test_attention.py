"""Attention runs in blocks, whatever comes between its two products."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from differential import trace
from native_runs import run


def plain(q, k, v, _):
    return tf.matmul(tf.nn.softmax(tf.matmul(q, k, transpose_b=True) * 0.25), v)


def masked_with_merged_heads(q, k, v, mask):
    """As TFLite's converter writes it: the products have one batch axis, and the mask two."""
    batch, heads, queries = (tf.shape(q)[axis] for axis in range(3))
    q, k, v = (tf.reshape(x, [batch * heads, -1, x.shape[3]]) for x in (q, k, v))
    scores = tf.reshape(tf.matmul(q, k, transpose_b=True), [batch, heads, queries, -1])
    weights = tf.nn.softmax(tf.where(mask > 0, scores, -1e9)) * (mask + 2)
    return tf.matmul(tf.reshape(weights, [batch * heads, queries, -1]), v)


def shared_keys(q, k, v, mask):
    weights = tf.nn.softmax(tf.matmul(q, k[:, :1], transpose_b=True) + mask)
    return tf.nn.relu(tf.matmul(weights, tf.tanh(v[:1]))) + q[..., :1]


def operands(batch, heads, queries, keys):
    sizes = [(heads, queries, 8), (heads, keys, 8), (heads, keys, 5), (1, queries, keys)]
    return [random(batch, *size) for size in sizes]


@pytest.mark.parametrize("attention", [plain, masked_with_merged_heads, shared_keys])
@pytest.mark.parametrize("rows", [3, 15, 45])
def test_blocks_of_queries_heads_and_batches(attention, rows, tmp_path):
    arrays = operands(5, 3, 7, 19)
    traced = trace(attention, *arrays)
    path = traced.save(tmp_path / "model.pb")
    options = {"choices": {"bands": rows, "parallel": 1}, "threads": 2, "dump_ir": tmp_path}
    (result,) = run(path, traced, arrays, **options)
    assert "for block" in (tmp_path / "3-plan.txt").read_text()
    assert_close(result, traced.concrete(*map(tf.constant, arrays)).numpy())


def test_open_batch_and_lengths(tmp_path):
    arrays = operands(2, 3, 11, 6)
    traced = trace(plain, *arrays, shapes=[(None, 3, None, x.shape[3]) for x in arrays])
    path = traced.save(tmp_path / "model.pb")
    axes = [("queries", 8), ("keys", 8), ("keys", 5)]
    shapes = {name: ("batch", 3, *last) for name, last in zip(traced.inputs, axes, strict=False)}
    (result,) = run(path, traced, arrays, shapes=shapes, choices={"bands": 4}, dump_ir=tmp_path)
    assert "for block" in (tmp_path / "3-plan.txt").read_text()
    assert_close(result, traced.concrete(*map(tf.constant, arrays)).numpy())


def test_weights_that_are_needed_elsewhere_stay_whole(tmp_path):
    def attention(q, k, v, _):
        weights = tf.nn.softmax(tf.matmul(q, k, transpose_b=True))
        return tf.matmul(weights, v), tf.reduce_max(weights, 2)

    arrays = operands(2, 2, 9, 9)
    traced = trace(attention, *arrays)
    results = run(traced.save(tmp_path / "model.pb"), traced, arrays, choices={"bands": 2})
    for result, wanted in zip(results, traced.concrete(*map(tf.constant, arrays)), strict=True):
        assert_close(result, wanted.numpy())


def test_the_scores_of_a_long_sequence_are_never_whole(tmp_path):
    length = 2048
    path = trace(plain, *operands(1, 2, length, length)).save(tmp_path / "model.pb")
    one_head = length * length * np.float32().nbytes
    assert tensorkiln.compile(path, tmp_path / "libmodel.so").arena_bytes < one_head / 4
