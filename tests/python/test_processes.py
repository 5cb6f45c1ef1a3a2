"""Pickling, forking, threads and memory, which mostly take a process of their own to observe."""

import copy
import pickle
import shutil
import sys
import threading

import pytest

import tensorkiln
from checks import assert_close, random
from sample_models import DIGITS, dense, write_graph


def copy_of(value):
    return pickle.loads(pickle.dumps(value))


def test_a_pickle_keeps_the_options(pair_model, backend):
    bind = {"b": 3}
    model = tensorkiln.load(pair_model, outputs="scaled", bind=bind, backend=backend)
    bind["b"] = 4
    assert copy_of(model)([1, 2]).tolist() == [3, 6]


def test_a_pickle_keeps_the_files_and_the_state(counter_model, tmp_path, backend):
    model = tensorkiln.load(shutil.copytree(counter_model, tmp_path / "copy"), backend=backend)
    shutil.rmtree(tmp_path / "copy")
    model([5.0])
    add, peek = copy_of(copy.deepcopy((model, model.for_signature("peek"))))
    assert [peek([0.0]), add([1.0]), peek([0.0]), model([2.0])] == [5, 6, 6, 7]
    assert peek.clone()([0.0]) == 0
    add.reset()
    assert peek([0.0]) == 0


def test_a_pickle_keeps_a_checkpoint(tmp_path):
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default(), tf.Session() as session:
        tf.add(tf.placeholder(tf.float32, (), "x"), tf.Variable(7.0), "y")
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, str(tmp_path / "model"))
    assert copy_of(tensorkiln.load(tmp_path / "model.meta", outputs="y"))(1) == 8


@pytest.mark.parametrize(
    ("shapes", "first_batches", "compilations"),
    [(None, [2], 1), (None, [2, 3], 0), (None, [], 2), ({"x": ("batch", 4)}, [], 0)],
)
def test_a_pickle_keeps_the_code(
    dense_model, tmp_path, monkeypatch, shapes, first_batches, compilations
):
    model = tensorkiln.load(dense_model, shapes=shapes)
    for batch in first_batches:
        model(random(batch, 4))
    pickled = pickle.dumps(model)
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path))
    model = copy_of(pickle.loads(pickled))
    for batch in (2, 3):
        x = random(batch, 4)
        assert_close(model(x), dense(x))
    assert len(list(tmp_path.rglob("*.so"))) == compilations


def test_code_that_has_state_is_kept_too(counter_model, tmp_path, monkeypatch):
    add = tensorkiln.load(counter_model)
    peek = add.for_signature("peek")
    assert [peek([0.0]), add([5.0])] == [0, 5]
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path))
    add, peek = copy_of((add, peek))
    assert add([1.0]) == 6
    assert not list(tmp_path.rglob("*.so"))
    assert peek([0.0]) == 6  # Its first code took the variable for a constant.


@pytest.fixture(scope="module")
def heavy_model(tmp_path_factory):
    """y = x[?,256] times its transpose, which is enough work for several threads."""

    def build(tf):
        x = tf.placeholder(tf.float32, (None, 256), "x")
        tf.matmul(x, x, transpose_b=True, name="y")

    return write_graph(tmp_path_factory.mktemp("heavy") / "heavy.pb", build)


def test_a_run_lets_other_threads_in(heavy_model):
    model, x = tensorkiln.load(heavy_model), random(512, 256)
    model(x)
    wanted, seen = threading.Event(), []
    other = threading.Thread(target=lambda: seen.append(wanted.wait()))
    other.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # Now only a release of the GIL switches threads.
    try:
        wanted.set()
        assert any(model(x) is not None and seen for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_fork_while_other_threads_run_and_compile(python, heavy_model, counter_model):
    script = """
import os, signal, sys, threading
import numpy as np, tensorkiln

model, counter = (tensorkiln.load(path, threads=3) for path in sys.argv[1:])
x = np.ones((256, 256), np.float32)
model(x), counter([5.0])

def keep_busy(sizes):
    for rows in sizes:
        model(x[:rows])

for sizes in (range(1, 6), iter(lambda: 256, 0)):
    threading.Thread(target=keep_busy, args=(sizes,), daemon=True).start()
for _ in range(3):
    if os.fork() == 0:
        signal.alarm(100)
        is_right = (model(x) == 256).all()
        threads = len(os.listdir("/proc/self/task"))
        print(is_right, threads, model(x[:9]).shape, counter([1.0]), flush=True)
        os._exit(0)
    assert os.wait()[1] == 0
print(counter([2.0]))  # A daemon thread is still running the model as Python ends.
"""
    printed = python(script, heavy_model, counter_model, OPENBLAS_NUM_THREADS="1")
    assert printed == "True 3 (9, 9) 6.0\n" * 3 + "7.0\n"


def test_contiguous_arrays_are_not_copied(python, tmp_path):
    def build(tf):
        tf.identity(tf.placeholder(tf.float32, (1 << 26,), "x")[-1], "y")

    script = """
import re, sys, types
import numpy as np, tensorkiln

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10

model = tensorkiln.load(sys.argv[1])
x = np.zeros(1 << 26, np.float32)  # Its pages take no memory until they are written.
x[-1] = 7
foreign = types.SimpleNamespace(__dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__)
before = peak()
for form in (x, foreign, x[::-1]):
    print(model(form), peak() - before > x.nbytes / 2)
"""
    path = write_graph(tmp_path / "last.pb", build)
    assert python(script, path) == "7.0 False\n7.0 False\n0.0 True\n"


def test_an_unpickled_model_runs_in_a_new_process(python, tmp_path):
    model, image = tensorkiln.load(DIGITS), random(1, 8, 8, 1)
    (tmp_path / "job").write_bytes(pickle.dumps((model, image)))
    script = "import pickle; model, x = pickle.load(open('job', 'rb')); print(model(x).tolist())"
    assert python(script) == f"{model(image).tolist()}\n"
    assert not list(tmp_path.rglob("*.so"))
