"""`run` writes outputs into the caller's arrays, and updates a cache where it lies."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from differential import trace


def put(cache, row, place):
    return tf.tensor_scatter_nd_update(cache, [[place]], row)


def attend(cache, row, place):
    cache = put(cache, row, place)
    return cache, tf.matmul(row, cache, transpose_b=True)


def read_the_old_one_later(cache, row, place):
    changed = put(cache, row, place)
    return changed, changed - cache


def move_a_row(cache, row, place):
    return put(cache, cache[:1], place), row


def fill_in_a_loop(cache, row, place):
    step = lambda i, now: (i + 1, put(now, row + now[i - 1], i))  # noqa: E731
    return tf.while_loop(lambda i, _: i <= place, step, [1, cache])[1], row


def pass_through(cache, row, _):
    return cache, row + cache[0]


def reverse(cache, row, _):
    return cache[::-1], row


def load(function, folder, **options):
    arrays = [random(6, 32), random(1, 32), np.int32(2)]
    traced = trace(function, *arrays)
    model = tensorkiln.load(traced.save(folder / "model.pb"), outputs=traced.outputs, **options)
    return model, traced, dict(zip(traced.inputs, arrays, strict=True))


@pytest.mark.parametrize("backend", ["native", "c", "reference"])
@pytest.mark.parametrize(
    ("function", "is_in_place"),
    [
        (attend, True),
        (fill_in_a_loop, True),
        (pass_through, True),
        (read_the_old_one_later, False),
        (move_a_row, False),
        (reverse, False),
    ],
)
def test_an_output_may_be_its_input(function, is_in_place, backend, tmp_path):
    model, traced, inputs = load(function, tmp_path, backend=backend, dump_ir=tmp_path)
    cache = inputs["x0:0"]
    for place in np.int32([2, 5, 0]):
        inputs["x2:0"] = place
        expected = [x.numpy().copy() for x in traced.concrete(*map(tf.constant, inputs.values()))]
        before = cache.copy()
        assert_close(model.run(inputs)[traced.outputs[0]], expected[0])
        np.testing.assert_array_equal(cache, before)
        results = list(model.run(inputs, out={traced.outputs[0]: cache}).values())
        assert results[0] is cache
        for result, wanted in zip(results, expected, strict=True):
            assert_close(result, wanted)
    if backend != "reference":
        steps = (tmp_path / "3-plan.txt").read_text().splitlines()
        copies = [step.split()[0] for step in steps if "copy" in step and "[192] " in step]
        assert (copies == ["copy_if_apart"]) == is_in_place


def test_an_array_that_partly_overlaps_an_input(tmp_path):
    model, traced, inputs = load(attend, tmp_path)
    memory = random(7, 32)
    inputs["x0:0"] = memory[:6]
    expected = model.run(inputs)
    results = model.run(inputs, out={traced.outputs[0]: memory[1:]})
    for name, wanted in expected.items():
        np.testing.assert_array_equal(results[name], wanted)


def test_outputs_of_open_shape(tmp_path):
    traced = trace(lambda x: x[x > 0], random(4), shapes=[(None,)])
    model = tensorkiln.load(traced.save(tmp_path / "model.pb"), outputs=traced.outputs)
    out = {traced.outputs[0]: np.zeros(2, np.float32)}
    for x in ([1, -1, 2], [3, 4, -1, -1], [-1, -1, -1, 5, 6]):
        model.run({"x0": np.float32(x)}, out=out)
        assert out[traced.outputs[0]].tolist() == [each for each in x if each > 0]
    with pytest.raises(tensorkiln.Error, match=r"is float32\[3\], but the array .* float32\[2\]"):
        model.run({"x0": np.float32([1, 2, 3])}, out=out)


def test_unsuitable_arrays_are_refused_untouched(tmp_path):
    model, traced, inputs = load(attend, tmp_path)
    first, second = traced.outputs
    good, frozen = np.zeros((6, 32), np.float32), np.zeros((6, 32), np.float32)
    frozen.flags.writeable = False
    for out, error, message in [
        ({"scores": good}, tensorkiln.Error, "an array for 'scores', but the outputs are"),
        ({first: good[:5]}, tensorkiln.Error, r"the array for it is float32\[5,32\]"),
        ({first: good.view(np.int32)}, tensorkiln.Error, "the array for it is int32"),
        ({first: good, second: good[:1, :6]}, tensorkiln.Error, "overlap"),
        ({first: frozen}, TypeError, "writable"),
        ({first: np.zeros((32, 6), np.float32).T}, TypeError, "C-contiguous"),
        ({first: good.tolist()}, TypeError, "NumPy array"),
    ]:
        with pytest.raises(error, match=message):
            model.run(inputs, out=out)
    assert not good.any()


def test_a_large_result_is_not_overwritten_while_any_view_of_it_lives(tmp_path):
    traced = trace(lambda x: tf.fill([300, 300], x), np.float32(0))
    model = tensorkiln.load(traced.save(tmp_path / "model.pb"), outputs=traced.outputs)
    views = {}
    for number in range(12):
        views[number] = model(np.float32(number))[7:, 3]
        if number % 3 > 0:
            del views[number - 1]
    assert {number: set(view) for number, view in views.items()} == {n: {n} for n in (2, 5, 8, 11)}
