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


def grow_a_list(x, steps):
    def step(i, rows):
        return i + 1, rows.write(2 * i, x * float_of(i))

    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[3, 5])
    return tf.while_loop(lambda i, _: i < steps, step, [0, rows])[1].stack()


def fill_a_ragged_list(x, steps):
    def step(i, rows):
        rows = rows.write(2 * i + 1, x[: i % 3 + 1] + float_of(i))
        return i + 1, rows.write(2 * i, x[: i % 2] * 2)

    rows = tf.TensorArray(tf.float32, 2 * steps, infer_shape=False, element_shape=[None, 5])
    return tf.while_loop(lambda i, _: i < steps, step, [0, rows])[1].concat()


def float_of(i):
    return tf.cast(i, tf.float32)


def repeat(steps, update, *values):
    """Applies `update(i, *values)`, where the values may change their lengths."""
    shapes = [tf.TensorShape(()), *[tf.TensorShape([None, 5])] * len(values)]
    return tf.while_loop(
        lambda i, *_: i < steps, lambda i, *now: (i + 1, *update(i, *now)), [0, *values], shapes
    )[1:]


def append_rows(x, steps):
    return repeat(steps, lambda _, rows: [tf.concat([rows, tf.tanh(rows[-1:] + x[:1])], 0)], x)


def append_in_an_inner_loop(x, steps):
    def append_twice(i, rows):
        return repeat(2, lambda j, rows: [tf.concat([rows, x * float_of(i - j)], 0)], rows)

    return repeat(steps, append_twice, x)


def drop_and_append(x, steps):
    return repeat(steps, lambda i, rows: [tf.concat([rows[:-1], x * float_of(i)], 0)], x)


def read_what_was_dropped(x, steps):
    def update(i, rows, dropped):
        longer = tf.concat([rows[:-2], x * float_of(i)], 0)
        return longer, dropped + rows[-1:] * longer[-1:]

    return repeat(steps, update, x, x)


def swap_and_append(x, steps):
    return repeat(steps, lambda i, a, b: [tf.concat([b, x + float_of(i)], 0), a[:-1]], x, -x)


def append_now_and_then(x, steps):
    def update(i, rows):
        return [tf.cond(i % 3 == 0, lambda: tf.concat([rows, x * float_of(i)], 0), lambda: -rows)]

    return repeat(steps, update, x)


def append_in_branches(x, steps):
    def update(i, rows):
        def append():
            longer = tf.concat([rows, x * float_of(i)], 0)
            return tf.cond(i % 2 == 0, lambda: tf.concat([longer, x[:1]], 0), lambda: longer)

        return [tf.cond(i % 3 == 0, append, lambda: rows)]

    return repeat(steps, update, x)


def read_what_a_branch_dropped(x, steps):
    def update(i, rows, seen):
        replaced = tf.cond(
            i % 2 == 0, lambda: tf.concat([rows[:-1], x + float_of(i)], 0), lambda: rows
        )
        return replaced, seen + rows[-1:] * replaced[-1:]

    return repeat(steps, update, x, x)


@pytest.mark.parametrize("backend", ["native", "c"])
@pytest.mark.parametrize(
    ("loop", "is_in_place"),
    [
        (grow_a_list, True),
        (fill_a_ragged_list, True),
        (append_rows, True),
        (append_in_an_inner_loop, True),
        (drop_and_append, True),
        (read_what_was_dropped, False),
        (swap_and_append, False),
        (append_now_and_then, False),
        (append_in_branches, True),
        (read_what_a_branch_dropped, False),
    ],
)
def test_a_value_that_grows_in_a_loop(loop, is_in_place, backend, tmp_path):
    x = random(3, 5)
    traced = trace(loop, x, np.int32(1))
    path = traced.save(tmp_path / "model.pb")
    model = tensorkiln.load(path, outputs=traced.outputs, backend=backend, dump_ir=tmp_path)
    for steps in np.int32([1, 40, 7]):
        results = model.run(dict(zip(traced.inputs, [x, steps], strict=True)))
        expected = tf.nest.flatten(traced.concrete(tf.constant(x), tf.constant(steps)))
        for result, wanted in zip(results.values(), expected, strict=True):
            assert_close(result, wanted.numpy())
    plan = (tmp_path / "3-plan.txt").read_text()
    assert ("    extend @" in plan) == is_in_place


@pytest.mark.parametrize("reads_the_old_value", [False, True])
def test_a_value_that_some_iterations_update(reads_the_old_value, tmp_path):
    def loop(x):
        def step(i, rows, total):
            def update():
                return tf.tensor_scatter_nd_update(rows, [[i]], tf.tanh(x[i : i + 1]))

            changed = tf.cond(x[i, 0] > 0, update, lambda: rows)
            return i + 1, changed, total + changed[i] * (rows[i] if reads_the_old_value else 1)

        return tf.while_loop(lambda i, *_: i < 50, step, (0, -x, tf.zeros(8)))[1:]

    x = random(50, 8)
    traced = trace(loop, x)
    results = run(traced.save(tmp_path / "model.pb"), traced, [x], dump_ir=tmp_path)
    for result, wanted in zip(results, traced.concrete(tf.constant(x)), strict=True):
        assert_close(result, wanted.numpy())
    plan = (tmp_path / "3-plan.txt").read_text()
    body = [line for line in plan.splitlines() if line.startswith("    ")]
    assert any("float32[400]" in line for line in body) == reads_the_old_value
