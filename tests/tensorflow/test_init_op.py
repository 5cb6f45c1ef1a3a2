"""What a SavedModel does when it is loaded: restoring its variables, and then its init op."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import tensorkiln
from checks import assert_close, random
from stored_models import (
    assert_saved_model_matches,
    control_flow_as_frames,
    save_function,
    save_session,
    v1,
)

raw = tf.raw_ops
X = np.float32([1, 2, 3])
RUNS = [{"x": X}, {"x": X * 2}]


def save(path, build, **options):
    """`build` gets the input, and returns the outputs and the init op."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, (3,))
        outputs, init_op = build(x)
        session.run(v1.global_variables_initializer())
        options = {key: make() for key, make in options.items()}
        return save_session(
            session, path / "model", {"x": x}, outputs, main_op=tf.group(init_op), **options
        )


def local(value, **options):
    return v1.Variable(value, collections=[v1.GraphKeys.LOCAL_VARIABLES], **options)


def in_turn(v):
    with tf.control_dependencies([v1.assign_sub(v, X)]):
        return v1.assign(v, v.read_value() * 3)


def in_a_loop(v):
    def body(i):
        with tf.control_dependencies([v1.assign_add(v, X * tf.cast(i, tf.float32))]):
            return [i + 1]

    return tf.while_loop(lambda i: i < 4, body, [0], parallel_iterations=1)


def in_a_branch(v):
    test = tf.reduce_sum(v) > 0
    return tf.cond(test, lambda: v1.assign_add(v, X) + 0, lambda: v1.assign_sub(v, X) + 0)


def by_rows(v):
    return v1.scatter_add(v, [2, 2], [5.0, 6.0])


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("initialise", [in_turn, in_a_loop, in_a_branch, by_rows])
def test_the_init_op_changes_what_was_restored(tmp_path, initialise, use_resource):
    def model(x):
        v, total = (v1.Variable(random(3), use_resource=use_resource) for _ in range(2))
        return {"y": x * v, "total": v1.assign_add(total, x) + 0}, [initialise(v), by_rows(total)]

    with control_flow_as_frames():
        assert_saved_model_matches(save(tmp_path, model), *RUNS)


def test_local_variables_that_start_from_each_other(tmp_path):
    def model(x):
        first = local(v1.Variable(random(3), use_resource=False) * 2, use_resource=False)
        second = local(first.initialized_value() + 1, use_resource=False)
        return {"y": x * second}, v1.local_variables_initializer()

    with control_flow_as_frames():
        assert_saved_model_matches(save(tmp_path, model), *RUNS)


def test_the_init_op_gives_a_variable_another_shape(tmp_path):
    def model(x):
        v = v1.Variable(np.float32([4, -1, 5]), shape=tf.TensorShape(None), use_resource=True)
        kept = tf.boolean_mask(tf.reshape(v, [3]), tf.reshape(v, [3]) > 0)
        return {"y": x[:2] * v}, v.assign(kept)

    assert_saved_model_matches(save(tmp_path, model), *RUNS)


def unsupported():
    return tf.cast(tf.strings.unicode_script([49, 50, 51]), tf.float32)


def from_unsupported(v):
    return v.assign(unsupported())


def decided_by_unsupported(v):
    return tf.cond(unsupported()[0] > 0, lambda: v.assign_add(X) + 0, lambda: X)


def written_by_unsupported(v):
    return raw.ResourceApplyGradientDescent(var=v.handle, alpha=1.0, delta=X)


@pytest.mark.parametrize("as_frames", [False, True])
@pytest.mark.parametrize(
    ("initialise", "op"),
    [
        (from_unsupported, "UnicodeScript"),
        (decided_by_unsupported, "UnicodeScript"),
        (written_by_unsupported, "ResourceApplyGradientDescent"),
    ],
)
def test_what_cannot_be_run_blocks_only_what_depends_on_it(tmp_path, initialise, op, as_frames):
    def model(x):
        tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), 0)
        good, bad, derived = (v1.Variable(X, use_resource=True) for _ in range(3))
        with tf.control_dependencies([initialise(bad), v1.tables_initializer()]):
            init_op = [good.assign_add(X), derived.assign(bad.read_value())]
        return {"good": x * good, "bad": x * bad, "derived": x * derived}, init_op

    if as_frames:
        with control_flow_as_frames():
            path = save(tmp_path, model)
    else:
        path = save(tmp_path, model)
    assert_close(tensorkiln.load(path, outputs=["good"], backend="reference")(X), X * X * 2)
    for output in ("bad", "derived"):
        with pytest.raises(tensorkiln.Error, match=f"init op.*{op}"):
            tensorkiln.load(path, outputs=[output], backend="reference")(X)


def test_a_resource_that_the_model_makes_and_fills(tmp_path):
    class Weights(tf.saved_model.experimental.TrackableResource):
        def _create_resource(self):
            return raw.VarHandleOp(dtype=tf.float32, shape=(3,), shared_name="weights")

        def _initialize(self):
            raw.AssignVariableOp(resource=self.resource_handle, value=X)
            raw.AssignAddVariableOp(resource=self.resource_handle, value=X * X)

    weights = Weights()
    weights.resource_handle  # noqa: B018 - Makes the handle outside the function.

    def model(x):
        return x * raw.ReadVariableOp(resource=weights.resource_handle, dtype=tf.float32)

    save_function(model, tmp_path, [weights], x=tf.TensorSpec((3,)))
    assert_saved_model_matches(tmp_path, *RUNS)


def test_unseeded_numbers_are_drawn_once_for_each_session(tmp_path, backend):
    def model(x):
        noise = local(tf.random.uniform((3,)), use_resource=True)
        return {"y": x * noise}, v1.local_variables_initializer()

    path = save(tmp_path, model)
    first, second = (tensorkiln.load(path, backend=backend) for _ in range(2))
    assert_close(first(X) * 2, first(X * 2))
    assert not np.array_equal(first(X), second(X))


def test_a_saver_that_restores_averages(tmp_path):
    averages = tf.train.ExponentialMovingAverage(0.5)

    def model(x):
        v = v1.Variable(random(3), use_resource=True)
        averages.apply([v])
        return {"y": x * v}, []

    def saver():
        names = averages.variables_to_restore(v1.trainable_variables())
        return v1.train.Saver(names, reshape=True, sharded=True, restore_sequentially=True)

    with control_flow_as_frames():
        assert_saved_model_matches(save(tmp_path, model, saver=saver), *RUNS)


def test_a_saver_reshapes_a_checkpoint_of_another_shape(tmp_path):
    def model(x):
        return {"y": x * v1.Variable(random(2, 3), name="v")}, []

    path = save(tmp_path, model, saver=lambda: v1.train.Saver(reshape=True))
    raw.SaveV2(
        prefix=str(path / "variables/variables"),
        tensor_names=["v"],
        shape_and_slices=[""],
        tensors=[random(6)],
    )
    assert_saved_model_matches(path, *RUNS)


@pytest.mark.parametrize("use_resource", [False, True])
def test_without_a_saver_variables_go_by_name(tmp_path, use_resource):
    def model(x):
        halves = v1.fixed_size_partitioner(2)
        table = v1.get_variable("table", (5, 3), partitioner=halves, use_resource=use_resource)
        bias = v1.get_variable("layer/bias", (3,), use_resource=use_resource)
        return {"y": tf.convert_to_tensor(table) * x + bias}, []

    file = save(tmp_path, model) / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    saved.meta_graphs[0].ClearField("saver_def")
    file.write_bytes(saved.SerializeToString())
    assert_saved_model_matches(file.parent, *RUNS)
