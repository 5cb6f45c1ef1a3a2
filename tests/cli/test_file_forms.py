"""Names, letter case and locales do not change a result."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

from sample_models import DEMO, DIGITS
from text_graphs import INPUT, NEGATE, node, splat

LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def test_paths_with_spaces_other_letters_and_any_case(kiln, tmp_path):
    folder = tmp_path / "my größe 模型"
    folder.mkdir()
    for name in ("digits.tflite", "digit.png", "labels.txt"):
        shutil.copy(DEMO / name, folder / f"É {name.upper()}")
    model = folder / "É DIGITS.TFLITE"
    words = ["--input", folder / "É DIGIT.PNG", "--std", 255, "--labels", folder / "É LABELS.TXT"]
    assert kiln("run", model, *words, "--save", folder / "É.NPZ").stdout.startswith("seven")
    assert np.load(folder / "É.NPZ")["scores"].argmax() == 7
    kiln("compile", model, "-o", folder / "LIBDIGITS.SO")
    assert (folder / "LIBDIGITS.SO").read_bytes().startswith(b"\x7fELF")
    assert "DIGITS_INPUT_COUNT 1" in (folder / "DIGITS.h").read_text()


@pytest.mark.parametrize("name", ["X.NPY", "x.bin", "é x"])
def test_a_bound_array_may_have_any_name(kiln, tmp_path, name):
    (tmp_path / "model").write_text(NEGATE)
    with open(tmp_path / name, "wb") as file:
        np.save(file, np.float32([1.5]))
    assert kiln("run", "model", "--bind", f"x={name}").stdout.split()[-1] == "-1.5"


def test_a_saved_models_file_in_capitals(kiln_run, counter_model, tmp_path):
    folder = shutil.copytree(counter_model, tmp_path / "saved")
    (folder / "saved_model.pb").rename(folder / "SAVED_MODEL.PB")
    assert kiln_run(folder, {"x": np.float32([1, 2])})["total"] == 3


@pytest.mark.parametrize(
    "part",
    ["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"],
)
def test_a_git_lfs_pointer_within_a_saved_model(kiln, counter_model, tmp_path, part):
    folder = shutil.copytree(counter_model, tmp_path / "saved")
    (folder / part).write_text(LFS_POINTER)
    assert f"{part}' is a Git LFS pointer" in kiln("bench", folder, status=1).stderr


@pytest.mark.parametrize("option", ["--input", "--inputs", "--labels"])
@pytest.mark.parametrize(
    ("content", "kind"), [(LFS_POINTER, "a Git LFS pointer"), ("<HTML>404", "an HTML page")]
)
def test_a_failed_download_of_another_file(kiln, tmp_path, option, content, kind):
    (tmp_path / "file").write_text(content)
    assert f"'file' is {kind}" in kiln("run", DIGITS, option, "file", status=1).stderr


def test_a_locale_with_decimal_commas_and_a_dotless_i(kiln, tmp_path, monkeypatch):
    subprocess.run(["localedef", "-i", "tr_TR", "-f", "ISO-8859-9", tmp_path / "tr"], check=True)
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    monkeypatch.setenv("LC_ALL", "tr")
    (tmp_path / "model").write_text(INPUT + splat("c", 1.5) + node("y", "Mul", "x", "c"))
    assert kiln("run", "model", "--bind", "x=0.5").stdout.split()[-1] == "0.75"
    # Unlike the command, a program that loads the library may adopt the locale.
    program = f"""
import locale, sys
sys.path = {sys.path}
import tensorkiln
locale.setlocale(locale.LC_ALL, "")
assert locale.str(0.5) == "0,5"
for backend in ("native", "c"):
    assert tensorkiln.load("model", backend=backend)(0.5) == 0.75
tensorkiln.compile("model", "LIBMINI.a", shapes={{"x": ()}})
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert "MINI_INPUT_COUNT" in (tmp_path / "MINI.h").read_text()
