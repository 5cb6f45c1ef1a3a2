"""Random ops without seeds differ from session to session, unless the session has a seed."""

import pickle

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from flat_model import Model


def distinct(*draws):
    return len({draw.tobytes() for draw in draws})


@pytest.fixture(params=["graph", "tflite"])
def path(request, noise_model, tmp_path):
    if request.param == "graph":
        return noise_model
    file = Model(tmp_path / "noise.tflite")
    file.op("RANDOM_UNIFORM", [6], out="float32")
    return file.save()


def test_every_copy_draws_its_own_numbers(path, backend):
    model = tensorkiln.load(path, backend=backend)
    draws = [model(), model(), model.clone()(), tensorkiln.load(path, backend=backend)()]
    saved = pickle.dumps(model)
    draws += [pickle.loads(saved)(), pickle.loads(saved)(), model()]
    model.reset()
    assert distinct(*draws, model()) == 8


@pytest.mark.parametrize("seed", [0, 5, 2**64 - 1])
def test_a_seed_repeats_them_on_every_backend(path, backend, seed):
    other = tensorkiln.load(path, backend="reference", seed=seed)
    first, second = other(), other()
    model = tensorkiln.load(path, backend=backend, seed=seed)
    assert distinct(first, model(), model.clone()()) == 1
    assert distinct(second, pickle.loads(pickle.dumps(model))(), model()) == 1
    model.reset()
    assert distinct(first, model()) == 1
    assert distinct(first, second, tensorkiln.load(path, backend=backend, seed=seed ^ 1)()) == 3


@pytest.mark.parametrize(("seed", "count"), [(None, 3), (4, 1)])
def test_forks(python, noise_model, seed, count):
    script = f"""
import os, sys, tensorkiln
model = tensorkiln.load(sys.argv[1], seed={seed})
model()
for _ in range(2):
    if os.fork() != 0:
        os.wait()
        break
print(model().tobytes().hex())
"""
    lines = python(script, noise_model).split()
    assert (len(lines), len(set(lines))) == (3, count)


def test_signatures_shapes_and_iterations_never_share_numbers(tmp_path, backend):
    def draw(x):
        return tf.map_fn(lambda _: tf.raw_ops.RandomUniform(shape=[4], dtype=tf.float32), x)

    functions = {
        key: tf.function(draw, [tf.TensorSpec([None])]) for key in ("serving_default", "b")
    }
    tf.saved_model.save(tf.Module(), tmp_path, functions)
    model = tensorkiln.load(tmp_path, backend=backend, seed=1)
    two, three = np.zeros(2, np.float32), np.zeros(3, np.float32)
    assert distinct(*model(two), *model(three), *model.for_signature("b")(two)) == 7


def test_verify_gives_both_sides_one_seed(path):
    assert [output.error for output in tensorkiln.verify(path)] == [0]


def test_a_seed_out_of_range(noise_model):
    with pytest.raises(ValueError, match="seed must be"):
        tensorkiln.load(noise_model, seed=-1)
