import json
import pickle
import re
from pathlib import Path

import pytest

import tensorkiln
from checks import assert_close, random
from sample_models import DIGITS, write_tflite

STORED = Path(__file__).parent / "tuning-version-1.json"
TARGET = ["--target", "x86-64-v2"]


@pytest.fixture(scope="module")
def conv_model(tmp_path_factory):
    import tensorflow as tf

    weights = random(3, 3, 6, 20)
    path = tmp_path_factory.mktemp("tune") / "conv.tflite"
    return write_tflite(path, lambda x: tf.nn.conv2d(x, weights, 1, "SAME"), (1, 10, 10, 6))


def test_every_command_takes_what_tune_writes(kiln, tmp_path):
    report = kiln("tune", DIGITS, "--seconds", 4, "--threads", 1).stdout
    assert re.match(r"Timed \d+ candidates for [1-9]\d* layers", report)
    assert json.loads((tmp_path / "tuning.json").read_text())["version"] == 1
    for command in (["verify"], ["bench", "--runs", 1], ["compile", "-o", "libdigits.so"]):
        kiln(*command, DIGITS, "--tuning", "tuning.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_of_version_1_sets_its_layers_tile(kiln, conv_model, tmp_path, encoding, newline):
    (tmp_path / "t.json").write_text(STORED.read_text(), encoding, newline=newline)
    words = ["compile", conv_model, "-o", "libm.so", "--dump-ir", ".", *TARGET]
    for tuning, is_set in (([], False), (["--tuning", "t.json"], True)):
        kiln(*words, *tuning)
        assert ("tile=5x2 block=3 @" in (tmp_path / "3-plan.txt").read_text()) == is_set


def test_it_applies_to_its_own_level(kiln, conv_model, tmp_path):
    words = ["compile", conv_model, "-o", "libm.so", "--dump-ir", ".", "--tuning", STORED]
    kiln(*words, "--target", "x86-64-v2,x86-64-v3")
    plans = (tmp_path / "3-plan.txt").read_text().split("plan arena=")[1:]
    assert ["tile=5x2 block=3 @" in plan for plan in plans] == [False, True]
    assert "tune again" in kiln(*words, "--target", "x86-64-v3", status=1).stderr


def test_a_python_model_keeps_its_tuning(conv_model, tmp_path):
    file = tmp_path / "t.json"
    file.write_bytes(STORED.read_bytes())
    model = tensorkiln.load(conv_model, target="x86-64-v2", tuning=file, dump_ir=tmp_path)
    file.unlink()
    array = random(1, 10, 10, 6)
    assert_close(pickle.loads(pickle.dumps(model))(array), tensorkiln.load(conv_model)(array))
    assert "tile=5x2 block=3 @" in (tmp_path / "3-plan.txt").read_text()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"version": 1', '"version": 2', "has version 2"),
        ('"version": 1', '"version": "1"', "needs 'version'"),
        ('"rows": 5', '"rows": 0', "'rows' takes 1 to 32"),
        ('"rows": 5', '"rows": [5]', "'rows' takes 1 to 32"),
        ('"rows"', '"colour"', "unknown plan choice"),
        ('"layers"', '"layer"', "needs 'layers'"),
        ('"version": 1\n}', "", "not a whole tuning file"),
        ("tensorkiln-tuning", "other", "not a whole tuning file"),
    ],
)
def test_a_bad_file_is_refused(kiln, tmp_path, old, new, reason):
    (tmp_path / "t.json").write_text(STORED.read_text().replace(old, new))
    message = kiln("bench", DIGITS, "--tuning", "t.json", *TARGET, status=1).stderr
    assert "'t.json'" in message
    assert reason in message


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["-o", "missing/t.json"], "cannot write 'missing/t.json'"),
        (["-o", "digits.tflite"], "would overwrite"),
        (["--target", "x86-64-v2,x86-64-v3"], "for one target"),
    ],
)
def test_refusals_come_before_the_search(kiln, tmp_path, words, reason):
    (tmp_path / "digits.tflite").write_bytes(DIGITS.read_bytes())
    assert reason in kiln("tune", "digits.tflite", "--seconds", 1000, *words, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["digits.tflite"]
