import json
import sys
from pathlib import Path

import numpy as np
import pytest

from checks import random
from sample_models import DIGITS, WEIGHTS, dense, write_graph, write_tflite

LAYERS = 24


@pytest.fixture
def plant_fault(monkeypatch, tmp_path):
    """Makes `--backend c` miscompile some kernels. Gives a function that counts compilations."""

    def plant(name, text="."):
        log = tmp_path / "compilations"
        faulty = Path(__file__).with_name("faulty_cc.py")
        script = tmp_path / "cc.sh"
        script.write_text(
            f"echo >> '{log}'\nexec '{sys.executable}' -S '{faulty}' '{name}' '{text}' \"$@\""
        )
        monkeypatch.setenv("CC", f"sh {script}")
        return lambda: len(log.read_text())

    return plant


@pytest.fixture(scope="module")
def deep_model(tmp_path_factory):
    """Layers of |x @ w|, each of a width of its own, so that no two share a kernel."""

    def build(tf):
        x = tf.placeholder(tf.float32, (1, 3), "x")
        for layer in range(LAYERS):
            weights = random(x.shape[1], 4 + layer) / np.float32(np.sqrt(4 + layer))
            x = tf.abs(tf.matmul(x, weights, name=f"product{layer}_"), f"abs{layer}")
        tf.identity(x, "y")

    return write_graph(tmp_path_factory.mktemp("deep") / "deep.pb", build)


def failed_report(kiln, *words):
    return json.loads(kiln("verify", *words, "--backend", "c", "--json", status=1).stdout)


def test_against_the_reference(kiln, quantized_model):
    assert kiln("verify", DIGITS).stdout.split()[:3] == ["ok", "scores", "float32[1,10]"]
    for words in ([], ["--exact"]):
        assert kiln("verify", quantized_model, *words).stdout.split()[-1] == "identical"
    report = json.loads(kiln("verify", DIGITS, "--json").stdout)
    assert (report["agrees"], report["divergence"]) == (True, None)


@pytest.mark.parametrize("layer", [0, 17])
def test_names_the_node_of_a_faulty_kernel(kiln, deep_model, plant_fault, layer):
    compilations = plant_fault(f"matmul_product{layer}_")
    found = failed_report(kiln, deep_model)["divergence"]
    assert (found["node"], found["op"]) == (f"product{layer}_", "MatMul")
    assert found["tensor"]["error"] == pytest.approx(9, abs=1e-3)
    assert compilations() == 2


def test_finds_a_fault_that_only_fused_code_has(kiln, deep_model, plant_fault):
    compilations = plant_fault("matmul_product17_", "abs")
    text = kiln("verify", deep_model, "--backend", "c", status=1).stdout
    assert "the first node that diverges is 'abs17' (Abs)" in text
    assert "abs17:0 float32[1,21]: largest error 9," in text
    assert "only when fused" in text
    assert compilations() <= 3 + np.ceil(np.log2(2 * LAYERS))


def test_names_a_tflite_operator(kiln, plant_fault):
    plant_fault("pool_sequential_max_pooling2d_1")
    found = failed_report(kiln, DIGITS)["divergence"]
    assert (found["node"], found["op"]) == ("sequential/max_pooling2d_1/MaxPool2d", "MAX_POOL_2D")


def test_names_a_quantised_operator(kiln, plant_fault, tmp_path):
    import tensorflow as tf

    model = write_tflite(tmp_path / "q.tflite", lambda x: tf.tanh(x @ WEIGHTS / 9), (8, 4), np.int8)
    plant_fault("matmul")
    found = failed_report(kiln, model)["divergence"]
    assert (found["op"], found["tensor"]["allowed"]) == ("FULLY_CONNECTED", 1)


def test_follows_state_through_several_runs(kiln, counter_model, plant_fault, tmp_path):
    np.savez(tmp_path / "a.npz", x=random(3))
    np.savez(tmp_path / "b.npz", x=random(5))
    words = [counter_model, "--inputs", "a.npz", "--inputs", "b.npz"]
    kiln("verify", *words)
    plant_fault("reduce")
    found = failed_report(kiln, *words)["divergence"]
    assert (found["node"], found["op"], found["run"]) == ("Sum", "Sum", 0)


def test_known_results_tell_a_faulty_kernel_from_a_wrong_expectation(
    kiln, dense_model, plant_fault, tmp_path
):
    x = random(5, 4)
    np.savez(tmp_path / "x.npz", x=x)
    np.savez(tmp_path / "right.npz", y=dense(x))
    np.savez(tmp_path / "wrong.npz", y=dense(x) + 1, product=x @ WEIGHTS + 1)
    report = failed_report(kiln, dense_model, "--inputs", "x.npz", "--expect", "wrong.npz")
    assert report["divergence"]["node"] == "product"
    assert "code generation is not the cause" in report["explanation"]

    plant_fault("matmul")
    report = failed_report(kiln, dense_model, "--inputs", "x.npz", "--expect", "right.npz")
    assert report["divergence"]["node"] == "product"
    assert "the first node that diverges" in report["explanation"]


@pytest.mark.parametrize(
    ("change", "words", "verdict"),
    [
        (lambda y: y, [], "ok"),
        (lambda y: y * np.float32(1.01), [], "largest error"),
        (lambda y: y * np.float32(1.01), ["--tolerance", "0.02"], "ok"),
        (lambda y: y * np.float32("nan"), [], "expected nan"),
        (lambda y: y[:1], [], "expected float32[1,3]"),
    ],
)
def test_against_known_results(kiln, dense_model, tmp_path, backend, change, words, verdict):
    x = random(5, 4)
    np.savez(tmp_path / "x.npz", x=x)
    np.savez(tmp_path / "y.npz", y=change(dense(x)))
    words = [*words, "--inputs", "x.npz", "--expect", "y.npz", "--backend", backend]
    text = kiln("verify", dense_model, *words, status=0 if verdict == "ok" else 1).stdout
    assert text.startswith("ok" if verdict == "ok" else "DIFFERS")
    assert verdict in text


def test_allows_integers_no_error(kiln, pair_model, tmp_path):
    np.savez(tmp_path / "next.npz", next=np.int32([1_000_001, 1_000_002]))
    done = kiln("verify", pair_model, "--bind", "n=1000000", "--expect", "next.npz", status=1)
    assert "1 of 2 values differ" in done.stdout
