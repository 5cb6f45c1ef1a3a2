"""What a message tells the user to add to a command makes it work."""

import shlex

import pytest
import tensorflow as tf

from flat_model import Model
from sample_models import write_graph


def hinted_options(message):
    hint = message[message.rindex("hint:") :]
    return shlex.split(hint[hint.index("--") :])


@pytest.mark.parametrize("given", [[], ["--shape", "it's $x=batch:8,?"]], ids=["bare", "partly"])
def test_no_heap_bounds_every_input(kiln, tmp_path, given):
    file = Model(tmp_path / "model.tflite")
    x, y = file.input(2, 3, open_axes=[0, 1]), file.input(2, 3, open_axes=[0])
    x.record.name = "it's $x"
    file.op("SOFTMAX", file.op("ADD", x, y), beta=1.0)
    command = ["compile", file.save(), "-o", "model.c", "--no-heap", *given]
    options = hinted_options(kiln(*command, status=1).stderr)
    assert ("batch:8" in options[1]) == bool(given)
    kiln(*command, *options)


def test_no_heap_bounds_every_signature(kiln, tmp_path):
    signatures = {
        key: tf.function(tf.nn.relu, autograph=False).get_concrete_function(spec)
        for key, spec in [("a", tf.TensorSpec((None, 2))), ("b", tf.TensorSpec((3, None, None)))]
    }
    tf.saved_model.save(tf.Module(), tmp_path / "saved", signatures)
    command = ["compile", "saved", "-o", "model.c", "--no-heap", "--signature=a", "--signature=b"]
    kiln(*command, *hinted_options(kiln(*command, status=1).stderr))


def test_no_heap_offers_no_shape_where_none_would_help(kiln, tmp_path):
    path = write_graph(tmp_path / "range.pb", lambda v1: tf.range(v1.placeholder(tf.int32, ())))
    message = kiln("compile", path, "-o", "model.c", "--no-heap", status=1).stderr
    assert "values of the inputs" in message
    assert "--shape" not in message


@pytest.fixture(params=["saved", "tflite"])
def no_default(request, tmp_path):
    """The signatures `grow` and `shrink`."""
    signatures = {
        "grow": tf.function(lambda seedling: {"tree": seedling * 2}, [tf.TensorSpec([2])]),
        "shrink": tf.function(lambda giant: {"dwarf": giant / 2}, [tf.TensorSpec([2])]),
    }
    tf.saved_model.save(tf.Module(), tmp_path / "saved", signatures)
    if request.param == "tflite":
        converter = tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved"))
        (tmp_path / "tflite").write_bytes(converter.convert())
    return request.param


def test_without_a_default_signature_inspect_shows_all(kiln, no_default):
    printed = kiln("inspect", no_default).stdout
    assert all(word in printed for word in ("seedling", "tree", "giant", "dwarf"))
    assert "cannot be compiled" not in printed
    assert '"shrink"' in kiln("inspect", no_default, "--json").stdout


def test_without_a_default_signature_compile_names_one(kiln, no_default):
    command = ["compile", no_default, "-o", "model.c"]
    kiln(*command, *hinted_options(kiln(*command, status=1).stderr))
