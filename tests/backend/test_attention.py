"""Attention is one kernel or runs in blocks, whatever comes between its two products."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from differential import trace
from native_runs import TARGETS, run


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


def masked_with_infinity(q, k, v, mask):
    """The products have one batch axis, and the mask two."""
    batch, heads, queries = (tf.shape(q)[axis] for axis in range(3))
    q, k, v = (tf.reshape(x, [batch * heads, -1, x.shape[3]]) for x in (q, k, v))
    scores = tf.reshape(tf.matmul(q, k, transpose_b=True), [batch, heads, queries, -1])
    weights = tf.nn.softmax(tf.where(mask > 0, scores * 9, -np.inf))
    return tf.matmul(tf.reshape(weights, [batch * heads, queries, -1]), v)


def assert_one_kernel_matches(worker, attention, arrays, folder, shapes=None, **options):
    traced = trace(attention, *arrays, shapes=shapes)
    inputs = dict(zip(traced.inputs, arrays, strict=True))
    path = traced.save(folder / "model.pb")
    (result,) = worker.run(path, inputs, "native", dump_ir=folder, **options).values()
    assert "  attention " in (folder / "3-plan.txt").read_text()
    assert_close(result, traced.concrete(*map(tf.constant, arrays)).numpy())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("attention", [plain, masked_with_infinity, shared_keys])
@pytest.mark.parametrize(("queries", "keys"), [(8, 3), (31, 64), (50, 901)])
def test_one_kernel_with_a_running_softmax(worker, tmp_path, attention, queries, keys, target):
    arrays = operands(2, 3, queries, keys)
    assert_one_kernel_matches(worker, attention, arrays, tmp_path, target=target)


def test_the_running_softmax_gives_tensorflows_answer_for_bad_values(worker, tmp_path):
    q, k, v, mask = operands(1, 4, 9, 800)
    # One query sees no key, one only late ones, and one only early ones.
    mask[0, 0, 0] = mask[0, 0, 1, :700] = mask[0, 0, 2, 100:] = -1
    q[0, 1, 3, 0], k[0, 2, 500, 1] = np.nan, np.inf
    v[0, 3, :, 0], v[0, 3, 10, 1] = np.finfo(np.float32).min / 2, np.nan
    assert_one_kernel_matches(worker, masked_with_infinity, [q, k, v, mask], tmp_path)


@pytest.mark.parametrize("length", [1, 7, 500])
def test_one_kernel_for_an_open_length(worker, tmp_path, length):
    def attention(x):
        return plain(x, x * 2, x + 1, None)

    arrays = [random(2, length, 24)]
    assert_one_kernel_matches(worker, attention, arrays, tmp_path, [(None, None, 24)])


def added_mask(q, k, v, mask):
    scores = tf.matmul(q, k, transpose_b=True) / 2 - 1e9 * tf.cast(mask <= 0, tf.float32)
    return tf.matmul(tf.nn.softmax(scores), v)


def reversed_scores(q, k, v, mask):
    scores = tf.where(mask > 0, 0.0, -1e9) - tf.matmul(q, k, transpose_b=True)
    return tf.matmul(tf.nn.softmax(scores), v)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("attention", [added_mask, masked_with_infinity, reversed_scores])
def test_masked_keys_count_where_they_would(worker, tmp_path, attention, target):
    """Keys at the end are left out, unless they outweigh their mask or hold a bad value."""
    q, k, v, mask = operands(4, 6, 20, 500)
    mask[:] = (
        np.arange(500) <= np.arange(20)[:, None] + np.array([0, 70, 390, 480])[:, None, None, None]
    )
    mask[1, :, :, :40] = 0
    k[:, 1, 499] = 1e12
    k[:, 2, 450, 3] = np.nan
    v[:, 3, 300, 4] = np.inf
    v[:, 4, 498, 0] = np.nan
    q[:, 5, 7, 0] = np.nan
    assert_one_kernel_matches(worker, attention, [q, k, v, mask], tmp_path, target=target)


@pytest.mark.parametrize("way", [{"target": target} for target in TARGETS] + [{"backend": "c"}])
@pytest.mark.parametrize("is_open", [False, True])
def test_few_queries_read_the_keys_where_they_lie(worker, tmp_path, way, is_open):
    sizes = [(1, 37, 64), (3, 16, 19), (7, 3, 40)]
    arrays = [random(2, count, depth) for *counts, depth in sizes for count in counts]

    def products(*x):
        pairs = zip(x[::2], x[1::2], strict=True)
        return [tf.nn.relu(tf.matmul(q, k, transpose_b=True)) for q, k in pairs]

    shapes = [(2, x.shape[1] if i % 2 == 0 else None, None) for i, x in enumerate(arrays)]
    traced = trace(products, *arrays, shapes=shapes if is_open else None)
    options = {"backend": "native", "outputs": traced.outputs, "dump_ir": tmp_path} | way
    inputs = dict(zip(traced.inputs, arrays, strict=True))
    results = worker.run(traced.save(tmp_path / "model.pb"), inputs, **options)
    for name, wanted in zip(traced.outputs, products(*arrays), strict=True):
        assert_close(results[name], wanted.numpy())
    plan = (tmp_path / "3-plan.txt").read_text()
    assert (plan.count("matmul_transposed"), plan.count("  copy")) == (3, 0)
