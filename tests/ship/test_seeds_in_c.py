"""The option `seed` of the C interface, and `--seed`."""

from pathlib import Path

import numpy as np
import pytest

import tensorkiln


@pytest.fixture
def draws(kiln, shell, noise_model):
    """Builds draw.c, and gives a function from a seed, or none, to the lines that it prints."""

    def build(file):
        kiln("compile", noise_model, "-o", file)
        source = Path(__file__).with_name("draw.c")
        shell("gcc", source, f"./{file}", "-I.", "-lm", "-lpthread", "-Wl,-rpath,$ORIGIN")
        return lambda *seed: shell("./a.out", *map(str, seed)).split()

    return build


@pytest.mark.parametrize("file", ["libmodel.so", "libmodel.a"])
def test_a_library_draws_a_seed_for_each_process_session_reset_and_fork(draws, file):
    run = draws(file)
    assert len({*run(), *run()}) == 12


@pytest.mark.parametrize("file", ["libmodel.so", "model.c"])
def test_a_seed_gives_the_same_numbers_everywhere(draws, file, noise_model, kiln_run):
    run = draws(file)
    first, second, *others = run(2**40)
    assert others == [first, first, second, second]
    assert len({first, second, run(1)[0]}) == 3
    expected = np.float32(first.split(",")).tolist()
    assert tensorkiln.load(noise_model, seed=2**40)()[:3].tolist() == expected
    assert kiln_run(noise_model, "--seed", 2**40)["y:0"][:3].tolist() == expected


def test_the_header_of_c_source_says_that_it_draws_no_seed(kiln, noise_model, tmp_path):
    kiln("compile", noise_model, "-o", "model.c")
    assert "no operating system to draw" in (tmp_path / "model.h").read_text()


def test_the_command_line_draws_a_seed(kiln, noise_model):
    assert kiln("run", noise_model).stdout != kiln("run", noise_model).stdout
    assert "--seed" in kiln("run", noise_model, "--seed", "-1", status=2).stderr
