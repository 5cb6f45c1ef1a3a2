"""Times models that take text or tf.Example against TensorFlow, and the loading of tables."""

import argparse
import contextlib
import functools
import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import keras
import numpy as np
import tensorflow as tf

import tensorkiln
from timing import milliseconds, print_row, print_titles, ratios, take_turns, with_range

KILN = Path(__file__).parent.parent / "build" / "bin" / "kiln"
WORDS = [f"w{number:x}" for number in range(20_000)]
GENERATOR = np.random.default_rng(0)
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(f"{time.perf_counter() - start:.2f}", resource.getrusage(resource.RUSAGE_CHILDREN)[2] >> 10)
"""
Maker = Callable[[], bytes]


def save(function: Callable[[Any], Any], tracked: object, path: Path) -> None:
    module = tf.Module()
    module.tracked = tracked
    traced = tf.function(lambda x: {"y": function(x)})
    signature = traced.get_concrete_function(tf.TensorSpec([None], tf.string, "x"))
    tf.saved_model.save(module, str(path), signature)


def text_classifier(path: Path) -> Maker:
    """20,000 words, 64 of them to a text, embedded in 64 numbers and averaged."""
    layers = keras.layers
    network = keras.Sequential(
        [
            keras.Input((), dtype="string"),
            layers.TextVectorization(vocabulary=WORDS, output_sequence_length=64),
            layers.Embedding(len(WORDS) + 2, 64),
            layers.GlobalAveragePooling1D(),
            layers.Dense(64, activation="relu"),
            layers.Dense(4, activation="softmax"),
        ]
    )
    with contextlib.redirect_stdout(io.StringIO()):
        archive = keras.export.ExportArchive()
        archive.track(network)
        spec = tf.TensorSpec([None], tf.string, "x")
        archive.add_endpoint("serving_default", lambda x: {"y": network(x)}, [spec])
        archive.write_out(path)

    def make() -> bytes:
        words = GENERATOR.choice(WORDS, GENERATOR.integers(20, 60))
        marks = GENERATOR.choice([" ", ", ", ". "], len(words), p=[0.8, 0.1, 0.1])
        return "".join(map(str.__add__, words, marks)).capitalize().encode()

    return make


def example_model(path: Path) -> Maker:
    """13 numbers, 8 hashed or listed categories and a list of tags, into three dense layers."""
    features = {f"n{i}": tf.io.FixedLenFeature([1], tf.float32) for i in range(13)}
    features |= {f"c{i}": tf.io.FixedLenFeature([], tf.string, "") for i in range(8)}
    features["tags"] = tf.io.VarLenFeature(tf.string)
    entries = tf.lookup.KeyValueTensorInitializer(WORDS[:999], np.arange(1, 1000))
    table = tf.lookup.StaticHashTable(entries, 0)
    shapes = [(1000, 16)] * 9 + [(157, 128), (128, 64), (64, 1)]
    weights = [tf.Variable(GENERATOR.normal(0, 0.1, shape).astype("f4")) for shape in shapes]

    def function(x: Any) -> Any:
        parsed = tf.io.parse_example(x, features)
        columns = [parsed[f"n{i}"] for i in range(13)]
        for i in range(8):
            texts = parsed[f"c{i}"]
            ids = table.lookup(texts) if i % 2 else tf.strings.to_hash_bucket_fast(texts, 1000)
            columns.append(tf.gather(weights[i], ids))
        tags = table.lookup(parsed["tags"])
        columns.append(tf.nn.safe_embedding_lookup_sparse(weights[8], tags))
        hidden = tf.nn.relu(tf.nn.relu(tf.concat(columns, 1) @ weights[9]) @ weights[10])
        return tf.sigmoid(hidden @ weights[11])

    save(function, [table, weights], path)

    feature = tf.train.Feature

    def words(count: int) -> Any:
        return feature(bytes_list={"value": map(str.encode, GENERATOR.choice(WORDS[:999], count))})

    def make() -> bytes:
        values = {f"n{i}": feature(float_list={"value": [GENERATOR.random()]}) for i in range(13)}
        values |= {f"c{i}": words(1) for i in range(8)}
        values["tags"] = words(int(GENERATOR.integers(1, 8)))
        return bytes(tf.train.Example(features={"feature": values}).SerializeToString())

    return make


def race_tensorflow(folder: Path, rounds: int) -> None:
    print_titles(["Model", "Batch", "Tensorkiln, ms", "TensorFlow, ms", "Speed-up"])
    for name, build in [("Text classifier", text_classifier), ("tf.Example", example_model)]:
        path = folder / build.__name__
        make = build(path)
        model = tensorkiln.load(path)
        loaded = tf.saved_model.load(str(path))
        with tf.Graph().as_default():
            session = tf.compat.v1.Session()
            graph = tf.compat.v1.saved_model.load(session, ["serve"], str(path))
            signature = graph.signature_def["serving_default"]
            in_session = session.make_callable(
                signature.outputs["y"].name, [signature.inputs["x"].name]
            )
        for batch in (1, 256):
            x = np.array([make() for _ in range(batch)], object)
            np.testing.assert_allclose(model(x), in_session(x), 1e-4, 1e-6)
            runs = [
                functools.partial(model, x),
                functools.partial(in_session, x),
                functools.partial(loaded.signatures["serving_default"], x=tf.constant(x)),
            ]
            ours, *others = take_turns(runs, rounds)
            theirs = min(others, key=sum)
            times = [milliseconds(ours), milliseconds(theirs), with_range(ratios(theirs, ours))]
            print_row([name, str(batch), *times])


def load_tables(folder: Path) -> None:
    print_titles(["Words in the table", "First result, s", "Peak memory, MB"])
    (folder / "in.json").write_text('{"inputs": ["word7"]}')
    for count in (1_000, 250_000, 1_000_000, 4_000_000):
        file = folder / "words.txt"
        file.write_text("".join(f"word{number}\n" for number in range(count)))
        entries = tf.lookup.TextFileInitializer(str(file), tf.string, -2, tf.int64, -1, count)
        table = tf.lookup.StaticHashTable(entries, -1)
        save(table.lookup, table, folder / "table")
        # A small process starts it, since a child's peak counts from its parent's memory.
        command = [sys.executable, "-c", MEASURE, str(KILN), "run", "table", "--inputs", "in.json"]
        cold = os.environ | {"KILN_CACHE_DIR": str(folder / f"cache{count}")}
        output = subprocess.check_output(command, cwd=folder, env=cold, text=True)
        print_row([f"{count:,}", *output.split()[-2:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        race_tensorflow(Path(folder), arguments.rounds)
        print()
        load_tables(Path(folder))


if __name__ == "__main__":
    main()
