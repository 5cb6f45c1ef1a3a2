"""Conditionals and loops, as functions and as TensorFlow 1's Switch and Merge nodes."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_ops

import tensorkiln
from checks import assert_close, random
from differential import assert_matches_tensorflow, trace
from stored_models import Graph1, assert_lowered_matches, assert_matches_session, v1


def several_results(x, n):
    def shared():
        y = tf.exp(x)
        return y + 1, y[:1], n

    return tf.cond(n > 2, shared, lambda: (x, x * 3, n + 7))


def one_flag_twice(x, n):
    flag = n > 2

    def twice():
        first = tf.cond(flag, lambda: x + 1, lambda: x - 1)
        return tf.cond(flag, lambda: first * 2, lambda: first * 3)

    return twice() + tf.cond(n > 0, twice, lambda: x)


def chain_of_cases(x, n):
    return tf.case([(n > 3, lambda: x + 1), (n > 0, lambda: x * 2)], default=lambda: -x)


def nested_loops(x, n):
    def outer(i, y):
        inner = tf.while_loop(lambda j, _: j <= i, lambda j, z: (j + 1, z * 0.5 + x), (0, y))
        return i + 1, inner[1]

    return tf.while_loop(lambda i, _: i < n, outer, (0, x))


def branch_in_loop(x, n):
    def body(i, y):
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: y + x, lambda: tf.tanh(y))

    return tf.while_loop(lambda i, _: i < n, body, (0, x))[1]


def loop_in_branch(x, n):
    return tf.cond(n > 2, lambda: branch_in_loop(x, n), lambda: x * 5)


def growing_value(x, n):
    return tf.while_loop(
        lambda y: tf.shape(y)[0] < n * 3,
        lambda y: [tf.concat([y, y[-1:] + 1], 0)],
        [x],
        shape_invariants=[tf.TensorShape([None, 3])],
    )


def swapped_values(x, n):
    return tf.while_loop(lambda i, *_: i < n, lambda i, a, b: (i + 1, b, a), (0, x, x * 2))


def captured_axis(x, n):
    axis = tf.constant(1)

    def body(i, y):
        return i + 1, y - tf.reduce_mean(y * y, axis, keepdims=True)

    return tf.while_loop(lambda i, _: i < n, body, (0, x))[1]


MODELS = [
    several_results,
    one_flag_twice,
    chain_of_cases,
    nested_loops,
    branch_in_loop,
    loop_in_branch,
    growing_value,
    swapped_values,
    captured_axis,
]
COUNTS = [np.int32(n) for n in (0, 1, 5)]
SHAPES = [(None, 3), ()]


@pytest.mark.parametrize("model", MODELS)
def test_functions(model):
    for n in COUNTS:
        assert_matches_tensorflow(model, random(2, 3), n, shapes=SHAPES)


@pytest.mark.parametrize("model", MODELS)
def test_frames(model):
    assert_matches_session(model, *[(random(2, 3), n) for n in COUNTS], shapes=SHAPES)


@pytest.mark.parametrize("model", MODELS)
def test_functions_lowered_to_frames(model):
    assert_lowered_matches(model, *[(random(2, 3), n) for n in COUNTS], shapes=SHAPES)


def test_case_takes_the_last_branch_when_out_of_range():
    def model(x, n):
        return tf.switch_case(n, [lambda: (x + 1, n), lambda: (x * 2, -n), lambda: (x[:1], n * 2)])

    runs = [(random(3), np.int32(index)) for index in (-1, 0, 1, 2, 9)]
    assert_lowered_matches(model, *runs)
    for run in runs:
        assert_matches_tensorflow(model, *run)


def test_branches_of_different_ranks_follow_their_flag():
    for flag in (False, True):
        assert_matches_tensorflow(
            lambda x, flag: tf.cond(flag, lambda: x, lambda: x[0]), random(2, 3), flag
        )


def test_forms_with_effects():
    def model(x, n):
        def checked():
            with tf.control_dependencies([tf.Assert(n > 0, [n])]):
                return x + 1

        looped = tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * checked()), (0, x))
        return looped[1], tf.cond(n > 1, checked, lambda: x), tf.switch_case(n, [checked] * 2)

    assert_matches_tensorflow(model, random(3), np.int32(2))
    assert_lowered_matches(model, (random(3), np.int32(2)))


def test_a_merge_of_many_switches_reports_its_input():
    def model(x, n):
        arms = [control_flow_ops.switch(x, tf.equal(n, i))[1] * (i + 2.0) for i in range(3)]
        return tuple(control_flow_ops.merge(arms))

    assert_matches_session(model, *[(random(3), np.int32(n)) for n in range(3)])


def test_an_output_in_a_branch_that_is_not_taken_fails(tmp_path, backend):
    x = random(3)
    graph = Graph1(lambda x, flag: -control_flow_ops.switch(x, flag)[1], [x, True])
    model = tensorkiln.load(graph.save(tmp_path / "model.pb"), backend=backend)
    assert_close(model(x, True), -x)
    with pytest.raises(tensorkiln.Error, match="branch that is not taken"):
        model(x, False)


def only_in_training(x, training):
    def unsupported():
        return x * tf.cast(tf.strings.length(tf.io.serialize_tensor(x)), tf.float32)

    return tf.cond(training, unsupported, lambda: x * 2)


@pytest.mark.parametrize("frames", [False, True])
def test_a_dead_branch_needs_no_support(tmp_path, frames):
    x = random(3)
    graph = Graph1(only_in_training, [x, False]) if frames else trace(only_in_training, x, False)
    path = graph.save(tmp_path / "model.pb")
    assert_close(tensorkiln.load(path, backend="reference", bind={"x1": False})(x), x * 2)
    model = tensorkiln.load(path, backend="reference")
    assert_close(model(x, False), x * 2)
    with pytest.raises(tensorkiln.Error, match=r"1 operation(.|\n)*SerializeTensor"):
        model(x, True)


def test_a_default_flag_selects_its_branch():
    def model(x):
        return only_in_training(x, v1.placeholder_with_default(False, ()))

    assert_matches_session(model, (random(3),))


def test_an_unused_loop_value_needs_no_support():
    def model(x, n):
        def body(i, y, text):
            return i + 1, y * 2, tf.io.serialize_tensor(text)

        return tf.while_loop(lambda i, *_: i < n, body, (0, x, ""))[1]

    assert_matches_tensorflow(model, random(3), np.int32(3))


def test_a_tensor_inside_a_loop_cannot_be_an_output(tmp_path):
    graph = Graph1(branch_in_loop, [random(2, 3), np.int32(1)])
    path = graph.save(tmp_path / "model.pb")
    with pytest.raises(tensorkiln.Error, match="inside a loop"):
        tensorkiln.load(path, outputs=["while/Less"], backend="reference")(np.int32(1))
