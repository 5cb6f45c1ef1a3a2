"""Loops keep their values in place, and leave outside what does not depend on their order."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from differential import trace
from native_runs import run


def test_a_list_written_in_a_tflite_loop_is_updated_in_place(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec((50, 8), name="x")], autograph=False)
    def running_sum(x):
        def step(i, total, rows):
            total = tf.tanh(total + tf.gather(x, i))
            return i + 1, total, rows.write(i, total)

        rows = tf.TensorArray(tf.float32, 50, element_shape=(8,))
        return tf.while_loop(lambda i, *_: i < 50, step, (0, tf.zeros(8), rows))[2].stack()

    function = running_sum.get_concrete_function()
    path = tmp_path / "model.tflite"
    path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([function]).convert())
    x = random(50, 8)
    assert_close(tensorkiln.load(path, dump_ir=tmp_path)(x), np.asarray(running_sum(x)))

    plan = (tmp_path / "3-plan.txt").read_text()
    body = [line for line in plan.splitlines() if line.startswith("    ")]
    assert "slots=0" in plan
    assert body
    assert not any("float32[400]" in line for line in body)


@pytest.mark.parametrize(
    ("take_step", "products_in_loop"),
    [
        (lambda x, i, _: tf.gather(x, i), 1),
        (lambda x, i, _: tf.gather(x, 8 - i, axis=1), 1),
        (lambda x, i, _: tf.slice(x, [i, 0, 0], [1, 9, 5])[0], 1),
        (lambda x, _, state: tf.gather(x, tf.argmax(state[0])), 2),
    ],
)
def test_input_products_come_before_the_loop(take_step, products_in_loop, tmp_path):
    inputs, recurrent = random(5, 7), random(7, 7)

    def cell(x):
        def step(i, state):
            return i + 1, tf.tanh(take_step(x, i, state) @ inputs + state @ recurrent)

        return tf.while_loop(lambda i, _: i < 9, step, (0, tf.zeros((9, 7))))[1]

    x = random(9, 9, 5)
    traced = trace(cell, x)
    path = traced.save(tmp_path / "model.pb")
    for optimize, count in [("speed", products_in_loop), ("size", 2)]:
        (result,) = run(path, traced, [x], optimize=optimize, dump_ir=tmp_path)
        assert_close(result, traced.concrete(tf.constant(x)).numpy())
        assert (tmp_path / "3-plan.txt").read_text().count("\n    matmul") == count
