"""Each scheme's files, in LiteRT, in TFLite Micro and in our own code."""

import flatbuffers
import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tensorkiln
from differential import trace
from quantized import Quantized, error_of, normal, save_network

layers = keras.layers


def pictures():
    return [
        keras.Input((12, 12, 8), batch_size=1),
        layers.Conv2D(32, 3, 2, "same"),
        layers.BatchNormalization(),
        layers.ReLU(6.0),
        layers.DepthwiseConv2D(3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dense(64, "tanh"),
        layers.Dense(10),
    ]


def expected_of(network, samples):
    return np.stack([network(x) for x in samples])


@pytest.mark.parametrize(
    ("scheme", "values", "weights", "error", "size"),
    [
        ("int8", {"INT8"}, {"INT8"}, 0.015, 0.45),
        ("16x8", {"INT16"}, {"INT8"}, 0.004, 0.45),
        ("dynamic", {"FLOAT32"}, {"INT8", "FLOAT32"}, 0.01, 0.45),
        ("float16", {"FLOAT32"}, {"FLOAT32"}, 0.0003, 0.6),
        ("int4", {"FLOAT32"}, {"INT4", "FLOAT32"}, 0.06, 0.35),
    ],
)
def test_a_scheme(tmp_path, scheme, values, weights, error, size):
    network, path = save_network(tmp_path, pictures)
    needs_samples = scheme in ("int8", "16x8")
    file = Quantized(path, normal(48, 12, 12, 8) if needs_samples else None, "--scheme", scheme)
    assert file.types_of("FULLY_CONNECTED") == values
    assert file.types_of("FULLY_CONNECTED", operand=1) == weights
    assert (
        file.path.stat().st_size == file.report["bytes_after"] < size * 4 * network.count_params()
    )

    fresh = normal(16, 12, 12, 8, seed=1)
    expected = expected_of(network, fresh)
    ours = tensorkiln.load(file.path)
    # The TFLite within TensorFlow is older than weights in blocks.
    answers = [*file.answers(fresh, 2 if scheme == "int4" else None), [ours(x) for x in fresh]]
    if needs_samples:
        answers.append(file.micro_answers(fresh))
    for answer in answers:
        assert 0 < error_of(answer, expected) < error


def test_the_report_gives_the_error_of_the_file_on_every_fourth_sample(tmp_path):
    network, path = save_network(tmp_path, pictures)
    samples = normal(32, 12, 12, 8)
    file = Quantized(path, samples)
    assert [file.report[f"{part}_samples"] for part in ("calibration", "judging")] == [24, 8]
    written = tensorkiln.load(file.path, exact=True)
    actual, expected = (
        np.stack([written(x) for x in samples[3::4]]),
        expected_of(network, samples[3::4]),
    )
    (output,) = file.report["outputs"]
    assert output["error"] == pytest.approx(error_of(actual, expected), rel=1e-3)
    assert output["agreement"] == np.mean(actual.argmax(-1) == expected.argmax(-1))


@pytest.mark.parametrize(("scheme", "dtype"), [("int8", np.int8), ("16x8", np.int16)])
def test_integer_ports(tmp_path, scheme, dtype):
    network, path = save_network(tmp_path, pictures)
    file = Quantized(path, normal(32, 12, 12, 8), "--scheme", scheme, "--integer-io")
    assert not {"QUANTIZE", "DEQUANTIZE"} & set(file.ops())
    model = tensorkiln.load(file.path)
    fresh = normal(8, 12, 12, 8, seed=1)
    before, after = model.inputs[0].quantization, model.outputs[0].quantization
    steps = np.round(fresh / before.scales[0]) + before.zero_points[0]
    steps = np.clip(steps, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    for answer in [*file.answers(steps), file.micro_answers(steps)]:
        assert answer.dtype == dtype
        real = (np.float64(answer) - after.zero_points[0]) * after.scales[0]
        assert error_of(real, expected_of(network, fresh)) < 0.015


FUNCTIONS = {
    "arithmetic": lambda x: (x + 1.5) * tf.abs(x) - x[:, :1],
    "gates": lambda x: tf.sigmoid(x) * tf.tanh(x) + tf.nn.silu(x),
    "curves": lambda x: (
        tf.nn.gelu(x) + tf.nn.elu(x) + tf.nn.leaky_relu(x) + x * tf.nn.relu6(x + 3) / 6
    ),
    "softmax": lambda x: tf.nn.softmax(x * 2),
    "pools": lambda x: tf.nn.avg_pool2d(x, 2, 2, "SAME") + tf.nn.max_pool2d(x, 3, 2, "SAME"),
    "moves": lambda x: tf.concat(
        [tf.pad(x + x, [[0, 0], [1, 0], [0, 0], [0, 0]]), tf.transpose(x * x, [0, 2, 1, 3])], 1
    ),
    "resizes": lambda x: tf.image.resize(x + x, [12, 12]) + tf.image.resize(x, [12, 12], "nearest"),
    "means": lambda x: (
        x - tf.reduce_mean(x, [1, 2], keepdims=True) + tf.reduce_max(x, 3, keepdims=True)
    ),
    "products": lambda x: tf.nn.softmax(x @ tf.transpose(x, [0, 1, 3, 2]) / 4) @ x,
    "no integer kernel": lambda x: (
        tf.sin(x + x) + tf.sqrt(tf.abs(x) + 1) + tf.reduce_sum(x, 3, keepdims=True)
    ),
    "a choice": lambda x: tf.cond(x[0, 0, 0, 0] > 0, lambda: x + x, lambda: x * x),
}


@pytest.mark.parametrize("scheme", ["int8", "16x8"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_ops(tmp_path, name, scheme):
    samples, fresh = normal(32, 6, 6, 4), normal(8, 6, 6, 4, seed=1)
    traced = trace(FUNCTIONS[name], samples[0])
    words = ["--scheme", scheme, "--output", *traced.outputs]
    file = Quantized(traced.save(tmp_path / "model.pb"), samples, *words)
    assert ("int8" if scheme == "int8" else "int16") in file.arithmetic()
    expected = np.stack([FUNCTIONS[name](tf.constant(x)) for x in fresh])
    ours = tensorkiln.load(file.path)
    for answer in [*file.answers(fresh), [ours(x) for x in fresh]]:
        assert error_of(answer, expected) < (0.02 if scheme == "int8" else 0.001)


def test_ports_keep_their_names_and_order_and_metadata_stays(tmp_path):
    keras.utils.set_random_seed(0)
    inputs = [keras.Input((4,), name=name, batch_size=1) for name in ("z", "a")]
    outputs = {"y": layers.Dense(3)(inputs[0] + inputs[1]), "b": layers.Dense(2)(inputs[1])}
    path = tmp_path / "float.tflite"
    content = tf.lite.TFLiteConverter.from_keras_model(keras.Model(inputs, outputs)).convert()
    model = schema.ModelT.InitFromPackedBuf(content, 0)
    model.metadata.append(schema.MetadataT("author", len(model.buffers)))
    model.buffers.append(schema.BufferT(np.frombuffer(b"someone", np.uint8)))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())
    before = Interpreter(str(path))
    samples = {
        name: normal(16, 4, seed=len(name))
        for name in before.get_signature_runner().get_input_details()
    }
    file = Quantized(path, samples)
    after = Interpreter(str(file.path))
    assert after.get_signature_list() == before.get_signature_list()
    for ports in (Interpreter.get_input_details, Interpreter.get_output_details):
        assert [(port["name"], port["dtype"]) for port in ports(after)] == [
            (port["name"], port["dtype"]) for port in ports(before)
        ]
    (entry,) = file.model.metadata
    assert (entry.name, bytes(file.model.buffers[entry.buffer].data)) == (b"author", b"someone")


def test_ranges_from_training_are_kept(tmp_path):
    weights = normal(1, 8, 8)[0, 0]

    def function(x):
        rounded = tf.quantization.fake_quant_with_min_max_args(x, -8, 7.9375)
        return tf.quantization.fake_quant_with_min_max_args(rounded @ weights, -32, 31.75) + 1

    samples = normal(16, 8)
    traced = trace(function, samples[0])
    file = Quantized(traced.save(tmp_path / "model.pb"), samples, "--output", *traced.outputs)
    subgraph = file.model.subgraphs[0]
    layer = subgraph.operators[file.ops().index("FULLY_CONNECTED")]
    scales = [
        subgraph.tensors[index].quantization.scale[0]
        for index in (layer.inputs[0], layer.outputs[0])
    ]
    assert scales == [1 / 16, 1 / 4]
    assert "FAKE_QUANT" not in file.ops()


def test_an_embedding_keeps_a_byte_for_each_weight(tmp_path):
    network, path = save_network(
        tmp_path,
        lambda: [
            keras.Input((5,), 1, "int32"),
            layers.Embedding(500, 32),
            layers.LayerNormalization(),
        ],
    )
    file = Quantized(path, None)
    assert file.report["bytes_after"] < 1.4 * 500 * 32
    words = np.random.default_rng(0).integers(500, size=(4, 1, 5), dtype=np.int32)
    for answer in file.answers(words):
        assert error_of(answer, expected_of(network, words)) < 0.005
