"""Libraries for Windows, which run under Wine."""

import json
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tensorkiln
from checks import assert_close, strings
from sample_models import DIGITS

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="Wine emulates no processor")

HERE = Path(__file__).parent
MINGW = ["x86_64-w64-mingw32-gcc", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I."]
LEVEL = "windows:x86-64-v2"
IN_WINE = ["--runner", "wine", "--threads", 3, "--choice", "parallel=1"]


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """A Windows of the tests' own, whose server stays up between programs."""
    folder = tmp_path_factory.mktemp("wine")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(folder))
        patch.setenv("WINEDEBUG", "-all")
        patch.setenv("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=")
        quietly = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "timeout": 300}
        subprocess.run(["wineserver", "-p600"], check=True, **quietly)
        subprocess.run(["wine", "wineboot"], check=True, **quietly)
        yield "wine"
        subprocess.run(["wineserver", "-k"], **quietly)
    shutil.rmtree(folder)


def test_a_network_matches_tflite(wine, kiln_run, network):
    results = kiln_run(network.path, network.feeds, "--exact", "--target", "windows", *IN_WINE)
    assert_close(*results.values(), network.expected)


def test_the_functions_of_the_c_library(wine, kiln_run, libm_model):
    results = kiln_run(libm_model.path, libm_model.feeds, "--target", "windows:x86-64", *IN_WINE)
    assert_close(*results.values(), libm_model.expected)


def test_each_session_draws_its_own_seed(wine, kiln_run, tmp_path):
    import tensorflow as tf

    from differential import trace

    x = np.zeros(8, np.float32)
    # tf.random.uniform would take the global seed that an earlier test has set.
    noisy = trace(lambda x: x + tf.raw_ops.RandomUniform(shape=[8], dtype=tf.float32), x)
    path = noisy.save(tmp_path / "m.pb")
    first, second = (kiln_run(path, {"x0": x}, "--target", LEVEL, *IN_WINE) for _ in range(2))
    assert not np.array_equal(*first.values(), *second.values())


def test_a_table_moves_between_programs(wine, tmp_path):
    import tensorflow as tf

    from stored_models import save_function

    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)

    def count(x):
        table.insert(x, table.lookup(x) + 1)
        return {"y": table.lookup(x)}

    path = save_function(count, tmp_path, table, x=tf.TensorSpec((None,), tf.string))
    model = tensorkiln.load(path, target=LEVEL, runner=[wine])
    assert model(["a"]).tolist() == [1]
    assert model([*map(str, range(500)), "a"]).tolist() == [1] * 500 + [2]
    assert model(["a"]).tolist() == [3]


@pytest.mark.parametrize("file", ["model.dll", "model.lib"])
def test_a_program_of_mingw(wine, kiln, shell, tmp_path, network, file):
    kiln("compile", network.path, "-o", file, "--exact", "--choice", "parallel=1")
    shell(*MINGW, HERE / "rerun.c", "-L.", "-lmodel", "-lsynchronization")
    network.write_input(tmp_path)
    shell(wine, "a.exe")
    network.check_output(tmp_path)


@pytest.mark.parametrize("file", ["model.dll", "model.lib"])
def test_numbers_as_text_beside_the_old_c_library(wine, kiln, shell, number_model, file):
    path, words, answers = number_model
    kiln("compile", path, "-o", file, "--target", LEVEL)
    shell(*MINGW, HERE / "echo.c", "model.lib", "-lsynchronization")
    assert "msvcrt.dll" in shell("llvm-readobj-19", "--coff-imports", "a.exe")
    assert shell(wine, "a.exe", *words).split() == answers


def test_two_static_libraries_link_into_one_program(wine, shell, two_models):
    shell(*MINGW, *two_models("lib{}.a", LEVEL), "-lsynchronization")
    shell(wine, "a.exe")


def test_two_static_libraries_link_in_microsofts_way(wine, shell, two_models):
    source, *libraries = two_models("{}.lib", LEVEL)
    shell("clang-cl-19", "/W4", "/WX", "/GS-", "/c", source)
    system = [f"/usr/x86_64-w64-mingw32/lib/lib{name}.a" for name in ("kernel32", "ucrtbase")]
    system.append("/usr/x86_64-w64-mingw32/lib/libsynchronization.a")
    shell("lld-link-19", "/WX", "/nodefaultlib", "/entry:main", "main.obj", *libraries, *system)
    shell(wine, "main.exe")


@pytest.mark.parametrize("file", ["model.dll", "model.lib"])
def test_the_stack_can_be_walked(wine, kiln, shell, networks, file):
    kiln("compile", networks["float32"].path, "-o", file, "--target", LEVEL, "--choice=parallel=1")
    shell(*MINGW, HERE / "walk_stack.c", "model.lib", "-lsynchronization")
    shell(wine, "a.exe")
    assert "SAVE_XMM128 reg=XMM15" in shell("llvm-readobj-19", "--unwind", file)


def test_a_large_frame_is_probed_page_by_page(wine, kiln, shell):
    kiln("compile", DIGITS, "-o", "model.lib", "--target", LEVEL)
    shell(*MINGW, HERE / "probe_stack.c", "model.lib", "-lsynchronization")
    shell(wine, "a.exe")


@pytest.mark.parametrize("file", ["model.dll", "model.lib"])
def test_the_cmake_package(wine, kiln, shell, tmp_path, networks, file):
    kiln("compile", networks["qint8"].path, "-o", file, "--target", LEVEL)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(Test LANGUAGES C)
        find_package(model REQUIRED)
        add_executable(main "{HERE}/rerun.c")
        target_link_libraries(main PRIVATE model::model)""")
    system = ["-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_C_COMPILER={MINGW[0]}"]
    shell("cmake", "-GNinja", "-Bbuild", f"-Dmodel_DIR={tmp_path}", *system)
    shell("cmake", "--build", "build")
    networks["qint8"].write_input(tmp_path)
    shell(wine, "build/main.exe")


def test_what_a_dll_needs_and_shows(kiln, shell, tmp_path, monkeypatch):
    monkeypatch.setenv("LINK", "/export:absent")
    report = json.loads(kiln("compile", DIGITS, "-o", "my digits.DLL", "--json").stdout)
    assert report["import_library"] == "my digits.lib"
    assert b"my digits.DLL\0" in (tmp_path / "my digits.lib").read_bytes()

    def names(option):
        return set(re.findall(r"Name: (.+)", shell("llvm-readobj-19", option, "my digits.DLL")))

    assert names("--coff-imports") == {
        "api-ms-win-core-synch-l1-2-0.dll",
        "kernel32.dll",
        "ucrtbase.dll",
    }
    declared = re.findall(r" (my_digits_\w+)\([^*]", (tmp_path / "my digits.h").read_text())
    assert names("--coff-exports") == {*declared, "my_digits_describe"}
    headers = shell("llvm-readobj-19", "--file-headers", "my digits.DLL")
    assert all(flag in headers for flag in ("DYNAMIC_BASE", "HIGH_ENTROPY_VA", "NX_COMPAT"))


@pytest.mark.parametrize("file", ["m.dll", "m.lib"])
def test_one_process_compiles_the_same_bytes_twice(tmp_path, file):
    def compiled():
        tensorkiln.compile(DIGITS, tmp_path / file, target="x86-64-v3")
        return (tmp_path / file).read_bytes(), (tmp_path / "m.lib").read_bytes()

    assert compiled() == compiled()


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ("compile -o libm.so --target windows", "as in -o libm.a or -o m.dll or -o m.lib"),
        ("compile -o m.dll --target macos", "'m.dll' cannot hold code for the target 'macos'"),
        ("compile -o m.lib --target wasm32", "as in -o model.wasm"),
        ("compile -o m.wasm --target windows", "cannot hold code for the target 'windows'"),
        ("compile -o m.dll --target aarch64", "no libraries for windows on the processor"),
        ("compile -o modèle.dll", "must be plain ASCII"),
        ("compile -o a:b.dll", "must be plain ASCII"),
        ("verify --target windows", "with --runner wine"),
    ],
)
def test_refusals(kiln, tmp_path, words, reason):
    assert reason in kiln(*words.split(), DIGITS, status=1).stderr
    assert not list(tmp_path.iterdir())


def test_decoding_images_is_refused(kiln, tmp_path):
    import tensorflow as tf

    from differential import trace

    path = trace(tf.io.decode_png, strings("")).save(tmp_path / "m.pb")
    assert "decodes images" in kiln("compile", path, "-o", "m.lib", status=1).stderr
