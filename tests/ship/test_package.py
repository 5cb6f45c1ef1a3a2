"""The Debian package, unpacked into a folder, as a CMake project sees it."""

import json
import platform
import re
import shutil
import subprocess

import pytest

from sample_models import DEMO, DIGITS

ROOT = DEMO.parent

# The example of docs/cpp.md.
PROJECT, COMPILED, LOADED = re.findall(
    r"```\w+\n(.*?)```", (ROOT / "docs" / "cpp.md").read_text(), re.DOTALL
)

# Prints the model's first output for an input of ones.
FIRST_OUTPUT = """
#include <stdio.h>
#include "model.h"
int main(void) {
  float x[4] = {1, 1, 1, 1}, y[MODEL_OUTPUT_0_ELEMENTS];
  const model_tensor input = model_input(0, x);
  model_tensor output = model_output(0, y);
  model_session* session;
  if (model_create(NULL, &session) || model_run(session, &input, &output)) return 1;
  printf("%g", y[0]);
}
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    subprocess.run(["cpack", "--config", ROOT / "build/CPackConfig.cmake"], cwd=folder, check=True)
    shutil.rmtree(folder / "_CPack_Packages")
    return next(folder.glob("*.deb"))


@pytest.fixture(scope="module")
def prefix(package):
    subprocess.run(["dpkg-deb", "--extract", package, package.parent / "a prefix"], check=True)
    return package.parent / "a prefix" / "usr"


@pytest.fixture
def build(prefix, shell, tmp_path):
    """Writes a project and its sources into the test's folder, and builds it."""

    def run(project, sources, *words):
        for name, text in {"CMakeLists.txt": project, **sources}.items():
            (tmp_path / name).write_text(text)
        shell("cmake", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}", *words)
        shell("cmake", "--build", "build")

    return run


def project(language, *lines):
    start = ["cmake_minimum_required(VERSION 3.16)", f"project(Test LANGUAGES {language})"]
    return "\n".join([*start, "find_package(Tensorkiln REQUIRED)", *lines])


def program_project(arguments):
    return project(
        "C",
        f"kiln_add_model(model {arguments})",
        "add_executable(main main.c)",
        "target_link_libraries(main PRIVATE model)",
    )


def test_the_package_depends_on_each_library_that_it_loads(package, prefix, shell):
    depends = shell("dpkg-deb", "--field", package, "Depends")
    architecture = shell("dpkg", "--print-architecture").strip()
    names = [f"{entry.split()[0]}:{architecture}" for entry in depends.split(",")]
    headers = shell("readelf", "-d", prefix / "bin/kiln", prefix / "lib/libtensorkiln.so")
    needed = set(re.findall(r"NEEDED.*\[(.*)\]", headers))
    assert "libc.so.6" in needed
    assert not re.search("LLVM|z3", " ".join(needed))
    installed = shell("dpkg", "--listfiles", *names)
    assert needed <= {path.rpartition("/")[2] for path in installed.splitlines()}


@pytest.mark.parametrize("name", ["bash", "fish", "zsh"])
def test_the_package_has_completion(prefix, shell, name):
    [script] = prefix.glob(f"share/{name}*/*completions*/*kiln*")
    assert script.read_text() == shell(prefix / "bin/kiln", "completion", name)


def test_the_documented_project(build, prefix, shell, tmp_path):
    shutil.copy(DIGITS, tmp_path)
    sources = {"compiled.cpp": COMPILED, "loaded.cpp": LOADED}
    # As on Debian, where CMake finds the package in /lib if the PATH starts with /bin.
    for name in ("bin", "lib"):
        (tmp_path / name).symlink_to(prefix / name)
    words = [f"-DCMAKE_PREFIX_PATH={tmp_path}", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"]
    build(PROJECT, sources, "-GNinja", "-DCMAKE_CXX_COMPILER=g++", *words)
    assert shell("build/compiled") == shell("build/loaded") == "1\n"
    assert "tensorkiln" not in shell("ldd", "build/compiled")

    refused = subprocess.run([tmp_path / "build/loaded", "absent"], capture_output=True, text=True)
    assert refused.returncode == 1
    assert "absent" in refused.stderr


def declared_functions(node):
    """Yields the symbol of each function in Clang's tree, and whether a library must define it."""
    children = node.get("inner", [])
    if node.get("mangledName", "").startswith("_ZN") and node["kind"] != "VarDecl":
        has_body = any(child.get("kind") == "CompoundStmt" for child in children)
        is_generated = {"isImplicit", "explicitlyDefaulted", "explicitlyDeleted"} & node.keys()
        yield node["mangledName"], not (has_body or is_generated)
    for child in children:
        yield from declared_functions(child)


def test_the_library_exports_its_headers_and_nothing_else(prefix, shell):
    headers = [f"--include={header}" for header in (prefix / "include/kiln").iterdir()]
    dump = ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=kiln", "-fsyntax-only"]
    trees = shell(
        "clang++-19", "-std=c++20", f"-I{prefix}/include", *headers, *dump, "-xc++", "-", input=""
    )
    declared = dict(
        declared_functions({"inner": json.loads("[" + trees.replace("\n}\n{", "},{") + "]")})
    )
    symbols = shell("nm", "-D", "--defined-only", "--just-symbols", prefix / "lib/libtensorkiln.so")
    exported = {re.sub("([CD])[02]E", r"\g<1>1E", symbol) for symbol in symbols.split()}
    assert {symbol for symbol, is_needed in declared.items() if is_needed} - exported == set()
    assert exported - declared.keys() == {"_ZTIN4kiln5ErrorE", "_ZTIN4kiln13InternalErrorE"}


@pytest.fixture(scope="module")
def scaling_models(tmp_path_factory):
    """Two SavedModels that differ only in their variable, by which they multiply."""
    import tensorflow as tf

    module = tf.Module()
    module.factor = tf.Variable(0.0)
    scale = tf.function(lambda x: x * module.factor, [tf.TensorSpec((4,))], autograph=False)
    folders = {factor: tmp_path_factory.mktemp("scale") for factor in (2, 3)}
    for factor, folder in folders.items():
        module.factor.assign(factor)
        tf.saved_model.save(module, folder, scale)
    return folders


@pytest.mark.parametrize(
    ("generator", "kind", "path"),
    [
        ("Unix Makefiles", "STATIC", "a model"),
        ("Ninja", "SHARED", "a model/saved_model.pb"),
        ("Ninja", "SOURCE", "a model"),
    ],
)
def test_a_model_is_compiled_again_only_when_it_changes(
    build, shell, tmp_path, scaling_models, generator, kind, path
):
    model = shutil.copytree(scaling_models[2], tmp_path / "a model")
    build(program_project(f'MODEL "{path}" TYPE {kind}'), {"main.c": FIRST_OUTPUT}, "-G", generator)
    assert shell("build/main") == "2"
    assert "Compiling the model" not in shell("cmake", "--build", "build")

    for file in (scaling_models[3] / "variables").iterdir():
        shutil.copy(file, model / "variables")
    shell("cmake", "--build", "build")
    assert shell("build/main") == "3"


def test_a_keras_model_is_compiled_again_when_its_weights_change(build, shell, tmp_path):
    import keras

    model = keras.Sequential([keras.Input((4,), 1), keras.layers.Dense(1, None, False, "ones")])
    (tmp_path / "net.json").write_text(model.to_json())
    model.save_weights(tmp_path / "net.weights.h5")
    build(program_project("MODEL net.json"), {"main.c": FIRST_OUTPUT}, "-GNinja")
    assert shell("build/main") == "4"
    model.set_weights([model.get_weights()[0] * 2])
    model.save_weights(tmp_path / "net.weights.h5")
    shell("cmake", "--build", "build")
    assert shell("build/main") == "8"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="Arm is not foreign here")
def test_cross_compiling_for_arm(build, shell, dense_model):
    build(
        program_project(f"MODEL {dense_model} TYPE STATIC OPTIONS --shape x=1,4 --output product"),
        {"main.c": FIRST_OUTPUT},
        "-GNinja",
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_SYSTEM_PROCESSOR=aarch64",
        "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc",
    )
    assert shell("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "build/main") == "-2"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="MinGW is installed only there")
@pytest.mark.parametrize("kind", ["STATIC", "SHARED"])
def test_cross_compiling_for_windows(build, shell, kind):
    build(
        program_project(f'MODEL "{DIGITS}" TYPE {kind}'),
        {"main.c": FIRST_OUTPUT},
        "-GNinja",
        "-DCMAKE_SYSTEM_NAME=Windows",
        "-DCMAKE_SYSTEM_PROCESSOR=AMD64",
        "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc",
    )
    imports = shell("llvm-readobj-19", "--coff-imports", "build/main.exe")
    assert ("model.dll" if kind == "SHARED" else "WaitOnAddress") in imports


def test_a_microcontroller_gets_c_source(build, shell):
    build(
        project("C", f'kiln_add_model(digits MODEL "{DIGITS}")'),
        {},
        "-GNinja",
        "-DCMAKE_SYSTEM_NAME=Generic",
        "-DCMAKE_SYSTEM_PROCESSOR=arm",
        "-DCMAKE_C_COMPILER=arm-none-eabi-gcc",
        "-DCMAKE_C_FLAGS=-mcpu=cortex-m4",
        "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
    )
    assert "T digits_run" in shell("arm-none-eabi-nm", "build/libdigits.a")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.tflite", "Expected kiln_add_model"),
        ("MODEL model.tflite TYPE MODULE", "not MODULE"),
        ("MODEL absent.tflite", "absent.tflite"),
        ("MODEL .", "not a SavedModel"),
    ],
)
def test_a_mistake_is_named(build, arguments, message):
    with pytest.raises(AssertionError, match=message):
        build(project("NONE", f"kiln_add_model(model {arguments})"), {}, "-GNinja")
