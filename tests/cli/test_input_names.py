"""Which input a file goes to."""

import shlex

import numpy as np
import pytest

KEYS = ["it's", "a b", "c"]


@pytest.fixture(scope="module")
def digits_model(tmp_path_factory):
    """A SavedModel that records no order. y has the inputs, the tensors t0 to t2, as digits."""
    import tensorflow as tf

    v1, folder = tf.compat.v1, tmp_path_factory.mktemp("digits") / "saved"
    with tf.Graph().as_default(), v1.Session() as session:
        inputs = {key: v1.placeholder(tf.float32, (), f"t{i}") for i, key in enumerate(KEYS)}
        hundreds, tens, units = inputs.values()
        y = 100 * hundreds + 10 * tens + units
        v1.saved_model.simple_save(session, str(folder), inputs, {"y": y})
    return folder


@pytest.fixture(autouse=True)
def digit_files(tmp_path):
    for digit in (1, 2, 3):
        np.save(tmp_path / f"{digit}.npy", np.float32(digit))


def test_the_hint_names_each_input_that_is_left(kiln, kiln_run, digits_model):
    named = ["--input", "t2=3.npy"]
    done = kiln("run", digits_model, "--input=1.npy", "--input=2.npy", *named, status=1)
    reason, hint = done.stderr.splitlines()
    assert "'1.npy' needs the name of its input" in reason
    assert "records no order" in reason
    words = shlex.split(hint.partition("as in ")[2])
    assert words == ["--input", "a b=FILE", "--input", "it's=FILE"]
    words[1], words[3] = words[1].replace("FILE", "2.npy"), words[3].replace("FILE", "1.npy")
    assert kiln_run(digits_model, *words, *named)["y"] == 123


def test_the_last_input_needs_no_name(kiln_run, digits_model):
    words = ["--input", "2.npy", "--input", "t2:0=3.npy"]
    assert kiln_run(digits_model, {"t0": np.float32(1)}, *words)["y"] == 123


def test_archives_may_spell_an_input_differently(kiln_run, digits_model):
    steps = [{"t2": np.float32(9)}, {"c": np.float32(3)}]
    words = ["--input", "it's=1.npy", "--input", "2.npy"]
    assert kiln_run(digits_model, *steps, *words)["y"] == 123


def test_a_key_and_a_tensors_name_are_one_input(kiln, digits_model, tmp_path):
    np.savez(tmp_path / "c.npz", c=np.float32(3))
    for first in (["--input", "c=3.npy"], ["--inputs", "c.npz"]):
        message = kiln("run", digits_model, *first, "--input", "t2=1.npy", status=1).stderr
        assert "'c' is given twice, the second time as 't2'" in message
