"""How small the arena gets with `--optimize size` and `--max-arena`, and the weights."""

import re

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from differential import trace
from native_runs import TARGETS, run

# What C source keeps in the arena beside tensors, with room for rounding.
OVERHEAD = 512


class Subject:
    def __init__(self, folder, function, *arrays):
        self.folder, self.arrays = folder, arrays
        self.traced = trace(function, *arrays)
        self.path = self.traced.save(folder / "model.pb")

    def arena(self, **options):
        report = tensorkiln.compile(
            self.path, self.folder / "model.c", outputs=self.traced.outputs, **options
        )
        return report.arena_bytes

    def check_results(self, **options):
        expected = tf.nest.flatten(self.traced.concrete(*map(tf.constant, self.arrays)))
        for backend in ("native", "c"):
            results = run(
                self.path, self.traced, self.arrays, optimize="size", backend=backend, **options
            )
            for result, wanted in zip(results, expected, strict=True):
                assert_close(result, wanted.numpy())


def weights(*shape):
    return random(*shape) / np.float32(np.sqrt(np.prod(shape[:-1])))


def separable_network(x):
    x = tf.nn.relu(tf.nn.conv2d(x, weights(3, 3, 3, 8), 2, "SAME"))
    for stride, channels in [(1, 16), (2, 32), (1, 32), (2, 64), (1, 64), (2, 128), (1, 128)]:
        taps = weights(3, 3, x.shape[3], 1)
        x = tf.nn.relu(tf.nn.depthwise_conv2d(x, taps, [1, stride, stride, 1], "SAME"))
        x = tf.nn.relu(tf.nn.conv2d(x, weights(1, 1, x.shape[3], channels), 1, "SAME"))
    return tf.reduce_mean(x, [1, 2])


@pytest.fixture(scope="module")
def separable(tmp_path_factory):
    return Subject(tmp_path_factory.mktemp("separable"), separable_network, random(1, 96, 96, 3))


def test_bands_take_far_less_than_the_largest_layer(separable):
    largest_layer = 48 * 48 * (8 + 16) * 4
    assert separable.arena(choices={"bands": 0}) > largest_layer
    assert separable.arena() < 0.3 * largest_layer
    separable.check_results()


def test_a_looser_budget_takes_fewer_bands(separable, tmp_path):
    def bands_within(budget):
        arena = separable.arena(
            optimize="speed", choices={"bands": 0}, max_arena=budget, dump_ir=tmp_path
        )
        assert arena <= budget
        (plan,) = tmp_path.glob("*plan*")
        return sum(map(int, re.findall(r"for band\d+ below (\d+)", plan.read_text())))

    least = separable.arena()
    assert bands_within(least) > bands_within(2 * least) > 0
    with pytest.raises(tensorkiln.Error, match=f"the arena needs {least} bytes"):
        separable.arena(max_arena=least - 1)


def test_elementwise_ops_work_in_place(tmp_path):
    def gates(x):
        x = tf.sin(x)
        for _ in range(3):
            x = tf.tanh(x - tf.reduce_mean(x)) * 2
        return tf.reduce_max(x, 1)

    x = random(100, 101)
    subject = Subject(tmp_path, gates, x)
    assert subject.arena(choices={"in_place": 0}) > 2 * x.nbytes
    assert subject.arena() < x.nbytes + OVERHEAD
    subject.check_results(threads=2, choices={"parallel": 1})


def test_an_operand_that_is_read_elsewhere_is_not_overwritten(tmp_path):
    def mixes(x):
        x = tf.matmul(x, weights(24, 24))
        x = tf.matmul(x + tf.transpose(x), weights(24, 24))
        x = tf.matmul(x - x[:1], weights(24, 24))
        x = x + tf.matmul(x, weights(24, 24))
        return tf.matmul(x[::-1] * 2 + 1, weights(24, 24))

    Subject(tmp_path, mixes, random(24, 24)).check_results()


def test_the_hungrier_branch_runs_first(tmp_path):
    def branches(x):
        held = tf.nn.log_softmax(tf.matmul(x, weights(8, 100)))
        narrow = tf.matmul(tf.nn.relu(tf.matmul(x, weights(8, 400))), weights(400, 100))
        return tf.reduce_max(tf.matmul(held, narrow, transpose_b=True), 1)

    subject = Subject(tmp_path, branches, random(16, 8))
    row = 16 * 4
    assert subject.arena(optimize="speed") > (100 + 400 + 100) * row
    assert subject.arena() < (400 + 100) * row + OVERHEAD
    subject.check_results()


def test_the_arena_has_no_gaps_at_the_peak(tmp_path):
    widths = [100, 110, 120, 130, 140, 150, 60, 200]

    def layers(x):
        for width in widths:
            x = tf.nn.relu(tf.matmul(x, weights(x.shape[1], width)))
        return tf.reduce_max(x, 1)

    subject = Subject(tmp_path, layers, random(16, 8))
    peak = max(np.add(widths[:-1], widths[1:])) * 16 * 4
    assert subject.arena(optimize="speed") > peak + OVERHEAD
    assert subject.arena() < peak + OVERHEAD
    subject.check_results()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("optimize", "dtype", "is_tied"),
    [("speed", np.float32, True), ("size", np.float16, True), ("speed", np.float32, False)],
)
def test_a_tied_embedding_is_stored_once(target, optimize, dtype, is_tied, tmp_path):
    table = random(1003, 37, dtype=dtype).astype(np.float32)
    last_layer = table.copy()
    last_layer[-1, -1] += not is_tied

    def network(ids):
        rows = tf.gather(table, ids)
        return rows, tf.matmul(tf.tanh(rows), last_layer, transpose_b=True)

    ids = np.int32([[0, 15, 16, 500], [959, 991, 992, 1002]])
    traced = trace(network, ids)
    path = traced.save(tmp_path / "model.pb")
    options = {"target": target, "optimize": optimize, "choices": {"staged": 0}}
    rows, logits = run(path, traced, [ids], **options)
    np.testing.assert_array_equal(rows, table[ids])
    assert_close(logits, np.tanh(table[ids]) @ last_layer.T)
    stored = tensorkiln.compile(path, tmp_path / "libm.so", **options).weight_bytes
    assert round(stored / table.astype(dtype).nbytes) == (1 if is_tied else 2)
    with pytest.raises(tensorkiln.Error, match="out of range"):
        run(path, traced, [ids + 1], **options)
