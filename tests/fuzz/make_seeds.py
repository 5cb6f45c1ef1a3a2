"""Sorts the files that the tests have left in one folder into a corpus for each fuzzer."""

import gzip
import hashlib
import io
import json
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from google.protobuf.message import DecodeError
from PIL import Image
from tensorflow.core.framework.graph_pb2 import GraphDef
from tensorflow_serving.apis import classification_pb2, inference_pb2, predict_pb2

LARGEST = 32 << 10
SEPARATOR = b"<next file>"
FUZZERS = {".pb": "graphdef", ".pbtxt": "graphdef", ".tflite": "tflite"}
FUZZERS |= {".npy": "arrays", ".npz": "arrays"}
FUZZERS |= {".image": "media", ".png": "media", ".sound": "media", ".wav": "media"}
FUZZERS |= {".h5": "keras", ".keras": "keras", ".json": "keras"}


def as_tensorflow_js(path):
    """The model of a .keras file in a form that is read with no second process, and so quickly."""
    entries, shard = [], io.BytesIO()

    def add(name, item):
        if isinstance(item, h5py.Dataset) and not name.startswith("optimizer"):
            entries.append({"name": name, "shape": item.shape, "dtype": "float32"})
            shard.write(item[...].astype("f4").tobytes())

    with zipfile.ZipFile(path) as archive:
        topology = json.loads(archive.read("metadata.json"))
        topology["model_config"] = json.loads(archive.read("config.json"))
        h5py.File(io.BytesIO(archive.read("model.weights.h5"))).visititems(add)
    manifest = [{"paths": ["shard"], "weights": entries}]
    description = {"modelTopology": topology, "weightsManifest": manifest}
    return json.dumps(description, separators=",:").encode() + SEPARATOR + shard.getvalue()


def seeds_of(path):
    content = path.read_bytes()
    if path.name == "model.json":
        names = [
            name for group in json.loads(content)["weightsManifest"] for name in group["paths"]
        ]
        shards = [path.parent / name for name in names]
        yield (
            "keras",
            SEPARATOR.join([content, *(file.read_bytes() for file in shards if file.is_file())]),
        )
        return
    if path.suffix == ".keras" and b"metadata.json" in content:
        yield "keras", as_tensorflow_js(path)
    if path.name == "saved_model.pb":
        names = ["variables.index", "variables.data-00000-of-00001"]
        files = [path.parent / "variables" / name for name in names]
        parts = [file.read_bytes() if file.is_file() else b"" for file in files]
        yield "saved_model", SEPARATOR.join([*parts, content])
        return
    yield "arrays" if path.name == "in.json" else FUZZERS[path.suffix], content
    if path.suffix == ".pb":
        try:
            graph = GraphDef.FromString(content)
        except DecodeError:
            return
        yield "graphdef", text_format.MessageToString(graph).encode()
        for node in graph.node:
            if node.op == "XlaCallModule":
                yield "stablehlo", node.attr["module"].s


def routine_seeds():
    """The first byte of each is as routines_fuzzer.cpp reads it."""
    image = Image.fromarray(np.arange(360, dtype=np.uint8).reshape(12, 10, 3))
    for kind, mode in [
        ("JPEG", "RGB"),
        ("PNG", "RGBA"),
        ("PNG", "P"),
        ("GIF", "P"),
        ("BMP", "RGB"),
    ]:
        file = io.BytesIO()
        image.convert(mode).save(file, kind)
        yield 0, file.getvalue()
    yield 1, tf.audio.encode_wav(np.zeros((5, 2), np.float32), 8000).numpy()
    for kind, values in [("bytes", [b"x", b"y"]), ("float", [1, 2]), ("int64", [-1, 300])]:
        feature = tf.train.Feature(**{f"{kind}_list": {"value": values}})
        steps = tf.train.FeatureList(feature=[feature, feature])
        record = tf.train.SequenceExample(
            context={"feature": {"a": feature}}, feature_lists={"feature_list": {"a": steps}}
        )
        yield 2, record.SerializeToString()
    for values in ([[1.0, 2.0]], ["a", "bc"]):
        yield 3, tf.io.serialize_tensor(values).numpy()
        yield 3, tf.make_tensor_proto(values).SerializeToString()
    yield from [(4, b'"a""b",1.5'), (5, b"-12"), (5, b"0x1.8p3"), (6, "AΣ é🙂".encode())]
    yield from [(7, b"YQ==" + SEPARATOR + b"YQ"), (8, b"a b" + SEPARATOR + b"a")]
    yield 9, rb"(?i)(a|\Q.\E)*?[^\d]{1,2}\b" + SEPARATOR + b"a.x"


def request_seeds():
    """The first byte of each is as requests_fuzzer.cpp reads it."""
    rows = [{"x": [1.5, float("nan")], "s_bytes": {"b64": "YQ=="}}, {"x": [0, 1], "s_bytes": "é"}]
    bodies = [("predict", {"instances": rows}), ("predict", {"inputs": rows[0]})]
    tensors = {"FLOAT": np.float32, "HALF": np.float16, "INT8": np.int8, "UINT64": np.uint64}
    for key, dtype in (
        tensors | {"BOOL": bool, "STRING": bytes, "COMPLEX64": np.complex64}
    ).items():
        bodies.append(("predict", {"signature_name": key, "instances": [[1, 0], [2, 3]]}))
        for values in ([1], [[1, 0], [2, 3]]):
            x = tf.make_tensor_proto(np.array(values).astype(dtype))
            spec = {"name": "m", "signature_name": key, "version": {"value": 1}}
            request = predict_pb2.PredictRequest(
                model_spec=spec, inputs={"x": x}, output_filter="x"
            )
            yield b"\0" + request.SerializeToString()
    example = tf.train.Example()
    example.features.feature["a"].int64_list.value.append(1)
    given = {"example_list_with_context": {"examples": [example, {}], "context": example}}
    tasks = []
    for kind, verb in enumerate(["classify", "regress"], 1):
        bodies.append(
            (verb, {"signature_name": verb, "context": {"a": True}, "examples": rows[:1]})
        )
        spec = {"name": "m", "signature_name": verb}
        tasks.append({"model_spec": spec, "method_name": f"tensorflow/serving/{verb}"})
        request = classification_pb2.ClassificationRequest(model_spec=spec, input=given)
        yield bytes([kind]) + request.SerializeToString()
    yield b"\3" + inference_pb2.MultiInferenceRequest(tasks=tasks, input=given).SerializeToString()
    yield from [b"m\x12\x0dsignature_def", b"c\n\n\n\x08\n\x06\n\x01m\x12\x01/"]
    for verb, body in bodies:
        text = json.dumps(body).encode()
        yield f"rPOST\n/v1/models/%6d/versions/1:{verb}\n\n".encode() + text
        yield f"rPOST\n/v1/models/m/labels/a:{verb}\ngzip\n".encode() + gzip.compress(text)


def main(source, corpora):
    (corpora / "requests").mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(request_seeds()):
        (corpora / "requests" / str(number)).write_bytes(content)
    (corpora / "routines").mkdir(parents=True, exist_ok=True)
    for number, (kind, content) in enumerate(routine_seeds()):
        for choice in range(6):
            first = bytes([kind + 16 * choice])
            (corpora / "routines" / f"{number}-{choice}").write_bytes(first + content)
    for path in source.rglob("*"):
        if path.suffix in FUZZERS and path.is_file() and path.stat().st_size <= 16 * LARGEST:
            for fuzzer, content in seeds_of(path):
                if len(content) <= (4 * LARGEST if fuzzer == "keras" else LARGEST):
                    (corpora / fuzzer).mkdir(parents=True, exist_ok=True)
                    (corpora / fuzzer / hashlib.sha1(content).hexdigest()).write_bytes(content)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
