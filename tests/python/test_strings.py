"""Strings as Python gives and takes them."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import strings
from differential import trace


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    traced = trace(lambda x: x + "!", strings([]), shapes=[None])
    return traced.save(tmp_path_factory.mktemp("strings") / "model.pb")


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        np.array,
        strings,
        tf.constant,
        lambda x: np.array(x, "T"),
        lambda x: strings(x).astype("S"),
    ],
)
def test_kinds_of_arrays(path, make):
    result = tensorkiln.load(path)(make([["né", ""], ["a\0b", "🙂"]]))
    assert result.dtype == object
    assert result.tolist() == [["né!".encode(), b"!"], [b"a\0b!", "🙂!".encode()]]


def test_scalars_and_final_nuls(path):
    model = tensorkiln.load(path)
    assert model.inputs[0].dtype == "string"
    assert model("a\0").item() == b"a\0!"
    assert model([b"\xff\0", "\0"]).tolist() == [b"\xff\0!", b"\0!"]
    assert model([]).shape == (0,)
    assert model(strings(["a", "b", "c"])[::-2]).tolist() == [b"c!", b"a!"]


def test_a_bound_string(path):
    for text in ("first", "other"):
        assert tensorkiln.load(path, bind={"x0": text})().item() == f"{text}!".encode()


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (["a", 1], "element 1 is int"),
        ([["a"], ["b", "c"]], "in lists of one length"),
        (["\ud800"], "element 0: .*surrogate"),
        (np.zeros(2), "expected string"),
    ],
)
def test_what_is_no_string(path, value, message):
    with pytest.raises(tensorkiln.Error, match=message):
        tensorkiln.load(path)(value)


def test_strings_for_numbers(tmp_path):
    model = tensorkiln.load(trace(tf.negative, np.float32([1])).save(tmp_path / "model.pb"))
    for value in (["1"], strings(["1"])):
        with pytest.raises(tensorkiln.Error, match="wrong type"):
            model(value)


def test_strings_are_not_written_in_place(path):
    model = tensorkiln.load(path)
    with pytest.raises(tensorkiln.Error, match="cannot be written in place"):
        model.run({"x0": ["a"]}, out={model.outputs[0].name: strings([""])})


def test_text_that_grows_meets_the_limit(tmp_path, backend):
    def double(x):
        return tf.while_loop(lambda _: True, lambda text: (text + text,), (x,))

    path = trace(double, strings("a")).save(tmp_path / "model.pb")
    with pytest.raises(tensorkiln.Error, match="tensor_bytes"):
        tensorkiln.load(path, backend=backend, limits={"tensor_bytes": 1 << 20})("a")
