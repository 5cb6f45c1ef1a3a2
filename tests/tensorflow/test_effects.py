"""Writes and checks happen as often as in TensorFlow, and in its order."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework.function import Defun
from tensorflow.python.ops import functional_ops

import tensorkiln
from checks import assert_close
from stored_models import (
    assert_matches_session,
    assert_saved_model_matches,
    control_flow_as_frames,
    save_function,
    save_session,
    v1,
)

raw = tf.raw_ops
RUNS = [{"x": np.float32(x)} for x in (3, -2, 4)]


def save(path, build, use_resource=True, as_frames=True):
    """`build` gets a scalar input and a variable, and returns one tensor or a dict of them."""
    frames = control_flow_as_frames() if as_frames else contextlib.nullcontext()
    with frames, tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, ())
        v = v1.Variable(1.0, use_resource=use_resource, name="v")
        outputs = build(x, v)
        session.run(v.initializer)
        outputs = outputs if isinstance(outputs, dict) else {"y": outputs}
        return save_session(session, path / "model", {"x": x}, outputs)


def after(effect, compute):
    with tf.control_dependencies(tf.nest.flatten(effect)):
        return compute()


def adding():
    """A function with a write that none of its results waits for."""

    @Defun(tf.float32, tf.resource)
    def add(amount, handle):
        raw.AssignAddVariableOp(resource=handle, value=amount)
        return amount * 2

    return add


def called(x, v):
    return adding()(x, v.handle)


def called_within_another(x, v):
    add = adding()

    @Defun(tf.float32, tf.resource)
    def outer(amount, handle):
        add(amount, handle)
        return amount

    return outer(x, v.handle)


def as_a_branch(x, v):
    skip = Defun(tf.float32, tf.resource)(lambda amount, handle: amount)
    return functional_ops.If(x > 0, [x, v.handle], adding(), skip)


def as_a_loop_body(x, v):
    @Defun(tf.float32, tf.resource)
    def body(count, handle):
        raw.AssignAddVariableOp(resource=handle, value=count)
        return count + 2, handle

    test = Defun(tf.float32, tf.resource)(lambda count, handle: count < 6)
    return functional_ops.While([x, v.handle], test, body)[0]


def with_a_conditional_inside(x, v):
    @Defun(tf.float32, tf.resource)
    def add_if_positive(amount, handle):
        def add():
            write = raw.AssignAddVariableOp(resource=handle, value=amount)
            return after(write, lambda: amount + 1)

        tf.cond(amount > 0, add, lambda: amount)
        return amount

    return add_if_positive(x, v.handle)


def partitioned(x, v):
    add = adding()
    add.add_to_graph(v1.get_default_graph())
    return raw.StatefulPartitionedCall(args=[x, v.handle], Tout=[tf.float32], f=add)


def printed(x, v):
    return v1.Print(x, [v.assign_add(x) * 2], first_n=0)


def formatted_and_printed(x, v):
    return tf.print("total", v.assign_add(x), output_stream="file:///dev/null")


def through_a_handle_in_a_function(x, _):
    @Defun(tf.float32)
    def add(amount):
        handle = raw.VarHandleOp(dtype=tf.float32, shape=(), shared_name="v")
        raw.AssignAddVariableOp(resource=handle, value=amount)
        return amount

    return add(x)


def in_another_container(x, _):
    handle = raw.VarHandleOp(dtype=tf.float32, shape=(), shared_name="v", container="other")
    return raw.AssignVariableOp(resource=handle, value=x)


@pytest.mark.parametrize(
    "write",
    [
        called,
        called_within_another,
        as_a_branch,
        as_a_loop_body,
        with_a_conditional_inside,
        partitioned,
        printed,
        formatted_and_printed,
        through_a_handle_in_a_function,
        in_another_container,
    ],
)
def test_a_later_read_sees_what_tensorflow_wrote(tmp_path, write):
    path = save(tmp_path, lambda x, v: after(write(x, v), v.read_value))
    assert_saved_model_matches(path, *RUNS)


def test_a_loose_write_in_a_branch_that_tensorflow_lowers_is_dropped(tmp_path):
    def model(x, v):
        def branch():
            v.assign_add(x)
            return x * 2

        return after(tf.cond(x > 0, branch, lambda: x), v.read_value)

    assert_saved_model_matches(save(tmp_path, model, as_frames=False), *RUNS)


def test_a_loose_write_in_a_function_that_tensorflow_inlines_is_dropped(tmp_path):
    total = tf.Variable(1.0)
    wrapped = v1.wrap_function(lambda x: (total.assign_add(x), x * 2)[1], [tf.TensorSpec(())])
    save_function(lambda x: wrapped(x) + total, tmp_path, [total], x=tf.TensorSpec(()))
    assert_saved_model_matches(tmp_path, *RUNS)


def test_a_loose_assert_in_a_function(tmp_path, backend):
    def model(x, _):
        @Defun(tf.float32)
        def check(value):
            tf.debugging.Assert(value > 0, ["not positive"])
            return value

        return check(x)

    loaded = tensorkiln.load(save(tmp_path, model), backend=backend)
    assert loaded(np.float32(2)) == 2
    with pytest.raises(tensorkiln.Error, match="not positive"):
        loaded(np.float32(-2))


def read_after_an_update(x, v):
    return after(v1.assign(v, v * 2 + x), lambda: v * x)


def read_beside_an_update(x, v):
    old = v * x
    return after(after(old, lambda: v1.assign_add(v, x)), lambda: old + v)


def read_in_a_loop(x, v):
    def body(i, total):
        return after(v1.assign_add(v, x + total * 0.5), lambda: (i + 1, total + v))

    return tf.while_loop(lambda i, _: i < 3, body, (0, 0.0), parallel_iterations=1)[1]


def read_in_a_branch(x, v):
    return tf.cond(x > 0, lambda: after(v1.assign(v, v + x), lambda: v * x), lambda: v + x)


def fetched(x, v):
    return {"read": tf.identity(v.value()), "written": v1.assign(v, v + x) + 0}


def declared_twice(x, v):
    twin = raw.VariableV2(shape=(), dtype=tf.float32, shared_name="v")
    return after(v1.assign_add(twin, x), lambda: v * 2)


@pytest.mark.parametrize(
    "model",
    [
        read_after_an_update,
        read_beside_an_update,
        read_in_a_loop,
        read_in_a_branch,
        fetched,
        declared_twice,
    ],
)
def test_references_show_the_writes_that_a_reader_waits_for(tmp_path, model):
    assert_saved_model_matches(save(tmp_path, model, use_resource=False), *RUNS)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_read_that_waits_for_no_write_comes_first(tmp_path, backend, use_resource):
    def model(x, v):
        old = v * 10
        return after(v1.assign(v, x), lambda: tf.identity(old))

    loaded = tensorkiln.load(save(tmp_path, model, use_resource), backend=backend)
    assert [loaded(np.float32(x)) for x in (5, 6)] == [10, 50]


def test_a_variable_that_the_first_run_initialises(tmp_path):
    def model(x, _):
        handle = raw.VarHandleOp(dtype=tf.float32, shape=(), shared_name="total")

        def write(op):
            return lambda: after(op(resource=handle, value=x), lambda: tf.identity(x))

        is_set = raw.VarIsInitializedOp(resource=handle)
        done = tf.cond(is_set, write(raw.AssignAddVariableOp), write(raw.AssignVariableOp))
        return after(done, lambda: raw.ReadVariableOp(resource=handle, dtype=tf.float32))

    assert_saved_model_matches(save(tmp_path, model), *RUNS)


def test_a_variable_is_not_read_before_it_has_a_value(tmp_path, backend):
    def model(x, _):
        handle = raw.VarHandleOp(dtype=tf.float32, shape=(), shared_name="last")

        def write():
            return after(raw.AssignVariableOp(resource=handle, value=x), lambda: tf.identity(x))

        done = tf.cond(x > 0, write, lambda: x)
        return after(done, lambda: raw.ReadVariableOp(resource=handle, dtype=tf.float32))

    loaded = tensorkiln.load(save(tmp_path, model), backend=backend)
    with pytest.raises(tensorkiln.Error, match="read before it has a value"):
        loaded(np.float32(-1))
    assert [loaded(np.float32(x)) for x in (2, -1)] == [2, 2]


def test_each_call_makes_its_own_anonymous_variable(tmp_path):
    @Defun(tf.float32, noinline=True)
    def hold(value):
        handle = raw.VarHandleOp(dtype=tf.float32, shape=(), shared_name=context.anonymous_name())
        raw.AssignVariableOp(resource=handle, value=value)
        return handle

    def model(x, _):
        handles = [hold(x), hold(x * 10)]
        reads = after(
            handles, lambda: [raw.ReadVariableOp(resource=h, dtype="float32") for h in handles]
        )
        return tf.stack(reads)

    assert_saved_model_matches(save(tmp_path, model), *RUNS)


def test_a_write_is_never_done_twice(tmp_path):
    def model(x, v):
        inner = []

        def test(count):
            inner.append(v.assign_add(x) + 0)
            return count < inner[0]

        return tf.while_loop(test, lambda count: [count + 10 * inner[0]], [0.0])[0]

    with pytest.raises(tensorkiln.Error, match=r"AssignAddVariableOp.*only once"):
        tensorkiln.load(save(tmp_path, model), backend="reference")(np.float32(1))


def new_array(size):
    return tf.TensorArray(tf.float32, size, clear_after_read=False, element_shape=())


def written_in_line(x):
    array = new_array(3)
    return after([array.write(i, x * i).flow for i in range(3)], array.stack)


def written_in_a_loop(x):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=())

    def body(i):
        return after(array.write(i, x * tf.cast(i, tf.float32)).flow, lambda: [i + 1])

    done = tf.while_loop(lambda i: i < 4, body, [0])
    return after(done, lambda: (array.size(), array.stack()))


def written_in_branches(x):
    array = new_array(2).write(0, x)

    def branch(value):
        return lambda: after(array.write(1, value).flow, lambda: tf.identity(x))

    return after(tf.cond(x > 0, branch(x * 2), branch(x * 3)), array.stack)


def written_in_a_function(x):
    array = new_array(1)

    @Defun(tf.resource, tf.float32, tf.float32)
    def write(handle, flow, value):
        raw.TensorArrayWriteV3(handle=handle, index=0, value=value, flow_in=flow)
        return value

    return after(write(array.handle, array.flow, x), array.stack)


def written_on_two_flows(x):
    array = new_array(2)
    flow = array.write(0, x).flow + array.write(1, -x).flow
    return raw.TensorArrayGatherV3(
        handle=array.handle, indices=[1, 0], flow_in=flow, dtype=tf.float32
    )


@pytest.mark.parametrize(
    "model",
    [
        written_in_line,
        written_in_a_loop,
        written_in_branches,
        written_in_a_function,
        written_on_two_flows,
    ],
)
def test_a_tensor_array_shows_writes_that_its_flow_does_not_carry(model):
    assert_matches_session(model, (np.float32(3),), (np.float32(-2),))


def test_outputs_that_are_not_asked_for_need_no_support(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
    words, last, total = tf.Variable(["a", "b"]), tf.Variable(""), tf.Variable(0.0)
    find = tf.function(lambda text: table.lookup(tf.io.serialize_tensor(text)), autograph=False)

    def model(x, text):
        last.assign(text)
        word = tf.gather(words, tf.cast(x, tf.int32))
        return {"total": total.assign_add(x) + 0, "word": word, "number": find(text)}

    specs = {"x": tf.TensorSpec(()), "text": tf.TensorSpec((), tf.string)}
    save_function(model, tmp_path, [table, words, last, total], **specs)
    loaded = tensorkiln.load(tmp_path, outputs=["total"], backend="reference")
    loaded(x=1, text="a")
    assert_close(loaded(x=1, text="b"), np.float32(2))


def test_an_unsupported_effect_is_refused_whatever_is_asked_for(tmp_path):
    @tf.function(autograph=False)
    def log(x):
        tf.io.write_file("log", tf.as_string(x))

    def model(x):
        log(x)
        return {"y": x * 2}

    save_function(model, tmp_path, [], x=tf.TensorSpec(()))
    with pytest.raises(tensorkiln.Error, match="WriteFile"):
        tensorkiln.load(tmp_path, outputs=["y"], backend="reference")(np.float32(1))
