"""A loaded model no longer depends on its files."""

import os
import pickle
import shutil
import threading

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from sample_models import write_graph, write_tflite

WIDTH = 2048  # The weights span pages.


def write_model(path, kind, factor):
    """y = x[?,WIDTH] * factor"""
    weights = np.linspace(factor, factor + 1, WIDTH, dtype=np.float32)
    if kind == "tflite":
        write_tflite(path, lambda x: x * weights, (None, WIDTH))
    elif kind == "graph":
        write_graph(path, lambda v1: v1.placeholder(tf.float32, (None, WIDTH), "x") * weights)
    else:
        module = tf.Module()
        module.weights = tf.Variable(weights)
        spec = tf.TensorSpec((None, WIDTH), name="x")
        tf.saved_model.save(module, path, tf.function(lambda x: x * module.weights, [spec]))
    return path


def files_of(path):
    return sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]


def factor_of(model, batch):
    return model(np.ones((batch, WIDTH), np.float32))[0, 0]


@pytest.mark.parametrize("kind", ["tflite", "graph", "saved"])
def test_files_may_be_overwritten_or_emptied(tmp_path, kind, backend):
    old, live, new = (
        write_model(tmp_path / name, kind, factor)
        for name, factor in [("old", 3), ("live", 3), ("new", 8)]
    )
    model = tensorkiln.load(live, backend=backend)
    for source, target in zip(files_of(new), files_of(live), strict=True):
        shutil.copyfile(source, target)
    assert factor_of(model, 1) == 3
    assert factor_of(tensorkiln.load(live, backend=backend), 1) == 8
    assert factor_of(tensorkiln.load(old, backend=backend), 1) == 3

    for file in files_of(live):
        os.truncate(file, 0)
    assert factor_of(model, 2) == 3
    assert factor_of(pickle.loads(pickle.dumps(model)), 3) == 3


def test_the_interpreter_keeps_its_weights(tmp_path):
    path = write_model(tmp_path / "model.tflite", "tflite", 3)
    interpreter = tensorkiln.Interpreter(path)
    os.truncate(path, 0)
    x = np.ones((2, WIDTH), np.float32)
    assert interpreter.get_signature_runner()(x=x)["y"][0, 0] == 3


def test_a_file_that_changes_while_it_is_read_is_refused(tmp_path):
    path = tmp_path / "growing.pb"
    path.touch()
    os.truncate(path, 64 << 20)
    is_done = threading.Event()

    def grow():
        with path.open("ab", buffering=0) as file:
            while not is_done.is_set():
                file.write(b"\0")

    def message():
        with pytest.raises(tensorkiln.Error) as refusal:
            tensorkiln.load(path)
        return str(refusal.value)

    writer = threading.Thread(target=grow)
    writer.start()
    try:
        assert any("changed while it was being read" in message() for _ in range(20))
    finally:
        is_done.set()
        writer.join()
