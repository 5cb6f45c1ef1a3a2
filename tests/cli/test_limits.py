"""Each limit of docs/limits.md: what is refused, how it is raised, and what is never run."""

import os
import pickle
import shutil

import numpy as np
import pytest

import tensorkiln
from sample_models import write_graph
from text_graphs import INPUT, NEGATE, function, library, node, splat

GIB = 1 << 30
ONE = splat("x", 1)


@pytest.fixture
def run(kiln, tmp_path):
    """Runs a text graph in too little memory for anything that is past a limit."""

    def run_graph(text, *words, status=0):
        (tmp_path / "model").write_text(text)
        done = kiln("run", "model", *words, status=status, memory=2 * GIB)
        return done.stderr if status else done.stdout.split()[2:]

    return run_graph


def nested_calls(depth, calls=1):
    """Each function calls the next so many times in a row, and the last one negates."""
    functions = [function(f"f{depth}", node("n", "Neg", "a"), "n:y:0")]
    for level in range(1, depth):
        inputs = ["a", *(f"n{i}:r:0" for i in range(calls))]
        body = "".join(node(f"n{i}", f"f{level + 1}", inputs[i]) for i in range(calls))
        functions.append(function(f"f{level}", body, inputs[-1]))
    return ONE + node("y", "f1", "x") + library(*functions)


def nested_messages(depth):
    return ONE + node("y", "Neg", "x") + "unknown { " * depth + "}" * depth


def test_call_depth(run):
    assert run(nested_calls(64)) == ["-1"]
    message = run(nested_calls(65), status=1)
    assert "limit of 64 levels" in message
    assert "--limit call_depth=" in message
    assert run(nested_calls(512), "--limit", "call_depth=512") == ["-1"]


def test_nodes_are_counted_before_they_are_inlined(run):
    message = run(nested_calls(60, calls=2), status=1)
    assert "limit of 1000000 nodes" in message
    assert "--limit nodes=" in message


def test_the_limit_on_nodes_is_exact_even_for_cached_code(run):
    # 2 in the graph, 2 + 4 calls in the functions, and 4 negations.
    assert run(nested_calls(3, calls=2), "--limit", "nodes=12") == ["1"]
    assert "limit of 11 nodes" in run(nested_calls(3, calls=2), "--limit", "nodes=11", status=1)


def test_nesting(run):
    assert run(nested_messages(100)) == ["-1"]
    for depth in (101, 1_000_000):
        message = run(nested_messages(depth), status=1)
        assert "limit of 100 levels" in message
        assert "--limit nesting=" in message
    assert run(nested_messages(1000), "--limit", "nesting=1000") == ["-1"]
    assert "nesting=" in run(ONE + "unknown: " + "[" * 1_000_000, status=1)


HUGE_TENSORS = {
    "splat": splat("y", 1, GIB + 1),
    "fill": ONE + splat("shape", 32769, 2, dtype="INT32") + node("y", "Fill", "shape", "x"),
    "broadcast": splat("a", 1, 40000, 1) + splat("b", 2, 40000) + node("y", "Add", "a", "b"),
}


@pytest.mark.parametrize("kind", HUGE_TENSORS)
def test_a_huge_tensor_is_refused_before_it_is_made(run, kiln, backend, kind):
    message = run(HUGE_TENSORS[kind], "--backend", backend, status=1)
    assert "limit of 4 GiB" in message
    assert "--limit tensor_bytes=" in message
    kiln("compile", "model", "-o", "libhuge.so", status=1)


def test_the_limit_on_tensors_can_be_raised(run):
    text = splat("c", 3, 2 * GIB) + splat("i", 7, dtype="INT32") + node("y", "Gather", "c", "i")
    assert "limit of 4 GiB" in run(text, status=1)
    assert run(text, "--limit", f"tensor_bytes={8 * GIB}") == ["3"]


@pytest.mark.parametrize("option", ["--input", "--inputs"])
def test_the_limit_on_tensors_covers_inputs(run, tmp_path, option):
    with open(tmp_path / "x", "wb") as file:
        x = np.ones(10_000, np.float32)
        np.save(file, x) if option == "--input" else np.savez_compressed(file, x=x)
    assert run(NEGATE, option, "x", "--limit", "tensor_bytes=40000")[0] == "-1"
    for limit in (39_999, 100):
        words = [option, "x", "--limit", f"tensor_bytes={limit}"]
        assert f"limit of {limit} bytes" in run(NEGATE, *words, status=1)


def test_rank(run, tmp_path, backend):
    assert run(splat("y", 2, *[1] * 8), "--backend", backend) == ["2"]
    message = run(splat("y", 2, *[1] * 9), "--backend", backend, status=1)
    assert "the output 'y:0' has rank 9, but the limit for inputs and outputs is 8" in message
    np.save(tmp_path / "x.npy", np.ones([1] * 9, np.float32))
    assert "has rank 9" in run(NEGATE, "--input", "x.npy", "--backend", backend, status=1)
    inner = splat("c", 2, *[1] * 65) + node("y", "Squeeze", "c")
    assert "has rank 65, but the limit is 64" in run(inner, "--backend", backend, status=1)


@pytest.mark.parametrize(
    ("length", "use", "words"),
    [
        (1000, lambda tf, sizes: tf.fill(sizes, 1.0, name="y"), "rank 1000, but the limit is 64"),
        (20_000, lambda tf, sizes: tf.fill(sizes, 1.0, name="y"), "20000 sizes that only"),
        (
            60_000,
            lambda tf, sizes: tf.raw_ops.RandomUniform(shape=sizes, dtype=tf.float32, name="y"),
            "60000 sizes that only",
        ),
        (20_000, lambda tf, sizes: tf.split(sizes, sizes, name="y"), "20000 sizes that only"),
    ],
)
def test_a_long_list_of_sizes_is_refused_at_its_node(kiln, tmp_path, length, use, words):
    path = write_graph(
        tmp_path / "long.pb", lambda tf: use(tf, tf.placeholder(tf.int32, [length], name="sizes"))
    )
    message = kiln("compile", path, "-o", "liblong.so", status=1, memory=4 * GIB).stderr
    assert "'y'" in message
    assert words in message


@pytest.mark.parametrize(
    ("start", "size", "words"),
    [
        (b"\n\x05\n\x01x", 2 * GIB, "limit of 2 GiB that protobuf sets"),
        (b"\x1c\0\0\0TFL3", 16 * GIB + 1, "limit of 16 GiB"),
    ],
)
def test_a_huge_file_is_refused_unread(kiln, tmp_path, start, size, words):
    path = tmp_path / "sparse"
    path.write_bytes(start)
    os.truncate(path, size)
    assert words in kiln("run", path, status=1, memory=4 * GIB).stderr
    path.unlink()


def test_a_huge_tflite_file_runs_once_the_limit_is_raised(kiln, quantized_model, tmp_path):
    path = shutil.copy(quantized_model, tmp_path / "padded")
    os.truncate(path, 17 * GIB)
    words = ["bench", path, "--runs", 1, "--backend", "reference"]
    assert "--limit model_bytes=" in kiln(*words, status=1).stderr
    kiln(*words, "--limit", f"model_bytes={17 * GIB}")
    path.unlink()


@pytest.fixture
def saved(counter_model, tmp_path):
    """A copy of a SavedModel, and its shard."""
    folder = shutil.copytree(counter_model, tmp_path / "saved")
    return folder, folder / "variables" / "variables.data-00000-of-00001"


def test_a_huge_checkpoint_is_refused_unread(kiln, saved):
    folder, shard = saved
    os.truncate(shard, 16 * GIB)
    assert "limit of 16 GiB" in kiln("run", folder, status=1, memory=2 * GIB).stderr
    shard.unlink()


@pytest.mark.parametrize("part", [".", "variables.index", "variables.data-00000-of-00001"])
def test_a_checkpoint_may_not_lead_out_of_its_folder(kiln, saved, tmp_path, part):
    folder, shard = saved
    link = shard.parent / part
    link.symlink_to(link.rename(tmp_path / "saved-elsewhere"))
    assert "leads out of the model's folder" in kiln("bench", folder, status=1).stderr


def test_a_model_whose_files_all_link_to_a_store_is_read(saved, tmp_path):
    folder, _ = saved
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate([path for path in folder.rglob("*") if path.is_file()]):
        file.symlink_to(file.rename(tmp_path / "blobs" / str(number)))
    assert tensorkiln.load(folder, backend="reference")([1, 2]) == 3


def test_a_pipe_in_a_model_is_not_waited_for(kiln, saved):
    folder, shard = saved
    for file in (shard, folder / "saved_model.pb"):
        file.unlink()
        os.mkfifo(file)
        assert f"{file.name}" in kiln("bench", folder, status=1).stderr


def test_cycles_and_recursion_are_refused_whatever_the_limits(run):
    cycle = ONE + node("y", "Add", "x", "a") + node("a", "Neg", "y")
    assert "cycle" in run(cycle, "--output", "y", status=1)
    pair = library(function("f", node("n", "g", "a")), function("g", node("n", "f", "a")))
    message = run(ONE + node("y", "f", "x") + pair, "--limit", "call_depth=512", status=1)
    assert "the function 'f' is recursive" in message


@pytest.mark.parametrize(
    "op", ["WriteFile", "ReadFile", "SaveV2", "RestoreV2", "PyFunc", "EagerPyFunc", "PrintV2"]
)
def test_ops_that_touch_files_or_call_python_never_run(run, tmp_path, backend, op):
    text = ONE + node("path", "Const", value='tensor { dtype: DT_STRING string_val: "victim" }')
    text += node("effect", op, "path", "path", output_stream='s: "file://victim"')
    text += node("y", "Neg", "x", "^effect")
    if op == "PrintV2":
        assert run(text, "--output", "y", "--backend", backend) == ["-1"]
    else:
        assert op in run(text, "--output", "y", "--backend", backend, status=1)
    assert not (tmp_path / "victim").exists()


@pytest.mark.parametrize("word", ["nodes", "nodes=many", "nodes=0", "rank=9", "call_depth=513"])
def test_a_malformed_limit_is_wrong_usage(run, word):
    assert "--limit" in run(ONE, "--limit", word, status=2)


def test_limits_in_python(backend):
    deep = nested_calls(70).encode()
    with pytest.raises(tensorkiln.Error, match="call_depth"):
        tensorkiln.load(deep, backend=backend)()
    model = tensorkiln.load(deep, backend=backend, limits={"call_depth": 70})
    assert pickle.loads(pickle.dumps(model))() == -1
    with pytest.raises(tensorkiln.Error, match="no limit named 'depth'"):
        tensorkiln.load(deep, limits={"depth": 70})


def test_a_size_that_the_data_decides_is_limited_in_a_run(backend):
    text = INPUT + splat("zero", 0) + splat("one", 1) + node("y", "Range", "zero", "x", "one")
    model = tensorkiln.load(text.encode(), backend=backend, limits={"tensor_bytes": 100_000})
    assert len(model(25_000)) == 25_000
    with pytest.raises(tensorkiln.Error, match="limit of 100000 bytes"):
        model(25_001)


def test_an_inner_size_that_the_data_decides_is_limited_too(backend):
    text = INPUT + splat("zero", 0) + splat("one", 1) + node("r", "Range", "zero", "x", "one")
    text += splat("axis", 0, dtype="INT32") + node("sums", "Cumsum", "r", "axis")
    text += node("y", "Max", "sums", "axis")
    model = tensorkiln.load(text.encode(), backend=backend, limits={"tensor_bytes": 4000})
    with pytest.raises(tensorkiln.Error, match="limit of 4000 bytes"):
        model(1001)
    assert model(1000) == 999 * 500


def test_ops_that_expand_into_many_nodes_count_against_the_limit(run):
    text = splat("x", 1, 900_000) + splat("axis", 0, dtype="INT32")
    text += node("y", "Split", "axis", "x", num_split="i: 900000")
    assert "limit of 1000 nodes" in run(text, "--limit", "nodes=1000", status=1)
    assert "spelled out" in run(text, "--output", "y", "--limit", "nodes=1000", status=1)


def test_variables_are_counted_as_they_are_made(run):
    text = splat("zeros", 0, 1 << 20)
    for i in range(1000):
        text += node(f"v{i}", "VariableV2") + node(f"a{i}", "Assign", f"v{i}", "zeros")
    text += node("y", "AddN", *(f"a{i}" for i in range(1000)))
    assert "model's variables" in run(text, "--limit", f"model_bytes={1 << 26}", status=1)


def test_abbreviated_constants_are_counted_as_they_are_spelled_out(run):
    shape = f"tensor_shape {{ dim {{ size: {1 << 20} }} }}"
    value = f"tensor {{ dtype: DT_FLOAT {shape} float_val: 1 float_val: 2 }}"
    text = "".join(node(f"c{i}", "Const", value=value) for i in range(1000))
    text += node("y", "AddN", *(f"c{i}" for i in range(1000)))
    assert "constants spelled out" in run(text, "--limit", f"model_bytes={1 << 22}", status=1)


def test_a_size_may_not_be_an_endless_formula(kiln, tmp_path):
    ones = "list { i: 1 i: 1 i: 1 i: 1 }"
    thirds = {"ksize": ones, "strides": "list { i: 1 i: 3 i: 1 i: 1 }", "padding": 's: "VALID"'}
    text = INPUT + node("p0", "Identity", "x")
    text += splat("axis", 1, dtype="INT32")
    for i in range(2100):
        text += node(f"p{i + 1}", "MaxPool", f"j{i}", **thirds)
        text += node(f"j{i}", "ConcatV2", f"p{i}", "x", "axis")
    (tmp_path / "model").write_text(text)
    words = ["compile", "model", "-o", "libm.a", "--output", "p2100", "--shape", "x=1,n,1,1"]
    assert "too long a formula" in kiln(*words, status=1).stderr
