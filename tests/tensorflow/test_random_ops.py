import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close
from differential import assert_matches_tensorflow, random, record_ops, trace

ops = tf.raw_ops
SEEDS = {"seed": 7, "seed2": 11}


@pytest.mark.parametrize("dtype", [tf.float16, tf.float32, tf.float64])
def test_stateless_real_numbers(dtype):
    def draw(seed):
        return [
            tf.random.stateless_uniform([3, 7], seed, dtype=dtype),
            tf.random.stateless_normal([3, 7], seed, dtype=dtype),
            tf.random.stateless_truncated_normal([101], seed, dtype=dtype),
        ]

    assert_matches_tensorflow(draw, np.int32([3, -5]))


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64])
def test_stateless_integers(dtype):
    def draw(seed):
        return [
            tf.random.stateless_uniform([9], seed, -5, 1000, dtype),
            tf.random.stateless_uniform([9], seed, None, None, dtype),
        ]

    assert_matches_tensorflow(draw, np.int64([2**40, 1]))


def test_older_stateless_ops_with_a_shape_from_an_input():
    def draw(shape, seed):
        return [
            ops.StatelessRandomUniform(shape=shape, seed=seed),
            ops.StatelessRandomNormal(shape=shape, seed=seed),
            ops.StatelessTruncatedNormal(shape=shape, seed=seed),
            ops.StatelessRandomUniformInt(shape=shape, seed=seed, minval=0, maxval=9),
            ops.StatelessRandomUniformFullInt(shape=shape, seed=seed),
            ops.StatelessRandomGetKeyCounterAlg(seed=seed),
            ops.StatelessRandomGetAlg(),
        ]

    assert_matches_tensorflow(draw, np.int32([2, 5]), np.int32([1, 2]))


@pytest.mark.parametrize("shapes", [None, {"x0": (None, 5)}], ids=["fixed", "open"])
def test_seeded_ops_follow_tensorflow_from_run_to_run(tmp_path, backend, shapes):
    def draw(x):
        shape = tf.shape(x)
        return [
            ops.RandomUniform(shape=shape, dtype=tf.float32, **SEEDS),
            ops.RandomStandardNormal(shape=shape, dtype=tf.float32, **SEEDS),
            ops.TruncatedNormal(shape=shape, dtype=tf.float32, **SEEDS),
            ops.RandomUniformInt(shape=shape, minval=-3, maxval=50, **SEEDS),
            ops.RandomShuffle(value=x, **SEEDS),
            ops.RandomShuffle(value=tf.reshape(x, [-1]), **SEEDS),
            ops.RandomShuffle(value=x[:, :0], **SEEDS),
            ops.Multinomial(logits=x[:3], num_samples=7, **SEEDS),
            ops.Multinomial(logits=x[:1] - np.inf, num_samples=2, **SEEDS),
        ]

    traced = trace(draw, random(3, 5), shapes=[(None, 5)])
    path = traced.save(tmp_path / "model.pb")
    model = tensorkiln.load(path, outputs=traced.outputs, backend=backend, shapes=shapes)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(traced.graph_def, name="")
        for x in [random(3, 5), random(1, 5), random(400, 5), random(3, 5)]:
            results = model.run({"x0:0": x})
            expected = session.run(traced.outputs, {"x0:0": x})
            for name, wanted in zip(traced.outputs, expected, strict=True):
                assert_close(results[name], wanted, label=name)
    record_ops(traced.graph_def, traced.outputs)


def run_once(function, x, folder, backend):
    traced = trace(function, x)
    model = tensorkiln.load(
        traced.save(folder / "model.pb"), outputs=traced.outputs, backend=backend, seed=1
    )
    return traced, list(model.run({"x0:0": x}).values())


def test_ops_without_seeds_draw_independently(tmp_path, backend):
    def draw(x):
        return [x + tf.random.uniform([4000]) for _ in range(2)]

    _, (first, second) = run_once(draw, np.float32(0), tmp_path, backend)
    assert first.min() >= 0 and first.max() < 1
    assert abs(first.mean() - 0.5) < 0.02
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.06


def test_multinomial_draws_by_the_logits(tmp_path, backend):
    chances = np.float32([[0.1, 0.2, 0.7, 0], [0, 0.5, 0.25, 0.25]])
    traced, (classes,) = run_once(
        lambda p: tf.random.categorical(tf.math.log(p) + 100, 4000), chances, tmp_path, backend
    )
    assert classes.dtype == np.int64
    shares = np.stack([np.bincount(row, minlength=4) for row in classes]) / 4000
    np.testing.assert_allclose(shares, chances, atol=0.03)
    assert not shares[chances == 0].any()
    record_ops(traced.graph_def, traced.outputs)
