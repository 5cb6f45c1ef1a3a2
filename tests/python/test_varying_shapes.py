"""Shapes that differ from call to call cost few compilations, and change no answer."""

import pickle

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from differential import trace
from sample_models import dense


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Counts the libraries that have been compiled."""
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: len(list((tmp_path / "cache").rglob("*.so")))


@pytest.fixture
def checked(tmp_path):
    """Gives a function that runs a model of float inputs, and compares it with TensorFlow."""

    def load(function, *declared, **options):
        traced = trace(function, *[random(1)] * len(declared), shapes=declared)
        path = traced.save(tmp_path / "model.pb")
        model = tensorkiln.load(path, outputs=traced.outputs, **options)

        def check(*shapes):
            arrays = [random(*shape) for shape in shapes]
            (result,) = model.run(dict(zip(traced.inputs, arrays, strict=True))).values()
            assert_close(result, traced.concrete(*map(tf.constant, arrays)).numpy())

        return check

    return load


def test_an_extent_that_has_varied_is_left_open(checked, compilations):
    check = checked(lambda x: tf.nn.softmax(x @ tf.transpose(x)), (None, None))
    for length in range(1, 20):
        check((length, 4))
    assert compilations() == 2
    for width in range(5, 12):
        check((3, width))
    assert compilations() == 3


def test_extents_that_were_always_equal_may_part(checked, compilations):
    check = checked(lambda x, y: x * y, (None, 2), (None, 2))
    for length in (2, 3, 4):
        check((length, 2), (length, 2))
    assert compilations() == 2
    for first, second in [(1, 5), (6, 1), (7, 7)]:
        check((first, 2), (second, 2))
    assert compilations() == 3
    with pytest.raises(tensorkiln.Error, match=r"\[3,2\].*\[4,2\]"):
        check((3, 2), (4, 2))


def test_a_rank_may_vary_too(checked):
    check = checked(tf.exp, None)
    for shape in [(2,), (3,), (2, 3), (), (4, 3), (5,), (1, 1)]:
        check(shape)


def test_shapes_that_stay_get_a_program_of_their_own(dense_model, compilations):
    model = tensorkiln.load(dense_model)
    counts = []
    for batch, calls in [(1, 1), (2, 99), (3, 100), (4, 199), (4, 1), (3, 500)]:
        x = random(batch, 4)
        for _ in range(calls):
            assert_close(model(x), dense(x))
        counts.append(compilations())
    assert counts == [1, 2, 3, 3, 4, 4]


def test_what_open_code_refuses_still_gets_its_answer(checked):
    check = checked(lambda x: tf.reshape(tf.shape(tf.squeeze(x)), [-1]), (None, 3))
    for length in (2, 3, 1, 4, 1):
        check((length, 3))


def test_a_model_that_needs_fixed_shapes_gets_them(checked, compilations):
    def function(x, taps):
        return tf.nn.conv1d(x, taps, 1, "VALID")

    check = checked(function, (1, 9, 2), (None, 2, 3))
    for size in (1, 2, 3):
        check((1, 9, 2), (size, 2, 3))
    assert compilations() == 3


@pytest.mark.parametrize("shapes", [None, {"x0": ("past", 8)}])
def test_an_open_extent_may_be_zero(checked, shapes, backend):
    def attend(past, token):
        keys = tf.concat([past, token], 0)
        return tf.nn.softmax(tf.matmul(token, keys, transpose_b=True)) @ keys

    check = checked(attend, (None, 8), (None, 8), shapes=shapes, backend=backend)
    for past, tokens in [(0, 2), (3, 1), (4, 1), (0, 1), (0, 3), (2, 0), (0, 0), (5, 2)]:
        check((past, 8), (tokens, 8))


def test_an_empty_axis_still_equals_those_of_its_name(checked):
    check = checked(
        lambda x, y: tf.concat([x, y], 0), (None,), (None,), shapes={"x0": ["n"], "x1": ["n"]}
    )
    check((0,), (0,))
    with pytest.raises(tensorkiln.Error, match="extent 2 along axis 0, but 0 is expected"):
        check((0,), (2,))


def test_a_pickle_keeps_what_has_varied(dense_model, tmp_path, monkeypatch):
    model = tensorkiln.load(dense_model)
    for batch in (1, 2):
        model(random(batch, 4))
    pickled = pickle.dumps(model)
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path))
    x = random(7, 4)
    assert_close(pickle.loads(pickle.dumps(pickle.loads(pickled)))(x), dense(x))
    assert not list(tmp_path.rglob("*.so"))


def test_an_interpreter_may_be_resized_often(tmp_path, compilations):
    add = tf.function(lambda x, y: x + y).get_concrete_function(*[tf.TensorSpec([None])] * 2)
    interpreter = tensorkiln.Interpreter(
        model_content=tf.lite.TFLiteConverter.from_concrete_functions([add]).convert()
    )
    first, second = (detail["index"] for detail in interpreter.get_input_details())

    def resize(*lengths):
        interpreter.resize_tensor_input(first, lengths[:1])
        interpreter.resize_tensor_input(second, lengths[1:])
        interpreter.allocate_tensors()

    for length in range(2, 9):
        resize(length, length)
        for index in (first, second):
            interpreter.set_tensor(index, np.arange(length, dtype=np.float32))
        interpreter.invoke()
        result = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        assert result.tolist() == list(range(0, 2 * length, 2))
    assert compilations() == 2
    with pytest.raises(RuntimeError, match="broadcast"):
        resize(2, 3)
