"""Reading frozen graphs: file forms, constants, names, pruning and refusals."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

import tensorkiln
from checks import assert_close, assert_model_matches, random
from differential import assert_matches_tensorflow, record_ops
from stored_models import Graph1, assert_matches_session, v1
from text_graphs import INPUT, NEGATE, function, library, node

X = np.float32([1, -2, 3])


@pytest.fixture
def write(tmp_path):
    def write_model(content):
        path = tmp_path / "model"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_model


def load(path, **options):
    return tensorkiln.load(path, backend="reference", **options)


def binary(text):
    return text_format.Parse(text, v1.GraphDef()).SerializeToString()


@pytest.mark.parametrize(
    "content",
    [
        binary(NEGATE),
        NEGATE,
        "\ufeff# A comment.\r\n" + NEGATE.replace("\n", "  # Another.\r\n"),
        NEGATE.replace("{", "<").replace("}", ">"),
        NEGATE.replace('op: "Neg"', 'op: "Neg" device: "/cpu:0" invented { field: 1 }'),
        node("y", "Neg", "x:0") + INPUT,
        f"graph_def {{ {NEGATE} }}",
        v1.MetaGraphDef(
            meta_info_def={"tensorflow_version": "1.4"},
            graph_def=v1.GraphDef.FromString(binary(NEGATE)),
        ).SerializeToString(),
    ],
    ids=["binary", "text", "windows", "angles", "unknown", "shuffled", "meta_text", "meta"],
)
def test_file_forms(write, content):
    assert_close(load(write(content))(X), -X)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("FLOAT", "float_val: [1, 2]"),
        ("FLOAT", "float_val: 7"),
        ("FLOAT", ""),
        ("DOUBLE", "double_val: [1e300, 2]"),
        ("HALF", "half_val: [15360, 49152]"),
        ("INT8", "int_val: [-3, 100]"),
        ("UINT16", "int_val: [65535, 2]"),
        ("INT64", "int64_val: [-9007199254740993, 2]"),
        ("UINT32", "uint32_val: [4294967295, 2]"),
        ("UINT64", "uint64_val: [18446744073709551615, 2]"),
        ("BOOL", "bool_val: [false, true]"),
        ("COMPLEX64", "scomplex_val: [1, 2, 3, 4]"),
        ("UINT8", r'tensor_content: "\001\002\003\004" int_val: 9'),
    ],
)
def test_stored_constants(write, dtype, values):
    tensor = f"tensor {{ dtype: DT_{dtype} tensor_shape {{ dim {{ size: 4 }} }} {values} }}"
    text = node("c", "Const", dtype=f"type: DT_{dtype}", value=tensor)
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(text_format.Parse(text, v1.GraphDef()), name="")
        assert_model_matches(write(text), {}, {"c:0": session.run("c:0")})


@pytest.mark.parametrize(("producer", "shape"), [(21, None), (22, ())])
def test_empty_placeholder_shape_depends_on_the_version(write, producer, shape):
    text = node("x", "Placeholder", dtype="type: DT_FLOAT", shape="shape {}")
    text += node("y", "Neg", "x") + f"versions {{ producer: {producer} }}"
    assert load(write(text)).inputs[0].shape == shape


def test_ops_that_hand_their_input_on():
    def model(x):
        raw = tf.raw_ops
        for op in [raw.DeepCopy, raw.GuaranteeConst, raw.PreventGradient, raw.Snapshot]:
            x = op(x=x) if op is raw.DeepCopy else op(input=x)
        x = tf.ensure_shape(tf.stop_gradient(x), (None, 3))
        x = raw.CheckNumericsV2(tensor=tf.debugging.check_numerics(x, "a"), message="b")
        tf.print(x)
        return tf.identity_n([v1.Print(x, [tf.strings.as_string(x)]), x + 1])

    assert_matches_tensorflow(model, random(2, 3), shapes=[(None, None)])


def test_placeholders():
    def model(x):
        with tf.control_dependencies([tf.group(x)]):
            return v1.placeholder_with_default(x * 2, (3,)) + 1

    assert_matches_session(model, (X,))


def test_placeholder_v2(write):
    text = NEGATE.replace("Placeholder", "PlaceholderV2")
    assert_model_matches(write(text), {"x": X}, {"y": -X})
    record_ops(text_format.Parse(text, v1.GraphDef()), ["y"])


def test_a_default_can_be_overridden(tmp_path):
    graph = Graph1(lambda x: x * v1.placeholder_with_default(2.0, (), "scale"), [X])
    model = load(graph.save(tmp_path / "model.pb"))
    assert [info.name for info in model.inputs] == ["x0:0"]
    assert_close(model.run({"x0": X, "scale": np.float32(5)})["mul:0"], X * 5)


def test_failed_checks_stop_the_run(tmp_path, backend):
    def model(x):
        with tf.control_dependencies([tf.Assert(x[0] > 0, ["too low"])]):
            return tf.debugging.check_numerics(x, "bad sum")

    assert_matches_session(model, (X,))
    graph = Graph1(model, [X])
    loaded = tensorkiln.load(graph.save(tmp_path / "m.pb"), outputs=graph.outputs, backend=backend)
    with pytest.raises(tensorkiln.Error, match="too low"):
        loaded(-X)
    with pytest.raises(tensorkiln.Error, match="bad sum"):
        loaded(X * np.inf)


DECODING = (
    node("file", "Placeholder", dtype="type: DT_STRING")
    + node("decode", "DecodeDicomImage", "file", dtype="type: DT_UINT8")
    + node("split", "StringFormat", "file", "file")
    + node("again", "StringFormat", "file", "split")
    + node("y", "Cast", "decode", "^again", DstT="type: DT_FLOAT")
)


def test_all_unsupported_ops_are_reported_at_once(kiln, write):
    message = kiln("compile", write(DECODING), "-o", "libmodel.so", status=1).stderr
    assert "2 operations" in message
    assert "DecodeDicomImage   1 node   'decode'" in message
    assert "StringFormat       2 nodes" in message
    assert "hint" not in message  # The output waits for a node that feeding would not remove.


def test_feeding_an_inner_tensor_cuts_the_graph(write):
    path = write(DECODING.replace('input: "^again"', ""))
    model = load(path, inputs=["decode"], outputs=["y"])
    assert model.inputs[0].dtype == "uint8"
    assert_close(model(np.uint8([1, 200])), np.float32([1, 200]))


def test_outputs_are_inferred_without_training_leftovers(tmp_path):
    def model(x):
        v1.Variable(X, name="unused")
        v1.train.Saver()
        v1.summary.scalar("first", tf.constant(1.0))
        looped = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * y), (0, x))[1]
        return tf.math.top_k(tf.cond(x[0] > 0, lambda: looped, lambda: x), 2, name="best")

    loaded = load(Graph1(model, [X]).save(tmp_path / "model.pb"))
    assert [info.name for info in loaded.outputs] == ["best:0", "best:1"]


def test_a_long_chain_needs_no_deep_stack(write):
    chain = "".join(node(f"n{i + 1}", "Identity", f"n{i}") for i in reversed(range(50_000)))
    assert_close(load(write(chain + INPUT + node("n0", "Neg", "x")))(X), -X)


HUGE = "tensor { dtype: DT_FLOAT tensor_shape { dim { size: 4000000000 } } }"
SHORT = 'tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } tensor_content: "abc" }'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (binary(NEGATE)[:-3], "truncated or damaged"),
        (NEGATE[:-5], "truncated or damaged: line 2"),
        ("Some notes.", "is not a model"),
        (NEGATE + INPUT, "two nodes named 'x'"),
        (INPUT + node("y", "Add", "x", "lost"), "'y' reads 'lost'"),
        (INPUT + node("y", "Add", "x", "a") + node("a", "Neg", "y"), "cycle"),
        (INPUT + node("y", "Add", "x"), r"node 'y' \(Add\): too few inputs"),
        (INPUT + node("a", "Neg", "x") + node("y", "Neg", "a:1"), "no output 1"),
        (INPUT + node("y", "LeakyRelu", "x", alpha="i: 1"), "'alpha' must be a float"),
        (INPUT + node("y", "Exit", "x"), "never entered"),
        (node("y", "Const", value=HUGE), "4 GiB"),
        (node("y", "Const", value=SHORT), "needs 8 bytes, but has 3"),
        (node("y", "Const", value="tensor { dtype: DT_COMPLEX128 }"), "type complex128"),
        (node("w", "VariableV2") + node("y", "Neg", "w"), "no value for the variable 'w'"),
        (INPUT + node("why", "Neg", "x"), "no tensor named 'y'; it has 'x', 'why'"),
        (
            INPUT
            + node("c", "PartitionedCall", "x", f='func { name: "f" }')
            + node("y", "Neg", "c"),
            "does not define",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "{" not in value else "",
)
def test_refusals(write, content, message):
    with pytest.raises(tensorkiln.Error, match=message):
        model = load(write(content), outputs=["y"])
        model(*[X] * len(model.inputs))


def test_a_function_may_be_called_as_an_op(write):
    text = INPUT + node("y", "f", "x") + library(function("f", node("n", "Neg", "a")))
    assert_close(load(write(text))(X), -X)


def test_recursion_is_refused(write):
    with pytest.raises(tensorkiln.Error, match="recursive"):
        load(write(INPUT + node("y", "f", "x") + library(function("f", node("n", "f", "a")))))(X)


def test_functions_refer_to_outputs_by_argument():
    inner = tf.function(lambda x: (tf.math.top_k(x, 2).indices, tf.split(x, 3)[2]))
    assert_matches_tensorflow(lambda x: inner(x), X)


def test_an_unused_result_of_a_function_needs_no_support():
    inner = tf.function(lambda x: (tf.io.serialize_tensor(x), x * 2))
    assert_matches_tensorflow(lambda x: inner(x)[1], X)
