"""The work that a profile charges to each kernel."""

import json

import pytest

from checks import random
from sample_models import write_graph


def multiply_adds(kiln, path, *words):
    report = json.loads(kiln("bench", path, "--profile", "--runs=3", "--json", *words).stdout)
    return sum((kernel["gflops"] or 0) * kernel["ms"] * 5e5 for kernel in report["kernels"])


def test_every_pass_of_a_loop_counts(kiln, tmp_path):
    def build(tf):
        x, weights = tf.placeholder(tf.float32, (8, 16), "x"), random(16, 16)
        loop = tf.while_loop(lambda i, _: i < 50, lambda i, y: (i + 1, y @ weights), (0, x))
        tf.identity(loop[1], "y")

    path = write_graph(tmp_path / "loop.pb", build)
    assert multiply_adds(kiln, path) == pytest.approx(50 * 8 * 16 * 16)


@pytest.mark.parametrize("bands", [0, 2])
def test_a_layer_in_bands_counts_once(kiln, tmp_path, bands):
    def build(tf):
        x = tf.placeholder(tf.float32, (2, 12, 12, 8), "x")
        for _ in range(3):
            x = tf.nn.relu(tf.nn.conv2d(x, random(3, 3, 8, 8), 1, "SAME"))

    path = write_graph(tmp_path / "layers.pb", build)
    words = ["--choice", f"bands={bands}", "--choice", "winograd=0"]
    assert multiply_adds(kiln, path, *words) == pytest.approx(3 * 2 * 12 * 12 * 9 * 8 * 8)
