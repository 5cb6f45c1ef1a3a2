"""Strings on the command line."""

import json

import numpy as np
import pytest
from PIL import Image

from sample_models import DEMO, write_graph


@pytest.fixture
def echo(tmp_path):
    def build(tf):
        tf.identity(tf.placeholder(tf.string, None, "x"), "y")

    return write_graph(tmp_path / "echo.pb", build)


def give(tmp_path, inputs):
    (tmp_path / "in.json").write_text(json.dumps({"inputs": inputs}))
    return "--inputs", "in.json"


def test_json_keeps_every_byte(kiln, tmp_path, echo):
    values = [["naïve 🙂", "\0\x1b"], [{"b64": "/9j/4A=="}, ""]]
    kiln("run", echo, *give(tmp_path, {"x": values}), "--save", "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == {"outputs": {"y:0": values}}
    kiln("verify", echo, "--inputs", "in.json", "--expect", "out.json")
    kiln("bench", echo, "--inputs", "in.json", "--runs", 2)
    report = json.loads(kiln("run", echo, *give(tmp_path, {"b64": "/w=="}), "--json").stdout)
    assert report["outputs"][0]["values"] == [{"b64": "/w=="}]
    values[1][1] = "other"
    refusal = kiln("verify", echo, *give(tmp_path, values), "--expect", "out.json", status=1)
    assert 'element 3 is "other", expected ""' in refusal.stdout


@pytest.mark.parametrize(
    ("values", "message"),
    [(["a", 1], "at [1]: expected text"), ([{"b64": "*"}], 'at [0]: "*" is not Base64')],
)
def test_json_that_is_no_string(kiln, tmp_path, echo, values, message):
    assert message in kiln("run", echo, *give(tmp_path, {"x": values}), status=1).stderr


def test_printed_strings_stay_text(kiln, tmp_path, echo):
    values = ['é"\\', "\x1b[2J\n\x9b\u202e", {"b64": "/w=="}]
    printed = kiln("run", echo, *give(tmp_path, {"x": values})).stdout
    assert r'"é\"\\" "\x1b[2J\x0a\u{9b}\u{202e}" "\xff"' in printed


@pytest.mark.parametrize("dtype", ["S", "U", ">U"])
def test_numpy_files(kiln_run, echo, dtype):
    texts = np.array([["a\0b", ""], ["longer", "c"]], dtype).T
    result = kiln_run(echo, {"x": texts})["y:0"]
    assert result.tolist() == [[b"a\0b", b"longer"], [b"", b"c"]]


def test_a_final_nul_is_not_lost_in_a_numpy_file(kiln, tmp_path, echo):
    refusal = kiln("run", echo, *give(tmp_path, ["a\0"]), "--save", "out.npz", status=1)
    assert "ends with a NUL" in refusal.stderr


def test_a_file_feeds_a_string(kiln_run, tmp_path):
    def build(tf):
        tf.identity(tf.image.decode_png(tf.placeholder(tf.string, (None,), "file")[0], 3), "y")

    path = write_graph(tmp_path / "m.pb", build)
    pixels = kiln_run(path, "--input", DEMO / "digit.png", "--backend", "native")["y:0"]
    np.testing.assert_array_equal(pixels, Image.open(DEMO / "digit.png").convert("RGB"))


def test_unsupported_ops_behind_a_string_input_are_reported(kiln, tmp_path):
    def build(tf):
        tf.identity(tf.read_file(tf.placeholder(tf.string, (), "file")), "y")

    path = write_graph(tmp_path / "m.pb", build)
    assert "ReadFile" in kiln("run", path, *give(tmp_path, "name"), status=1).stderr
