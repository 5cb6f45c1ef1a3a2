"""Signatures, state, and what is refused."""

import numpy as np
import pytest
import tensorflow as tf

from checks import assert_close, random
from converted import Converted, assert_converts, convert_function
from differential import trace


class Account(tf.Module):
    def __init__(self):
        self.total = tf.Variable([1.0, 2.0])

    @tf.function(input_signature=[tf.TensorSpec([2]), tf.TensorSpec([])])
    def add(self, amount, times):
        before = self.total.read_value()
        return {"before": before, "after": self.total.assign_add(amount * times)}

    @tf.function(input_signature=[tf.TensorSpec([])])
    def read(self, scale):
        return {"scaled": self.total * scale}

    @tf.function(input_signature=[tf.TensorSpec([2])])
    def gamma(self, x):
        return {"y": tf.math.lgamma(x, name="log_gamma")}


def save_account(path, *more_keys):
    account = Account()
    more = {key: getattr(account, key) for key in more_keys}
    tf.saved_model.save(account, path, {"serving_default": account.add, **more})
    return path


def test_signatures_keep_their_keys_and_share_variables(tmp_path):
    converted = Converted(save_account(tmp_path / "account", "read"))
    for interpreter in converted.interpreters():
        assert interpreter.get_signature_list() == {
            "serving_default": {"inputs": ["amount", "times"], "outputs": ["after", "before"]},
            "read": {"inputs": ["scale"], "outputs": ["scaled"]},
        }
        assert [output["name"] for output in interpreter.get_output_details()] == [
            "after",
            "before",
        ]
        add, read = map(interpreter.get_signature_runner, ["serving_default", "read"])
        two = np.array(2, np.float32)
        assert read(scale=two)["scaled"].tolist() == [2, 4]
        for before in [1, 2], [3, 8]:
            results = add(amount=np.float32([1, 3]), times=two)
            assert results["before"].tolist() == before
            assert (results["after"] - before).tolist() == [2, 6]
        assert read(scale=two)["scaled"].tolist() == [10, 28]


def test_a_signature_that_cannot_be_converted_can_be_left_out(tmp_path, kiln):
    path = save_account(tmp_path / "account", "gamma")
    message = kiln("convert", path, "-o", "all.tflite", status=1).stderr
    assert "signature 'gamma'" in message
    assert "log_gamma" in message
    assert "--signature serving_default" in message
    interpreter = next(Converted(path, "--signature", "serving_default").interpreters())
    assert list(interpreter.get_signature_list()) == ["serving_default"]


def test_signatures_come_in_the_order_asked_for(tmp_path):
    path = save_account(tmp_path / "account", "gamma", "read")
    converted = Converted(path, "--signature", "read", "--signature", "serving_default")
    keys = [signature.signatureKey for signature in converted.model.signatureDefs]
    assert keys == [b"read", b"serving_default"]


class Aliases(tf.Module):
    """Two endpoints that are alike, and three that only nearly are."""

    def __init__(self):
        def endpoint(factor=2.0, limit=9.0, key="y"):
            def grow(x):
                return {key: tf.while_loop(lambda x: x < limit, lambda x: [x * factor], [x])[0]}

            return tf.function(grow, input_signature=[tf.TensorSpec([])], autograph=False)

        self.endpoints = {
            "serving_default": endpoint(),
            "twin": endpoint(),
            "other_body": endpoint(factor=3.0),
            "other_condition": endpoint(limit=5.0),
            "other_key": endpoint(key="z"),
        }


def test_only_signatures_that_are_alike_are_written_once(tmp_path):
    aliases = Aliases()
    tf.saved_model.save(aliases, tmp_path / "m", aliases.endpoints)
    one = np.array(1, np.float32)

    def results(converted):
        interpreter = next(converted.interpreters())
        keys = interpreter.get_signature_list()
        return {key: interpreter.get_signature_runner(key)(x=one) for key in keys}

    converted = Converted(tmp_path / "m")
    assert results(converted) == {
        "serving_default": {"y": 16},
        "other_body": {"y": 9},
        "other_condition": {"y": 8},
        "other_key": {"z": 16},
    }
    names = [subgraph.name for subgraph in converted.model.subgraphs]
    assert all(names)
    assert len(set(names)) == 12

    both = Converted(tmp_path / "m", "--signature", "twin", "--signature", "serving_default")
    assert results(both) == {"twin": {"y": 16}, "serving_default": {"y": 16}}
    assert len(both.model.subgraphs) == 3


def test_seeded_random_numbers_go_on_from_run_to_run(tmp_path):
    def function(x):
        return x + tf.raw_ops.RandomUniform(shape=[6], dtype=tf.float32, seed=3, seed2=4)

    x = random(6)
    traced, converted = convert_function(tmp_path, function, [x])
    runner = next(converted.interpreters()).get_signature_runner()
    for _ in range(2):
        assert_close(runner(**{"x0:0": x})["Identity:0"], traced.concrete(x))


def test_unseeded_random_numbers_differ_between_interpreters(tmp_path):
    def function(x):
        return x + tf.raw_ops.RandomUniform(shape=[64], dtype=tf.float32)

    x = np.zeros(64, np.float32)
    _, converted = convert_function(tmp_path, function, [x])
    runners = [interpreter.get_signature_runner() for interpreter in converted.interpreters()]
    draws = np.array([run(**{"x0:0": x})["Identity:0"] for run in runners for _ in range(2)])
    assert len({draw.tobytes() for draw in draws}) == len(draws)
    assert 0 <= draws.min() < 0.25 < 0.75 < draws.max() < 1


def test_a_signature_keeps_an_input_that_has_a_default(tmp_path):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x = tf.compat.v1.placeholder_with_default([0.0], [1])
        tf.compat.v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x}, {"y": x + 2})
    runner = next(Converted(tmp_path / "m").interpreters()).get_signature_runner()
    assert_close(runner(x=np.float32([5]))["y"], np.float32([7]))


def test_outputs_that_no_op_computes(tmp_path):
    def function(x, empty):
        return x, x, tf.constant([1, 2]), tf.constant(3.0), empty + 1

    converted = assert_converts(tmp_path, function, [random(3), random(0, 2)])
    subgraph = converted.model.subgraphs[0]
    assert len({*subgraph.inputs, *subgraph.outputs}) == len(subgraph.inputs) + 5


def test_what_only_an_assert_reads_is_left_out(tmp_path):
    def function(x):
        with tf.control_dependencies([tf.debugging.assert_less(tf.math.lgamma(x), 99.0)]):
            return x + 1

    converted = assert_converts(tmp_path, function, [random(3, low=0.5)])
    assert converted.ops() == ["ADD"]
    assert "assert_less" in converted.notes
    assert "left out" in converted.notes


@pytest.mark.parametrize(
    ("function", "dtype", "words"),
    [
        (lambda x: tf.math.lgamma(x, name="odd"), np.float32, ["node 'odd'", "gamma"]),
        (lambda x: x * x, np.float64, ["input 'x0:0'", "float64"]),
        (lambda x: tf.cast(x, tf.float64), np.float32, ["output 'Identity:0'", "float64"]),
        (lambda x: tf.raw_ops.PopulationCount(x=x, name="odd"), np.int32, ["node 'odd'", "bits"]),
    ],
)
def test_refusals_name_the_cause_and_keep_the_old_file(tmp_path, kiln, function, dtype, words):
    trace(function, random(3, dtype=dtype)).save(tmp_path / "model.pb")
    (tmp_path / "out.tflite").write_text("old")
    message = kiln("convert", "model.pb", "-o", "out.tflite", status=1).stderr
    assert all(word in message for word in words), message
    assert (tmp_path / "out.tflite").read_text() == "old"


def test_the_model_is_not_overwritten(tmp_path, kiln):
    path = trace(tf.exp, random(3)).save(tmp_path / "model.tflite")
    content = path.read_bytes()
    kiln("convert", path, "-o", path, status=1)
    assert path.read_bytes() == content
