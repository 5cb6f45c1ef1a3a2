"""inspect and bench."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest

from sample_models import DIGITS, write_graph, write_identity, write_tflite
from text_graphs import node, splat


def tensor(name, dtype, shape):
    return {"name": name, "dtype": dtype, "shape": shape, "quantization": None}


def test_inspect_infers_outputs_and_counts_work(kiln, dense_model):
    report = json.loads(kiln("inspect", dense_model, "--shape", "x=5,4", "--json").stdout)
    assert report["inputs"] == [tensor("x", "float32", [5, 4])]
    assert report["outputs"] == [tensor("y:0", "float32", [5, 3])]
    assert {"name": "MatMul", "count": 1, "supported": True} in report["ops"]
    assert (report["parameters"], report["multiply_adds"]) == (12, 60)
    assert (report["has_state"], report["problem"]) == (False, None)


def test_inspect_with_an_open_dimension(kiln, dense_model):
    text = kiln("inspect", dense_model).stdout
    assert "y:0  float32[?,3]" in text
    assert "Multiply-adds:  12 for a batch of 1" in text


def test_inspect_counts_convolutions(kiln):
    report = json.loads(kiln("inspect", DIGITS, "--json").stdout)
    assert (report["format"], report["signature"]) == ("TFLite", "serving_default")
    assert report["parameters"] == (9 + 1) * 16 + (9 * 16 + 1) * 32 + (128 + 1) * 10
    assert report["multiply_adds"] == 64 * 9 * 16 + 16 * 9 * 16 * 32 + 128 * 10


def test_inspect_shows_signatures_state_and_quantisation(kiln, counter_model, quantized_model):
    report = json.loads(kiln("inspect", counter_model, "--json").stdout)
    assert (sorted(report["signatures"]), report["has_state"]) == (
        ["peek", "serving_default"],
        True,
    )
    report = json.loads(kiln("inspect", quantized_model, "--json").stdout)
    assert report["inputs"][0]["quantization"]["scales"] == [pytest.approx(2 / 255)]


def test_inspect_works_on_a_model_that_cannot_be_compiled(kiln, tmp_path):
    def build(tf):
        tf.strings.length(tf.io.serialize_tensor(tf.placeholder(tf.float32, (2,), "x")), name="y")

    model = write_graph(tmp_path / "strings.pb", build)
    lines = [line.split() for line in kiln("inspect", model).stdout.splitlines()]
    assert ["SerializeTensor", "1", "unsupported"] in lines
    assert "SerializeTensor" in json.loads(kiln("inspect", model, "--json").stdout)["problem"]


def listed_tensors(kiln, *words):
    nodes = json.loads(kiln("inspect", *words, "--nodes", "--json").stdout)["nodes"]
    return [
        (node["op"], output["name"], output["dtype"], output["shape"])
        for node in nodes
        for output in node["outputs"]
    ]


def test_nodes_have_inferred_types(kiln, dense_model):
    assert listed_tensors(kiln, dense_model) == [
        ("input", "x:0", "float32", [-1, 4]),
        ("Const", "product/b:0", "float32", [4, 3]),
        ("MatMul", "product:0", "float32", [-1, 3]),
        ("Relu", "y:0", "float32", [-1, 3]),
    ]
    text = kiln("inspect", dense_model, "--nodes", "--shape", "x=5,4").stdout
    assert ["MatMul", "float32[5,3]", "product:0"] in [line.split() for line in text.splitlines()]


def test_nodes_of_tflite_and_of_functions(kiln, counter_model):
    pooled = ("MAX_POOL_2D", "sequential/max_pooling2d/MaxPool2d", "float32", [1, 4, 4, 16])
    assert pooled in listed_tensors(kiln, DIGITS)
    assert ("Sum", "Sum:0", "float32", []) in listed_tensors(kiln, counter_model)


def test_nodes_of_a_loop_are_listed_once(kiln, tmp_path):
    def build(tf):
        def double(x):
            return [tf.concat([x, x], 0, name="twice")]

        x = tf.placeholder(tf.float32, (2,), "x")
        tf.identity(tf.while_loop(lambda x: tf.size(x) < 9, double, [x], [tf.TensorShape([None])]))

    tensors = listed_tensors(kiln, write_graph(tmp_path / "loop.pb", build))
    assert [shape for op, _, _, shape in tensors if op == "ConcatV2"] == [[-1]]


def draw(kiln, tmp_path, model):
    """The lines of text in each shape of the picture, and the shapes that each box holds."""
    kiln("inspect", model, "--svg", "graph.svg")
    shapes, boxes = [], []
    for group in ElementTree.parse(tmp_path / "graph.svg").iterfind(".//{*}g[@class]"):
        texts = group.findall(".//{*}text")
        if group.get("class") == "node":
            shapes.append((float(texts[0].get("y")), tuple(text.text for text in texts)))
        elif group.get("class") == "cluster" and (path := group.find("{*}path")) is not None:
            heights = [float(y) for y in re.findall(r",(-?[\d.]+)", path.get("d"))]
            boxes.append((min(heights), max(heights)))
    boxed = [[lines for y, lines in shapes if top < y < bottom] for top, bottom in boxes]
    return [lines for _, lines in shapes], boxed


def test_svg_boxes_fused_groups(kiln, dense_model, tmp_path):
    shapes, boxes = draw(kiln, tmp_path, dense_model)
    assert (shapes[0], shapes[-1]) == (("input", "x:0"), ("output", "y:0"))
    assert boxes == [[("matmul", "product"), ("max", "y")]]


def test_svg_keeps_names_as_text(kiln, tmp_path):
    name = '<b>"é" &lt; \\N \\"] }'
    quoted = name.replace("\\", "\\\\").replace('"', '\\"')
    (tmp_path / "odd.pbtxt").write_text(
        'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }'
        ' attr { key: "shape" value { shape { dim { size: 2 } } } } }'
        f' node {{ name: "{quoted}" op: "Neg" input: "x" }}'
    )
    assert ("neg", name) in draw(kiln, tmp_path, "odd.pbtxt")[0]


def test_svg_without_graphviz_writes_its_source(kiln, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "wrote 'graph.dot' instead" in kiln("inspect", DIGITS, "--svg", "graph.svg").stderr
    assert (tmp_path / "graph.dot").read_text().startswith("digraph")
    assert not (tmp_path / "graph.svg").exists()


def test_svg_keeps_its_source_when_graphviz_fails(kiln, monkeypatch, tmp_path):
    (tmp_path / "dot").write_text("#!/bin/sh\nexit 3")
    (tmp_path / "dot").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "status 3" in kiln("inspect", DIGITS, "--svg", "graph.svg", status=1).stderr
    assert (tmp_path / "graph.dot").read_text().startswith("digraph")


def test_svg_does_not_replace_the_model(kiln, tmp_path):
    (tmp_path / "model").write_bytes(DIGITS.read_bytes())
    kiln("inspect", "model", "--svg", "model", status=1)
    assert (tmp_path / "model").read_bytes() == DIGITS.read_bytes()


def test_nodes_and_svg_go_past_what_cannot_be_imported(kiln, tmp_path):
    def build(tf):
        x = tf.placeholder(tf.float32, (2,), "x")
        tf.strings.length(
            tf.io.serialize_tensor(tf.negative(x, "before"), name="text"), name="after"
        )
        tf.add(x, tf.placeholder(tf.float32, None, "rankless"), "sum")

    model = write_graph(tmp_path / "strings.pb", build)
    assert {
        "before:0": [2],
        "text:0": None,
        "after:0": None,
        "sum:0": None,
    }.items() <= {name: shape for _, name, _, shape in listed_tensors(kiln, model)}.items()
    assert ("SerializeTensor", "text") in draw(kiln, tmp_path, model)[0]


def test_nodes_go_past_a_custom_tflite_operator(kiln, tmp_path):
    from flat_model import Model

    model = Model(tmp_path / "custom.tflite")
    x = model.input(3)
    model.op("NEG", model.op("Unheard", x, custom=b"?"))
    model.op("ABS", x)
    shapes = [(op, shape) for op, _, _, shape in listed_tensors(kiln, model.save())]
    assert shapes == [("input", [3]), ("Unheard", None), ("NEG", None), ("ABS", [3])]


def test_inspect_dumps_every_stage(kiln, tmp_path):
    kiln("inspect", DIGITS, "--dump-ir", "ir")
    files = sorted((tmp_path / "ir").iterdir())
    assert [file.stem for file in files] == ["1-imported", "2-optimized", "3-plan", "4-loops"]
    assert re.search(r"%\d+: float32x\d+ = multiply_add %", files[-1].read_text())


def test_bench_seeds_its_inputs(kiln, dense_model, backend):
    words = ["--runs", 7, "--threads", 2, "--backend", backend]
    done = kiln("bench", dense_model, *words, "--json")
    report = json.loads(done.stdout)
    assert (report["runs"], report["threads"], report["kernels"]) == (7, 2, [])
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    assert "using float32[1,4] for the input 'x:0'" in done.stderr
    assert "(7 runs on 2 threads)" in kiln("bench", dense_model, *words).stdout


def test_bench_asks_for_a_shape_of_unknown_rank(kiln, tmp_path):
    model = write_identity(tmp_path / "any.pb", np.float32, None)
    assert "--shape x:0=" in kiln("bench", model, status=1).stderr


def test_bench_profiles_kernels(kiln):
    kernels = json.loads(kiln("bench", DIGITS, "--profile", "--runs", 9, "--json").stdout)[
        "kernels"
    ]
    shares = [kernel["share"] for kernel in kernels]
    assert sum(shares) == pytest.approx(1)
    assert shares == sorted(shares, reverse=True)
    assert any(kernel["gflops"] for kernel in kernels)
    assert "of peak" in kiln("bench", DIGITS, "--profile", "--runs", 1).stdout


@pytest.mark.parametrize(("dtype", "peak"), [(None, "float32_peak"), (np.int8, "integer_peak")])
def test_bench_compares_a_kernel_with_the_peak_for_its_type(kiln, tmp_path, dtype, peak):
    weights = np.linspace(-1, 1, 64 * 64, dtype=np.float32).reshape(64, 64)
    model = write_tflite(tmp_path / "m.tflite", lambda x: x @ weights, (64, 64), dtype)
    report = json.loads(kiln("bench", model, "--profile", "--runs", 9, "--json").stdout)
    (kernel,) = (kernel for kernel in report["kernels"] if kernel["gflops"])
    assert kernel["share_of_peak"] == pytest.approx(kernel["gflops"] / report[peak]["gflops"])


def test_inspect_lists_an_input_that_has_a_default(kiln, tmp_path):
    default = splat("one", 1) + node("x", "PlaceholderWithDefault", "one", dtype="type: DT_FLOAT")
    ports = 'inputs { key: "x" value { name: "x:0" } } outputs { key: "y" value { name: "y:0" } }'
    (tmp_path / "model").write_text(
        f"graph_def {{ {default} {node('y', 'Neg', 'x')} }}"
        f'signature_def {{ key: "serving_default" value {{ {ports} }} }}'
    )
    assert "Inputs:\n  x  float32[...]  has a default\n" in kiln("inspect", "model").stdout
    report = json.loads(kiln("inspect", "model", "--json").stdout)
    assert [tensor["name"] for tensor in report["inputs"]] == report["optional_inputs"] == ["x"]
    assert "Inputs: none" in kiln("inspect", "model", "--bind", "x=2").stdout
