"""Old files outlast full disks and kills, and an output never replaces an input."""

import shutil
import signal
import stat
import subprocess
import sys

import numpy as np
import pytest

import tensorkiln
from sample_models import DIGITS
from text_graphs import NEGATE, splat


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        ["run", "ones", "--backend", "reference", "--save", "old.npz"],
        ["compile", DIGITS, "-o", "old.c"],
        ["convert", DIGITS, "-o", "old.tflite"],
        ["run", "ones", "--backend", "reference", "--dump-ir", "."],
    ],
    ids=lambda words: words[-2],
)
def test_a_full_disk_leaves_the_old_files(kiln, tmp_path, words):
    (tmp_path / "ones").write_text(splat("y", 1, 1000))
    for name in ("old.npz", "old.c", "old.h", "old.tflite"):
        (tmp_path / name).write_text("old")
    (tmp_path / "1-imported.txt").write_text("# Tensorkiln IR\nold")
    before = contents(tmp_path)
    assert "cannot write" in kiln(*words, status=1, file_size=20).stderr
    assert contents(tmp_path) == before


def test_a_kill_while_writing_leaves_the_old_file(tmp_path):
    (tmp_path / "old.tflite").write_text("old")
    program = f"""
import resource, signal, sys
sys.path = {sys.path}
import tensorkiln
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
tensorkiln.convert({str(DIGITS)!r}, "old.tflite")
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path)
    assert done.returncode == -signal.SIGXFSZ
    assert (tmp_path / "old.tflite").read_text() == "old"
    assert [path.stat().st_size for path in tmp_path.glob("*.tmp")] == [1000]


def test_a_library_is_not_replaced_without_its_header(kiln, tmp_path):
    (tmp_path / "libold.so").write_text("old")
    (tmp_path / "old.h").mkdir()
    before = contents(tmp_path)
    assert "cannot write 'old.h'" in kiln("compile", DIGITS, "-o", "libold.so", status=1).stderr
    assert contents(tmp_path) == before


def test_an_output_keeps_its_link_and_its_permissions(kiln, tmp_path):
    real = tmp_path / ("long" * 60 + ".tflite")
    real.touch(0o600)
    (tmp_path / "link").symlink_to(real)
    kiln("convert", DIGITS, "-o", "link")
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
    assert tensorkiln.load(real).inputs[0].name == "image"


@pytest.mark.parametrize(
    "command", [["run", "--save"], ["convert", "-o"], ["inspect", "--svg"]], ids=lambda c: c[0]
)
@pytest.mark.parametrize(
    ("model", "victim"),
    [
        ("graph", "graph"),
        ("graph", "x.npy"),
        ("models", "models/1/saved_model.pb"),
        ("models/1", "models/1/variables/variables.index"),
        ("models/1/saved_model.pb", "models/1/variables/variables.data-00000-of-00001"),
        ("model.ckpt.meta", "model.ckpt.index"),
    ],
)
def test_no_command_overwrites_a_file_that_it_reads(
    kiln, counter_model, tmp_path, command, model, victim
):
    shutil.copytree(counter_model, tmp_path / "models" / "1")
    (tmp_path / "graph").write_text(NEGATE)
    (tmp_path / "model.ckpt.meta").write_text(f"graph_def {{ {NEGATE} }}")
    (tmp_path / "model.ckpt.index").write_text("weights")
    np.save(tmp_path / "x.npy", np.float32([1]))
    before = contents(tmp_path)
    done = kiln(command[0], model, "--bind", "x=x.npy", command[1], victim, status=1)
    assert "would overwrite" in done.stderr
    assert contents(tmp_path) == before


def test_a_dump_replaces_only_a_dump(kiln, tmp_path):
    (tmp_path / "3-plan.txt").write_text(splat("y", 1, 10))
    for _ in range(2):
        kiln("run", "3-plan.txt", "--dump-ir", "ir")
    assert "would overwrite" in kiln("run", "3-plan.txt", "--dump-ir", ".", status=1).stderr
    assert (tmp_path / "3-plan.txt").read_text() == splat("y", 1, 10)
