"""Signatures, state, and what is refused."""

import numpy as np
import pytest
import tensorflow as tf

from checks import assert_close, random
from converted import Converted, assert_converts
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

    assert assert_converts(tmp_path, function, [random(3, low=0.5)]).ops() == ["ADD"]


@pytest.mark.parametrize(
    ("function", "dtype", "words"),
    [
        (lambda x: tf.math.lgamma(x, name="odd"), np.float32, ["node 'odd'", "gamma"]),
        (lambda x: x * x, np.float64, ["input 'x0:0'", "float64"]),
        (lambda x: tf.cast(x, tf.float64), np.float32, ["output 'Identity:0'", "float64"]),
        (lambda x: tf.pow(x, x, name="odd"), np.int64, ["node 'odd'", "64-bit"]),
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
