"""Spelling hints, JSON, progress, completion and the examples of the documentation."""

import json
import os
import pty
import re
import shlex
import subprocess

import numpy as np
import pytest

from sample_models import DEMO, DIGITS, dense, write_identity

ROOT = DEMO.parent
KILN = ROOT / "build" / "bin" / "kiln"


@pytest.mark.parametrize(
    "words",
    [
        "run --output prodcut",
        "run --input prodcut=x.npy",
        "run --inputs typo.npz",
        "inspect --shape Product=1,3",
        "compile -o libm.so --bind produc=1",
        "verify --expect typo.npz",
    ],
)
def test_a_misspelt_tensor_gets_a_suggestion(kiln, dense_model, tmp_path, words):
    np.save(tmp_path / "x.npy", np.ones((1, 3), np.float32))
    np.savez(tmp_path / "typo.npz", **{"produtc:0": np.ones((1, 3), np.float32)})
    command, *rest = words.split()
    assert "did you mean 'product'?" in kiln(command, dense_model, *rest, status=1).stderr


def test_suggestions_for_other_names(kiln, counter_model):
    def hint(*words, status=1):
        return re.findall(r"did you mean '(.*)'\?", kiln(*words, status=status).stderr)

    assert hint("run", DIGITS, "--output", "score") == ["scores"]
    assert hint("run", DIGITS, "--output", "MaxPool2D") == ["sequential/max_pooling2d/MaxPool2d"]
    assert hint("run", DIGITS, "--output", "unlike") == []
    assert hint("run", counter_model, "--output", "totl") == ["total"]
    assert hint("run", counter_model, "--signature", "peak") == ["peek"]
    assert hint("inpsect", DIGITS, status=2) == ["inspect"]
    assert hint("bench", DIGITS, "--thread=2", status=2) == ["--threads"]


def test_run_prints_json(kiln, dense_model, tmp_path):
    x = np.float32([[1, 2, 3, 4], [0, 0, 0, 0.1]])
    np.save(tmp_path / "x.npy", x)
    (y,) = json.loads(kiln("run", dense_model, "--input", "x.npy", "--json").stdout)["outputs"]
    assert (y["name"], y["dtype"]) == ("y:0", "float32")
    np.testing.assert_array_equal(np.reshape(y["values"], y["shape"]), dense(x))

    np.save(tmp_path / "x.npy", np.float32([np.nan, -np.inf]))
    model = write_identity(tmp_path / "same.pb", np.float32, (2,))
    (y,) = json.loads(kiln("run", model, "--input", "x.npy", "--json").stdout)["outputs"]
    assert y["values"] == ["nan", "-inf"]


def test_compile_prints_json(kiln, tmp_path):
    report = json.loads(kiln("compile", DIGITS, "-o", "libdigits.so", "--json").stdout)
    assert all((tmp_path / report[key]).is_file() for key in ("library", "header", "package"))
    assert f"{report['arena_bytes']} bytes" in kiln("compile", DIGITS, "-o", "libdigits.so").stdout


def test_progress_shows_only_on_a_terminal(tmp_path):
    """Both programs wait for their models, which come through pipes."""
    terminal, device = pty.openpty()
    processes = {}
    for name, stderr in (("plain", subprocess.PIPE), ("shown", device)):
        os.mkfifo(tmp_path / name)
        command = [KILN, "inspect", tmp_path / name]
        processes[name] = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr)
    os.close(device)
    text = b""
    while b"2 s" not in text:
        text += os.read(terminal, 100)
    for name, process in processes.items():
        (tmp_path / name).write_bytes(DIGITS.read_bytes())
        results, remarks = process.communicate(timeout=60)
        assert (results.split()[:2], remarks or None) == ([b"Format:", b"TFLite"], None)
    text += os.read(terminal, 1000)
    os.close(terminal)
    assert text.startswith(b"Reading the model... 1 s\r")
    assert text.endswith(b"  \r")


def complete_in_bash(script, line):
    words = shlex.join(line.split(" "))
    program = f"""source {script}; COMP_WORDS=({words}); COMP_CWORD={line.count(" ")}
        _kiln; echo ${{COMPREPLY[@]}}"""
    return subprocess.check_output(["bash", "-c", program], text=True).split()


def complete_in_fish(script, line):
    program = f"source {script}; complete -C '{line}'"
    lines = subprocess.check_output(["fish", "--no-config", "-c", program], text=True).splitlines()
    return [line.split("\t")[0] for line in lines]


def complete_in_zsh(script, line):
    """zsh completes only in its line editor, so this types the line and a tab."""
    program = f"""zmodload zsh/zpty; zpty shell zsh -f
        zpty -w shell 'autoload compinit; compinit -uD; source {script}; kiln() echo got: $@[-1] .'
        zpty -w shell $'{line}\\t'
        zpty -r shell text '*got: [^$]* .*'; echo $text"""
    text = subprocess.check_output(["zsh", "-f", "-c", program], text=True, timeout=60)
    return re.findall(r"got: (\S+) \.", text)[-1:]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
def test_completion(kiln, tmp_path, complete):
    shell = complete.__name__.split("_")[-1]
    script = tmp_path / "script"
    script.write_text(kiln("completion", shell).stdout)
    assert complete(script, "kiln ver") == ["verify"]
    assert complete(script, "kiln verify model --tol") == ["--tolerance"]
    assert complete(script, "kiln run model --backend ref") == ["reference"]
    assert complete(script, "kiln cache cl") == ["clear"]


def documented_commands():
    """Each example that names the demo's model, with what a `$` example is shown to print."""
    command = r"^ *(\$ )?(?:build/bin/)?kiln (\w+ demo/(?:.*\\\n)*.*)\n"
    example = command + r"(?=((?: {4}[^$\n].*\n)*))"
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        for prompt, words, shown in re.findall(example, page.read_text(), re.MULTILINE):
            yield pytest.param(words, shown if prompt else "", id=f"{page.stem}-{words.split()[0]}")


@pytest.mark.parametrize(("words", "shown"), list(documented_commands()))
def test_documented_examples(kiln, tmp_path, words, shown):
    (tmp_path / "demo").symlink_to(DEMO)
    printed = kiln(*shlex.split(words.replace("\\\n", " "), comments=True)).stdout

    def without_figures(text):
        return re.sub(r"\b\d[\d.e+-]*", "0", " ".join(text.split()))

    assert without_figures(shown) in without_figures(printed)
