"""The hints of the TensorFlow importer, pasted."""

import re
import shlex
from contextlib import nullcontext

import numpy as np
import pytest
import tensorflow as tf

from checks import assert_close
from stored_models import control_flow_as_frames, save_function, v1
from text_graphs import node, splat

INPUT = node("x", "Placeholder", dtype="type: DT_FLOAT", shape="shape { dim { size: 2 } }")


def options(message, option):
    """The words of the hint that gives `option`, as a shell would split them."""
    return shlex.split(re.search(rf"hint: .*?({option} .*)", message)[1])


def filled(words, values):
    return [re.sub(r"(FILE|SHAPE)\d*(\.npy)?$", lambda _: values.pop(0), word) for word in words]


def test_several_tensors_with_awkward_names(kiln, kiln_run, tmp_path):
    first, second = "it's $mine", "(other)"
    graph = INPUT + node(first, "Mystery", "x") + node(second, "Riddle", "x")
    (tmp_path / "m.pbtxt").write_text(graph + node("y", "Sub", first, second, T="type: DT_INT32"))
    np.save(tmp_path / "x.npy", np.float32([0, 0]))
    np.save(tmp_path / "a.npy", np.int32([1, 2]))
    np.save(tmp_path / "b.npy", np.int32([10, 20]))
    command = ["m.pbtxt", "--input", "x=x.npy"]
    words = options(kiln("run", *command, status=1).stderr, "--input")
    results = kiln_run(*command, *filled(words, ["a.npy", "b.npy"]))
    assert_close(results["y:0"], np.int32([9, 18]))
    for command in (["compile", "m.pbtxt", "-o", "m.c"], ["convert", "m.pbtxt", "-o", "m.tflite"]):
        words = options(kiln(*command, status=1).stderr, "--shape")
        kiln(*command, *filled(words, ["2", "2"]))


def script_of(x):
    return tf.identity(tf.strings.unicode_script(tf.cast(x, tf.int32))) * 2


def measured_in_a_loop(x):
    return tf.map_fn(lambda v: tf.strings.length(tf.io.serialize_tensor(v)), x, tf.int32) * 2


@pytest.mark.parametrize("as_frames", [False, True])
@pytest.mark.parametrize("model", [script_of, measured_in_a_loop])
def test_the_hint_passes_over_what_cannot_be_fed(kiln, kiln_run, tmp_path, model, as_frames):
    with control_flow_as_frames() if as_frames else nullcontext(), tf.Graph().as_default() as graph:
        tf.identity(model(v1.placeholder(tf.float32, (2,), "x")), "y")
    tf.io.write_graph(graph, str(tmp_path), "m.pb", as_text=False)
    np.save(tmp_path / "found.npy", np.int32([3, 4]))
    np.save(tmp_path / "x.npy", np.float32([1, 2]))
    command = ["m.pb", "--input", "x=x.npy", "--output", "y"]
    words = options(kiln("run", *command, status=1).stderr, "--input")
    assert_close(kiln_run(*command, *filled(words, ["found.npy"]))["y"], np.int32([6, 8]))


def test_no_hint_where_nothing_can_be_fed(kiln, tmp_path):
    save_function(
        lambda x: tf.strings.length(tf.io.serialize_tensor(x)), tmp_path, [], x=tf.TensorSpec(())
    )
    message = kiln("compile", ".", "-o", "m.c", status=1).stderr
    assert "SerializeTensor" in message
    assert "--input" not in message


@pytest.mark.parametrize(
    ("reader", "fed", "expected"),
    [
        (node("y", "Cast", "f", SrcT="type: DT_UINT8", DstT="type: DT_INT32"), np.uint8(7), 7),
        (node("y", "LogicalNot", "f"), np.bool_(True), 0),
        (
            splat("c", 5, 3) + node("y", "Gather", "c", "f", Tindices="type: DT_INT64"),
            np.int64(2),
            5,
        ),
    ],
)
def test_a_fed_tensor_has_the_type_that_its_reader_needs(kiln_run, tmp_path, reader, fed, expected):
    graph = INPUT + node("f", "Mystery", "x", T="type: DT_FLOAT") + reader
    (tmp_path / "m.pbtxt").write_text(graph)
    assert kiln_run("m.pbtxt", {"f": fed})["y:0"] == expected


def test_a_type_is_not_guessed(kiln, tmp_path):
    (tmp_path / "m.pbtxt").write_text(INPUT + node("f", "Mystery", "x") + node("y", "Neg", "f"))
    assert "--input f:0" not in kiln("run", "m.pbtxt", status=1).stderr
    assert "element type of 'f'" in kiln("run", "m.pbtxt", "--shape", "f=2", status=1).stderr


def test_the_shape_for_an_input_of_unknown_rank(kiln, tmp_path):
    graph = node("my input", "Placeholder", dtype="type: DT_FLOAT") + node("y", "Neg", "my input")
    (tmp_path / "m.pbtxt").write_text(graph)
    command = ["compile", "m.pbtxt", "-o", "m.c"]
    kiln(*command, *options(kiln(*command, status=1).stderr, "--shape"))


def test_the_signature_to_choose(kiln, kiln_run, tmp_path):
    spec = tf.TensorSpec((), name="x")
    signatures = {
        key: tf.function(function, autograph=False).get_concrete_function(spec)
        for key, function in [("add one", lambda x: x + 1), ("negate", lambda x: -x)]
    }
    tf.saved_model.save(tf.Module(), str(tmp_path / "model"), signatures)
    np.save(tmp_path / "x.npy", np.float32(2))
    command = ["model", "--input", "x.npy"]
    words = options(kiln("run", *command, status=1).stderr, "--signature")
    assert kiln_run(*command, *words)["output_0"] == 3
