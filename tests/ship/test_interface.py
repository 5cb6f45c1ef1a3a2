import re
from pathlib import Path

import pytest

from checks import assert_close
from sample_models import DIGITS

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
LINKING = ["-I.", "-lm", "-lpthread", "-Wl,-rpath,$ORIGIN"]
WILD_NAME = 'a"b\\ */ /* %s ??/ \n// kiln_x @$ int é'


@pytest.fixture
def exercise(kiln, shell, tmp_path):
    """Builds exercise.c with a network, runs some of its trials, and gives what they printed."""

    def run(network, file, trials, *options):
        kiln("compile", network.path, "-o", file, "--exact", *options)
        source = Path(__file__).with_name("exercise.c")
        shell("gcc", "-std=gnu11", *STRICT, source, f"./{file}", *LINKING)
        network.write_input(tmp_path)
        printed = "".join(shell("./a.out", trial) for trial in trials)
        network.check_output(tmp_path)
        return printed

    return run


@pytest.mark.parametrize("file", ["libmodel.so", "libmodel.a"])
def test_eight_sessions_run_at_once_without_allocating(exercise, network, file):
    exercise(network, file, ["threads"])


def test_a_shared_library_may_be_stripped(exercise, network, shell, tmp_path):
    exercise(network, "libmodel.so", ["threads"])
    assert "Warning" not in shell("sh", "-c", "readelf --all --wide libmodel.so 2>&1")
    shell("strip", "libmodel.so")
    shell("./a.out", "threads")
    network.check_output(tmp_path)


@pytest.mark.parametrize(
    "words",
    [
        ["libmodel.so"],
        ["libmodel.so", "--choice", "bands=2"],
        ["libmodel.a", "--optimize", "size"],
        ["model.c"],
    ],
    ids=" ".join,
)
def test_only_the_callers_memory_is_touched(exercise, network, words):
    exercise(network, words[0], ["guards", "allocator"], *words[1:])


def test_the_callers_parallel_for(exercise, network):
    exercise(network, "libmodel.so", ["parallel_for", "allocator"], "--choice", "parallel=1")


@pytest.mark.parametrize("file", ["libmodel.so", "model.c"])
def test_mistakes_have_messages(exercise, networks, file):
    assert exercise(networks["qint8"], file, ["mistakes"]).splitlines() == [
        "input 't0' has no data",
        "input 't0' has rank 0, but 4 is expected",
        f"input 't0' has extent {-(2**63)} along axis 1, but 23 is expected",
    ]


@pytest.mark.parametrize("compiler", ["gcc -std=c99", "clang++-19 -x c++ -trigraphs"])
def test_names_stay_text(kiln, shell, tmp_path, compiler):
    from flat_model import Model

    model = Model(tmp_path / "wild.tflite")
    x = model.input(3)
    x.record.name = WILD_NAME
    model.op("ABS", x).record.name = WILD_NAME + "*/"
    kiln("compile", model.save(), "-o", "9 lives.c")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "9 lives.h"\n'
        "int main(void) {\n"
        '  printf("%s|%s", MODEL_9_LIVES_INPUT_0_NAME, model_9_lives_output_info(0).name);\n'
        "  return 0;\n}\n"
    )
    shell(*compiler.split(), *STRICT, "main.c", "9 lives.c", "-lm")
    assert shell("./a.out") == f"{WILD_NAME}|{WILD_NAME}*/"


@pytest.mark.parametrize("compiler", ["gcc -std=c99", "clang++-19 -x c++"])
def test_layers_named_like_c_or_like_each_other(kiln_run, monkeypatch, tmp_path, compiler):
    from flat_model import Model

    model = Model(tmp_path / "names.tflite")
    x = model.input(1, 3)
    for size, name in enumerate(["int", "a-b", "a_b", "a/b", "kiln_entry", "main", "é", "è"], 4):
        x = model.op("FULLY_CONNECTED", x, model.weights(size, size - 1), None)
        x.record.name = name
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setenv("CFLAGS", " ".join(STRICT))
    results = kiln_run(model.save(), model.feeds(), "--backend=c")
    assert_close(*results.values(), *model.run_tflite()[0].values())


@pytest.mark.parametrize("name", ["kiln", "kiln_team", "kiln_signature"])
def test_a_library_named_like_the_runtime(kiln, shell, name):
    kiln("compile", DIGITS, "-o", f"lib{name}.so")
    assert f" model_{name}_run\n" in shell("nm", "-D", f"lib{name}.so")


@pytest.mark.parametrize("pattern", ["lib{}.so", "lib{}.a", "{}.c"])
def test_two_models_link_into_one_program(kiln, shell, tmp_path, networks, pattern):
    # With a careless prefix, the first model's "team_run" would be the second's "run".
    models = {"net": networks["qint8"].path, "net_team": networks["float32"].path}
    text = "#include <stdio.h>\n" + "".join(f'#include "{name}.h"\n' for name in models)
    text += "int main(void) {\n"
    for name, path in models.items():
        kiln("compile", path, "-o", pattern.format(name))
        text += f"""{{
          static float x[{name.upper()}_INPUT_0_ELEMENTS], y[{name.upper()}_OUTPUT_0_ELEMENTS];
          {name}_tensor input = {name}_input(0, x), output = {name}_output(0, y);
          {name}_session* session;
          printf("%d ", {name}_create(NULL, &session));
          printf("%d %d ", {name}_run(session, &input, &output), {name}_input_info(0).dtype);
        }}"""
    (tmp_path / "main.c").write_text(text + "}\n")
    shell("gcc", "main.c", *(f"./{pattern.format(name)}" for name in models), *LINKING)
    assert shell("./a.out") == "0 0 1 0 0 11 "


@pytest.mark.parametrize("file", ["libdigits.so", "libdigits.a", "digits.c"])
def test_every_symbol_has_the_prefix(kiln, shell, file):
    kiln("compile", DIGITS, "-o", file)
    if file.endswith(".c"):
        shell("gcc", "-c", file)
    listing = shell("nm", "-Pg", "--defined-only", re.sub(r"\.c$", ".o", file))
    names = re.findall(r"^(\S+) \w ", listing, re.MULTILINE)
    assert "digits_run" in names
    assert [name for name in names if not name.startswith("digits")] == []
