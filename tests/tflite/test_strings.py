"""Strings and hash tables, in files from TensorFlow's converter."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, strings
from flat_model import OPS_RUN
from stored_models import save_function

WORDS = ["red", "", "grün"]
QUERY = strings(["grün", "other", "", "red"])


def convert(folder, function, tracked=(), flex=False):
    save_function(function, folder / "saved", tracked, x=tf.TensorSpec((4,), tf.string))
    converter = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved"))
    converter.target_spec.supported_ops |= {tf.lite.OpsSet.SELECT_TF_OPS} if flex else set()
    (folder / "model.tflite").write_bytes(converter.convert())
    return folder / "model.tflite"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    entries = tf.lookup.KeyValueTensorInitializer
    ids = tf.lookup.StaticHashTable(entries(WORDS, np.arange(3)), 3)
    names = tf.lookup.StaticHashTable(entries(np.arange(3), WORDS[::-1]), "?")

    def function(x):
        found = ids.lookup(x)
        return {
            "name": names.lookup(found),
            "gathered": tf.gather(tf.constant([*WORDS, "last"]), found),
            "is_red": x == "red",
            "size": ids.size(),
        }

    return convert(tmp_path_factory.mktemp("tables"), function, [ids, names]), function


def test_tables_and_builtin_ops(tables, backend):
    path, function = tables
    results = tensorkiln.load(path, backend=backend).run({"x": QUERY})
    for key, expected in function(tf.constant(QUERY)).items():
        assert_close(results[key].reshape(expected.shape), expected.numpy(), label=key)


def test_the_interpreter(tables):
    answers = []
    for kind in (tf.lite.Interpreter, tensorkiln.Interpreter):
        interpreter = kind(model_path=str(tables[0]))
        interpreter.allocate_tensors()
        [given] = interpreter.get_input_details()
        interpreter.set_tensor(given["index"], QUERY.astype("S"))
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        tensors = [interpreter.get_tensor(output["index"]).ravel().tolist() for output in outputs]
        answers.append((given["dtype"], tensors))
    assert answers[0] == answers[1]
    OPS_RUN.update(tensorkiln.load(tables[0]).ops)


def test_flex_ops(tmp_path, backend):
    def function(x):
        return tf.strings.to_hash_bucket_fast(tf.strings.lower(x), 100)

    result = tensorkiln.load(convert(tmp_path, function, flex=True), backend=backend)(QUERY)
    assert_close(result, function(QUERY).numpy())


def test_strings_are_not_converted(tables, kiln):
    assert "works on strings" in kiln("convert", tables[0], "-o", "m.tflite", status=1).stderr
