"""No index, divisor or failed assertion makes generated code crash or leave its buffers."""

import numpy as np
import pytest
import tensorflow as tf

import guarded
from checks import assert_close, random
from differential import trace
from flat_model import Model

BACKENDS = ["reference", "native", "c"]


def extremes(dtype):
    """Around an extent of 5, at the type's ends, and valid only in their low bits."""
    limits = np.iinfo(dtype)
    numbers = [0, 4, 5, 6, -1, -5, -6, limits.min, limits.max, 2**30, 2**32 + 1, 2**62]
    return [dtype(number) for number in numbers if number <= limits.max]


def read_list(x, i):
    return tf.TensorArray(x.dtype, 5, clear_after_read=False).unstack(x).read(i)


def write_list(x, i):
    rows = tf.raw_ops.TensorListFromTensor(tensor=x, element_shape=[3])
    rows = tf.raw_ops.TensorListSetItem(input_handle=rows, index=i, item=x[0])
    return tf.raw_ops.TensorListStack(input_handle=rows, element_shape=[3], element_dtype=x.dtype)


def recur(x, count):
    """Its products are taken before the loop."""
    weights = tf.constant(np.eye(3, dtype=np.float32))

    def step(i, total):
        return i + 1, total + tf.gather(x, [i]) @ weights

    return tf.while_loop(lambda i, _: i < count, step, (0, tf.zeros((1, 3))))[1]


def asserted(x, i):
    with tf.control_dependencies([tf.Assert(i < 5, [i])]):
        return x + 1


def crop(x, i):
    return tf.image.crop_and_resize(x[:, :, None, None], [[0, 0, 1, 1]], [i], [2, 2])


WIDE_INDICES = {
    "gather": lambda x, i: tf.gather(tf.transpose(x), [0, i], axis=1),
    "gather_batch": lambda x, i: tf.gather(tf.transpose(x), [[0], [i], [1]], batch_dims=1),
    "gather_nd": lambda x, i: tf.gather_nd(x, [[i, 2]]),
    "scatter_nd": lambda x, i: tf.scatter_nd([[i]], x[:1], [5, 3]),
    "scatter_update": lambda x, i: tf.tensor_scatter_nd_update(x, [[i]], x[:1]),
    "segment_sum": lambda x, i: tf.math.unsorted_segment_sum(x[:2], [i, 1], 5),
    "one_hot": lambda x, i: tf.one_hot([i], 5) @ x,
    "slice": lambda x, i: tf.slice(x, [i, 0], [1, 3]),
    "slice_size": lambda x, i: tf.slice(x, [0, 0], [i, 3]),
    "index": lambda x, i: x[i],
    "range_index": lambda x, i: x[i:],
    "reverse_sequence": lambda x, i: tf.reverse_sequence(x[None], [i], 1, 0),
    "labels": lambda x, i: tf.nn.sparse_softmax_cross_entropy_with_logits([i], x[None, :, 0]),
    "assert": asserted,
}
NARROW_INDICES = {
    "top_k": lambda x, i: tf.math.top_k(x[:, 0], i).values,
    "read_list": read_list,
    "write_list": write_list,
    "loop": recur,
    "crop": crop,
}


def check_outcomes(worker, traced, runs, expected, folder):
    """None stands for a failure."""
    path = traced.save(folder / "model.pb")
    runs = [dict(zip(traced.inputs, arrays, strict=True)) for arrays in runs]
    for backend in BACKENDS:
        outcomes = worker.run_each(path, runs, backend, outputs=traced.outputs)
        for inputs, outcome, wanted in zip(runs, outcomes, expected, strict=True):
            label = f"{inputs['x1:0']} on the {backend} backend gives {outcome!r}"
            assert isinstance(outcome, guarded.StatusError) == (wanted is None), label
            if wanted is None:
                assert outcome.args[0] == guarded.RUN_FAILED, label
            else:
                assert_close(outcome[traced.outputs[0]], wanted, label=label)


@pytest.mark.parametrize("name", [*WIDE_INDICES, *NARROW_INDICES])
def test_any_index_gives_what_tensorflow_gives(worker, name, tmp_path):
    function = (WIDE_INDICES | NARROW_INDICES)[name]
    x = random(5, 3)
    runs = [(x, index) for index in extremes(np.int64 if name in WIDE_INDICES else np.int32)]
    traced = trace(function, *runs[0])

    def result_of(arrays):
        try:
            return traced.concrete(*map(tf.constant, arrays)).numpy()
        except tf.errors.OpError:
            return None

    check_outcomes(worker, traced, runs, list(map(result_of, runs)), tmp_path)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_divisions_that_would_trap(worker, dtype, tmp_path):
    """The lowest number over -1 wraps, as its negation does."""

    def divide(x, y):
        ops = [tf.math.floordiv, tf.truncatediv, tf.math.floormod, tf.truncatemod]
        return tf.stack([op(x, divisor) for divisor in (y, dtype(-1)) for op in ops])

    x = np.array([np.iinfo(dtype).min, 7] * 10, dtype)
    runs = [(x, np.full(20, -1, dtype)), (x, np.arange(20, dtype=dtype)[::-1])]
    expected = [np.stack([-x, -x, 0 * x, 0 * x] * 2), None]
    check_outcomes(worker, trace(divide, *runs[0]), runs, expected, tmp_path)


@pytest.mark.parametrize("op", ["GATHER", "GATHER_ND", "EMBEDDING_LOOKUP"])
def test_tflite_lookups_out_of_range_fail(worker, op, tmp_path):
    model = Model(tmp_path / "model.tflite")
    table, index = model.input(5, 3), model.feed([0])
    model.op(op, *((index, table) if op == "EMBEDDING_LOOKUP" else (table, index)), out="float32")
    indices = extremes(np.int32)
    runs = [model.feeds() | {index.name: np.array([number])} for number in indices]
    for backend in BACKENDS:
        for number, outcome in zip(
            indices, worker.run_each(model.save(), runs, backend), strict=True
        ):
            assert isinstance(outcome, guarded.StatusError) == (not 0 <= number < 5)


@pytest.mark.parametrize(("is_at_end", "offset"), [(True, 100), (False, -1)])
def test_the_guards_stop_a_stray_read(worker, is_at_end, offset):
    worker.call(guarded.read_block, 100, is_at_end, offset + (-1 if is_at_end else 1))
    with pytest.raises(guarded.FaultError, match="SIGSEGV"):
        worker.call(guarded.read_block, 100, is_at_end, offset)
