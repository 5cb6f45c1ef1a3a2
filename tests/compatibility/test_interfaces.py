"""What a release offers stays. The lists and the programs beside this file may only grow."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from interfaces import INTERFACES, function_facts
from sample_models import DIGITS

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", INTERFACES)
def test_nothing_has_gone_or_changed(name):
    promised = set((HERE / f"{name}.txt").read_text().splitlines())
    assert promised
    assert sorted(promised - INTERFACES[name]()) == []


@pytest.mark.parametrize(
    ("later", "is_compatible"),
    [
        (lambda a, b=1, c=2, *, d=3: None, True),
        (lambda a, c=2, b=1: None, False),
        (lambda a, b=2: None, False),
        (lambda a, b=1, *, c: None, False),
        (lambda a, *, b=1: None, False),
        (lambda a: None, False),
    ],
)
def test_only_additions_to_a_function_pass(later, is_compatible):
    promised = set(function_facts("f", lambda a, b=1: None))
    assert (promised <= set(function_facts("f", later))) == is_compatible


def test_the_generated_header(kiln, counter_model, tmp_path):
    kiln("compile", DIGITS, "-o", "libdigits.a")
    signatures = ["--signature", "serving_default", "--signature", "peek"]
    kiln("compile", counter_model, "-o", "libcounter.a", *signatures)
    strict = ["-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I."]
    libraries = ["libdigits.a", "libcounter.a", "-pthread", "-lm"]
    subprocess.run(["cc", *strict, HERE / "header.c", *libraries], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


def test_the_cpp_api(tmp_path, monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path / "cache"))
    np.save(tmp_path / "x.npy", np.ones(2))
    root = HERE.parent.parent
    library = root / "build" / "libtensorkiln.so"
    words = ["-std=c++20", f"-I{root}/include", library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["c++", HERE / "api.cpp", *words], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out", DIGITS, "x.npy"], cwd=tmp_path, check=True)
