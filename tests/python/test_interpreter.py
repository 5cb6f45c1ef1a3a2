"""Each test's body runs on tf.lite.Interpreter and on ours, and must yield the same from both."""

import functools
import gc
import inspect

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random, reseed
from flat_model import ACTIVATIONS, ORDINARY, RESOLVERS, SAME, Model, Subgraph, layer_operands
from sample_models import DIGITS, write_tflite

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:tensorflow")


def assert_same(ours, theirs, label):
    assert type(ours) is type(theirs), label
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs), label
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{label}[{key!r}]")
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs), label
        for index, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_same(*pair, f"{label}[{index}]")
    elif isinstance(theirs, np.ndarray | np.generic):
        assert_close(np.asarray(ours), np.asarray(theirs), label=label)
    else:
        assert ours == theirs, label


def compare(body):
    """Gives a generator each class in turn, and the same random arrays."""
    seen = []
    for interpreter_class in (tensorkiln.Interpreter, tf.lite.Interpreter):
        reseed()
        seen.append(list(body(interpreter_class)))
    assert seen[1]
    assert_same(*seen, "yielded")


def failure(function, *arguments, **keywords):
    """The standard class of what the call raises."""
    with pytest.raises((ValueError, RuntimeError)) as caught:
        function(*arguments, **keywords)
    return ValueError if isinstance(caught.value, ValueError) else RuntimeError


def describe(interpreter):
    return interpreter.get_input_details(), interpreter.get_output_details()


def step(interpreter):
    for details in interpreter.get_input_details():
        interpreter.set_tensor(details["index"], random(*details["shape"], dtype=details["dtype"]))
    interpreter.invoke()
    return [interpreter.get_tensor(x["index"]) for x in interpreter.get_output_details()]


@pytest.fixture(scope="module")
def models(tmp_path_factory, quantized_model):
    folder = tmp_path_factory.mktemp("interpreter")
    paths = {"float": DIGITS, "int8": quantized_model}

    model = Model(folder / "per_channel.tflite")
    x = model.input(1, 5, 5, 3, kind="qint8")
    *operands, kind = layer_operands(model, x, (4, 3, 3, 3), 0)
    model.op("CONV_2D", x, *operands, out=kind, padding=SAME, strideW=1, strideH=1)
    paths["per channel"] = model.save()

    model = Model(folder / "recurrent.tflite")
    weights = [model.weights(3, 4), model.weights(3, 3), model.weights(3), model.variable(2, 3)]
    model.op("RNN", model.input(2, 4), *weights, fusedActivationFunction=ACTIVATIONS.TANH)
    paths["recurrent"] = model.save()

    model = Model(folder / "nameless.tflite")
    a, b, unused = model.input(2), model.input(), model.input(3, kind="int32")
    model.outputs = [model.op("SUB", a, b), a, model.op("NEG", b)]
    model.inputs = [b, unused, a]
    model.add_signature("only", model, {"z": a, "y": b, "x": unused}, {"q": model.outputs[2]})
    for tensor in model.tensors:
        tensor.record.name = ""
    paths["nameless"] = model.save()

    model = Model(folder / "counts.tflite")
    model.op("WHERE", model.input(6, kind="bool"), out="int64")
    paths["data decides shape"] = model.save()

    def function(x):
        return tf.reduce_max(tf.tanh(x) * 3 + tf.reverse(x, [0]), 1)

    paths["open"] = write_tflite(folder / "open.tflite", function, (None, 4))
    paths["fixed"] = write_tflite(folder / "fixed.tflite", function, (2, 4))

    module = tf.Module()
    module.total = tf.Variable([1.0, 2.0])
    trace = functools.partial(tf.function, autograph=False)
    signatures = {
        "add": trace(
            lambda x: {"total": module.total.assign_add(tf.reduce_sum(x, 0))},
            [tf.TensorSpec((1, 2), name="x")],
        ),
        "scale": trace(
            lambda y, by: {"scaled": y * module.total * by, "count": tf.size(y)},
            [tf.TensorSpec((None, 2), name="y"), tf.TensorSpec((), name="by")],
        ),
    }
    tf.saved_model.save(module, folder / "bank", signatures)
    paths["signatures"] = folder / "bank.tflite"
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / "bank"))
    paths["signatures"].write_bytes(converter.convert())
    return {name: str(path) for name, path in paths.items()}


@pytest.mark.parametrize(
    "name",
    [
        "float",
        "int8",
        "per channel",
        "recurrent",
        "nameless",
        "data decides shape",
        "open",
        "signatures",
    ],
)
def test_details_and_results(models, name):
    def body(interpreter_class):
        interpreter = interpreter_class(
            models[name], num_threads=2, experimental_op_resolver_type=RESOLVERS.BUILTIN_REF
        )
        yield describe(interpreter), interpreter.get_signature_list()
        yield [interpreter.get_tensor_details(i) for i in range(interpreter.num_subgraphs())]
        yield interpreter._get_ops_details(), interpreter._get_full_signature_list()
        for _ in range(2):
            interpreter.allocate_tensors()
            yield describe(interpreter), step(interpreter), step(interpreter)
        interpreter.reset_all_variables()
        yield step(interpreter), describe(interpreter)

    compare(body)


@pytest.mark.parametrize("name", ["open", "fixed"])
def test_resizing(models, name):
    def body(interpreter_class):
        with open(models[name], "rb") as file:
            interpreter = interpreter_class(model_content=file.read())
        yield failure(interpreter.resize_tensor_input, 0, [2, 5], strict=True)
        yield failure(interpreter.resize_tensor_input, 0, [4], strict=True)
        yield failure(interpreter.resize_tensor_input, 0, [[2, 4]])
        yield failure(interpreter.resize_tensor_input, 99, [2, 4])
        for shape in [(3, 4), (7, 5), (3, 4)]:
            interpreter.resize_tensor_input(0, shape, strict=name == "open" and shape[1] == 4)
            yield interpreter.get_input_details(), failure(interpreter.invoke)
            interpreter.allocate_tensors()
            yield describe(interpreter), step(interpreter)
        interpreter.resize_tensor_input(0, (3, 4))
        yield step(interpreter)

    compare(body)


def test_an_output_may_be_resized_with_the_input(models):
    def body(interpreter_class):
        interpreter = interpreter_class(models["fixed"], experimental_op_resolver_type=ORDINARY)
        (output,) = interpreter.get_output_details()
        interpreter.resize_tensor_input(0, (5, 4))
        interpreter.resize_tensor_input(output["index"], (9,))
        yield describe(interpreter)
        interpreter.allocate_tensors()
        yield describe(interpreter), step(interpreter)

    compare(body)


def test_only_recurrent_state_is_cleared(tmp_path):
    model = Model(tmp_path / "both.tflite")
    initializer = Subgraph(model)
    handles = [
        graph.op("VAR_HANDLE", out="resource", sharedName="total", container="")
        for graph in (initializer, model)
    ]
    initializer.op("ASSIGN_VARIABLE", handles[0], initializer.weights(3), out=[])
    model.op("CALL_ONCE", out=[], initSubgraphIndex=initializer.index)
    weights = [model.weights(3, 4), model.weights(3, 3), model.weights(3), model.variable(2, 3)]
    y = model.op("RNN", model.input(2, 4), *weights, fusedActivationFunction=ACTIVATIONS.TANH)
    total = model.op("ADD", model.op("READ_VARIABLE", handles[1], out="float32"), model.input(3))
    model.op("ASSIGN_VARIABLE", handles[1], total, out=[])
    other = model.input(1)
    model.outputs = [y, total, model.op("NEG", other)]

    def body(interpreter_class):
        interpreter = interpreter_class(str(model.save()), experimental_op_resolver_type=ORDINARY)
        interpreter.allocate_tensors()
        yield step(interpreter), step(interpreter)
        interpreter.reset_all_variables()
        yield step(interpreter)
        interpreter.resize_tensor_input(other.index, (2,))
        interpreter.allocate_tensors()
        yield step(interpreter), step(interpreter)

    compare(body)


def test_it_takes_all_of_literts_arguments():
    from ai_edge_litert.interpreter import Interpreter

    ours, theirs = (inspect.signature(x).parameters for x in (tensorkiln.Interpreter, Interpreter))
    assert list(ours) == list(theirs)


def test_signatures_share_their_variables(models):
    def body(interpreter_class):
        interpreter = interpreter_class(models["signatures"])
        add, scale = map(interpreter.get_signature_runner, ["add", "scale"])
        yield scale.get_input_details(), scale.get_output_details()
        for rows in (1, 3, 1):
            yield scale(y=random(rows, 2), by=np.float32(rows)), add(x=random(rows, 2))
            yield add.get_input_details(), scale.get_output_details()
        yield failure(add), failure(add, y=random(1, 2)), failure(add, x=np.zeros((1, 2)))
        del add, scale  # TFLite takes a runner for a view of its tensors.
        gc.collect()
        interpreter.allocate_tensors()
        yield step(interpreter)
        yield interpreter.get_signature_runner("scale")(by=np.float32(1), y=random(1, 2))
        yield failure(interpreter.get_signature_runner)
        yield failure(interpreter.get_signature_runner, "subtract")

    compare(body)


def test_views_and_copies():
    def body(interpreter_class):
        interpreter = interpreter_class(str(DIGITS))
        (image,), (scores,) = describe(interpreter)
        read_image, read_scores = (interpreter.tensor(x["index"]) for x in (image, scores))
        yield failure(read_image)
        interpreter.allocate_tensors()
        yield interpreter.get_tensor(scores["index"]).shape
        for _ in range(2):
            read_image()[0] = random(8, 8, 1)
            interpreter.invoke()
            yield read_scores().copy(), interpreter.get_tensor(image["index"])

        row = read_scores()[0]
        yield failure(interpreter.invoke), failure(interpreter.allocate_tensors)
        del row

        given = np.asfortranarray(random(1, 8, 8, 1))
        interpreter.set_tensor(image["index"], given)
        given.fill(0)
        interpreter.invoke()
        interpreter.get_tensor(scores["index"]).fill(0)
        yield interpreter.get_tensor(scores["index"]), interpreter.get_tensor(1)

    compare(body)


def test_inner_tensors(models):
    def body(interpreter_class):
        for preserves in (False, True):
            interpreter = interpreter_class(
                models["open"],
                experimental_op_resolver_type=ORDINARY,
                experimental_preserve_all_tensors=preserves,
            )
            count = len(interpreter.get_tensor_details())
            interpreter.resize_tensor_input(0, (3, 4))
            interpreter.allocate_tensors()
            yield interpreter.get_tensor_details()[:count], step(interpreter)
        yield [interpreter.get_tensor(index) for index in range(count)]

    compare(body)


def test_misuse(tmp_path, dense_model):
    def body(interpreter_class):
        yield failure(interpreter_class)
        yield failure(interpreter_class, str(tmp_path / "gone"))
        yield failure(interpreter_class, str(dense_model))
        yield failure(interpreter_class, model_content=DIGITS.read_bytes()[:100])
        yield failure(interpreter_class, DIGITS, DIGITS.read_bytes())
        yield failure(interpreter_class, DIGITS, num_threads=0)
        yield failure(interpreter_class, DIGITS, num_threads=1.5)
        yield failure(interpreter_class, DIGITS, experimental_op_resolver_type=9)

        interpreter = interpreter_class(str(DIGITS), experimental_op_resolver_type=ORDINARY)
        image = random(1, 8, 8, 1)
        yield failure(interpreter.set_tensor, 0, image), failure(interpreter.get_tensor, 0)
        yield failure(interpreter.invoke), failure(interpreter.get_tensor_details, 1)
        interpreter.allocate_tensors()
        for wrong in (np.float64(image), image[0], image[:, 1:], image.tolist(), "text"):
            with pytest.raises(ValueError, match="Cannot set tensor") as caught:
                interpreter.set_tensor(0, wrong)
            yield str(caught.value)
        yield failure(interpreter.set_tensor, 999, image), failure(interpreter.get_tensor, -1)
        yield failure(interpreter.get_tensor, 0, 3)
        interpreter.resize_tensor_input(0, (1, 8, 8))
        yield failure(interpreter.allocate_tensors)

        model = Model(tmp_path / "custom.tflite")
        model.op("Unheard", model.input(2), custom={})
        yield failure(interpreter_class(str(model.save())).allocate_tensors)

    compare(body)


def test_a_shape_from_an_input_is_not_compiled_from_zeros(tmp_path):
    model = Model(tmp_path / "sum.tflite")
    model.op("RESHAPE", model.input(6), model.feed([2, 3]))
    model.op("SUM", model.input(2, 3), model.feed([1]))

    def body(interpreter_class):
        interpreter = interpreter_class(str(model.save()))
        interpreter.allocate_tensors()
        for tensor in model.inputs:
            interpreter.set_tensor(tensor.index, tensor.feeds[0])
        interpreter.invoke()
        yield [interpreter.get_tensor(x.index) for x in model.results()], describe(interpreter)

    compare(body)


def test_what_compiled_code_cannot_do_is_refused():
    with pytest.warns(UserWarning, match="ignores delegates"):
        interpreter = tensorkiln.Interpreter(DIGITS, experimental_delegates=[object()])
    interpreter.allocate_tensors()
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
        interpreter.get_tensor(interpreter._get_ops_details()[0]["outputs"][0])
    with pytest.raises(ValueError, match="not among the inputs"):
        interpreter.set_tensor(1, interpreter.get_tensor(1))
    assert not interpreter.tensor(1)().flags.writeable
