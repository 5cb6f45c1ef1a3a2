"""Whatever the planner chooses, the results are TensorFlow's."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from differential import trace
from native_runs import MODEL, TARGETS, run
from random_graphs.build import build
from random_graphs.recipe import Recipe


def random_network(folder):
    return build(Recipe(0, "images", (2, 19, 14, 17), tuple(range(1, 13))), folder)


def test_results_do_not_depend_on_the_thread_count(tmp_path):
    case = random_network(tmp_path)
    options = {"outputs": list(case.outputs), "choices": {"parallel": 1}}
    alone, *others = (
        tensorkiln.load(case.path, threads=threads, **options).run(case.inputs)
        for threads in (1, 2, 5)
    )
    for results in others:
        np.testing.assert_equal(results, alone)


@pytest.mark.parametrize("rows", [1, 4, 40])
@pytest.mark.parametrize("images", [1, 3])
def test_threads_share_the_rows_of_bands(tmp_path, rows, images):
    def depthwise(x, size, stride):
        weights = random(size, size, x.shape[-1], 1)
        return tf.nn.depthwise_conv2d(x, weights, [1, stride, stride, 1], "SAME")

    def network(x):
        inner = tf.tanh(tf.nn.conv2d(x, random(1, 1, 3, 20), 1, "SAME"))
        x = depthwise(depthwise(inner, 5, 1) + inner, 3, 2)
        x = tf.nn.conv2d(tf.nn.max_pool2d(x, 1, 2, "VALID"), random(2, 2, 20, 7), 1, "SAME")
        return inner, tf.pad(x, [[0, 0], [2, 3], [0, 1], [0, 0]])

    image = random(images, 43, 9, 3)
    traced = trace(network, image)
    path = traced.save(tmp_path / "model.pb")
    options = {"choices": {"bands": rows}, "dump_ir": tmp_path}
    alone, *others = (run(path, traced, [image], threads=n, **options) for n in (1, 2, 3, 7, 64))
    assert "share " in (tmp_path / "3-plan.txt").read_text()
    for result, wanted in zip(alone, traced.concrete(tf.constant(image)), strict=True):
        assert_close(result, wanted)
    for results in others:
        np.testing.assert_equal(results, alone)


def reads_what_it_adds_to(x):
    x = tf.image.resize(x, (22, 4))
    return tf.concat([x, tf.nn.max_pool2d(x, 3, 1, "SAME")], 3)


def fits_one_band(x):
    x = tf.nn.conv2d(x, random(2, 2, 16, 5), 1, "SAME")
    return tf.nn.conv2d(x, random(3, 3, 5, 16), 3, "SAME")


@pytest.mark.parametrize("network", [reads_what_it_adds_to, fits_one_band])
def test_threads_share_awkward_chains(tmp_path, network):
    image = random(1, 10, 2, 16)
    traced = trace(network, image)
    path = traced.save(tmp_path / "model.pb")
    (result,) = run(path, traced, [image], threads=3, choices={"bands": 4}, dump_ir=tmp_path)
    assert "share " in (tmp_path / "3-plan.txt").read_text()
    assert_close(result, traced.concrete(tf.constant(image)))


@pytest.mark.parametrize("choice", ["paired", "sparse", "staged"])
def test_constant_weights_meet_an_open_depth(tmp_path, choice):
    array, weights = random(9, 21), random(21, 8) * (np.arange(21) % 3 == 0)[:, None]
    traced = trace(lambda x: x @ weights, array, shapes=[(None, None)])
    options = {"target": MODEL, "choices": {choice: 1}, "shapes": {"x0": (None, None)}}
    (result,) = run(traced.save(tmp_path / "model.pb"), traced, [array], **options)
    assert_close(result, array @ weights)


def test_bands_shrink_the_arena(tmp_path):
    def bottleneck(x):
        x = tf.nn.relu6(tf.nn.conv2d(x, random(1, 1, 8, 128), 1, "SAME"))
        x = tf.nn.depthwise_conv2d(x, random(3, 3, 128, 1), [1, 1, 1, 1], "SAME")
        return tf.nn.conv2d(tf.nn.relu6(x), random(1, 1, 128, 8), 1, "SAME")

    image = random(1, 256, 64, 8)
    traced = trace(bottleneck, image)
    path = traced.save(tmp_path / "model.pb")
    target = "x86-64-v4"  # Whether bands pay depends on the processor's cache.
    whole = tensorkiln.compile(path, tmp_path / "libwhole.so", target=target, choices={"bands": 0})
    banded = tensorkiln.compile(path, tmp_path / "libbanded.so", target=target)
    assert whole.arena_bytes > 2 * 256 * 64 * 128 * 4
    assert banded.arena_bytes < whole.arena_bytes / 4
    assert_close(run(path, traced, [image])[0], traced.concrete(tf.constant(image)).numpy())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("make_weights", "bits"),
    [
        (lambda *shape: random(*shape), 32),
        (lambda *shape: random(*shape, dtype=np.float16), 16),
        (lambda *shape: random(*shape, dtype=np.int32, low=-100, high=150), 8),
        (lambda *shape: random(*shape, dtype=np.int32, low=-8, high=8), 4),
    ],
)
def test_weights_stay_narrow_when_optimising_for_size(make_weights, bits, target, tmp_path):
    filters = [make_weights(3, 3, 32, 1), make_weights(3, 3, 32, 160), make_weights(160, 29)]
    depthwise, conv, dense = (weights.astype(np.float32) for weights in filters)

    def network(x):
        x = tf.nn.depthwise_conv2d(x, depthwise, [1, 1, 1, 1], "SAME")
        return tf.matmul(tf.nn.relu(tf.nn.conv2d(x, conv, 1, "SAME")), dense)

    image = random(1, 5, 6, 32)
    traced = trace(network, image)
    path = traced.save(tmp_path / "model.pb")
    options = {"optimize": "size", "target": target}
    stored = sum(weights.size for weights in filters) * bits / 8
    assert stored <= tensorkiln.compile(path, tmp_path / "libm.so", **options).weight_bytes
    assert tensorkiln.compile(path, tmp_path / "libm.so", **options).weight_bytes < 1.05 * stored
    assert_close(run(path, traced, [image], **options)[0], traced.concrete(tf.constant(image)))


def test_the_same_model_gives_the_same_library(tmp_path):
    path = random_network(tmp_path).path
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
        tensorkiln.compile(path, tmp_path / folder / "libmodel.so")
    first, second = ((tmp_path / name / "libmodel.so").read_bytes() for name in ("first", "second"))
    assert first == second


def test_an_unknown_choice_is_refused(tmp_path):
    image = random(4)
    traced = trace(tf.exp, image)
    with pytest.raises(tensorkiln.Error, match="unknown plan choice 'colour=1'"):
        run(traced.save(tmp_path / "model.pb"), traced, [image], choices={"colour": 1})


def test_long_columns_sum_accurately(tmp_path):
    image = np.full((1, 700, 700, 3), 0.1, np.float32)
    traced = trace(lambda x: tf.reduce_mean(x, [1, 2]), image)
    (mean,) = run(traced.save(tmp_path / "model.pb"), traced, [image])
    np.testing.assert_allclose(mean, np.full((1, 3), 0.1), rtol=2e-5)
