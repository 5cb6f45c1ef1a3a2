import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sample_models import DIGITS, write_graph


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "libraries"


@pytest.fixture
def scale(kiln, tmp_path):
    """Checks a run of y = factor * x, whose model always has the same name and size."""

    def write(factor):
        def build(tf):
            tf.multiply(tf.placeholder(tf.float32, (None,), "x"), float(factor), "y")

        write_graph(tmp_path / "scale.pb", build)

    def run(*words, factor=2, length=1):
        if factor != 2:
            write(factor)
        lines = kiln("run", "scale.pb", "--input", f"{length}.npy", *words).stdout
        assert lines.split()[2:] == [str(factor)] * length

    write(2)
    for length in (1, 2, 3):
        np.save(tmp_path / f"{length}.npy", np.ones(length, np.float32))
    return run


def entries(folder):
    """A rewritten entry has a new inode."""
    return {path.name: path.stat().st_ino for path in folder.iterdir()}


def test_a_second_run_finds_the_first_ones_code(scale, folder):
    scale()
    before = entries(folder)
    scale("--threads", 2)
    assert len(before) == 1
    assert entries(folder) == before


def test_the_key_covers_shapes_options_and_content(scale, folder):
    scale()
    scale(length=2)
    scale("--optimize", "size")
    scale("--exact")
    scale("--shape", "x=n")
    scale("--output", "y")
    scale(factor=3)
    assert len(entries(folder)) == 7


def test_the_key_covers_bound_values(kiln, pair_model, folder):
    for value in (1, 2):
        done = kiln("run", pair_model, "--output", "next", "--bind", f"n={value}")
        assert done.stdout.split()[-1] == str(value + 1)


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: b"",
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole[:64] + bytes(256) + whole[320:],
    ],
)
def test_a_damaged_entry_is_rebuilt(scale, folder, damage):
    scale()
    (entry,) = folder.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    scale()
    assert entry.read_bytes() == whole


def test_the_folder_is_private(scale, folder):
    scale()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    folder.chmod(0o755)
    scale()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_a_full_disk_leaves_no_part_of_an_entry(kiln, folder):
    kiln("verify", DIGITS)
    (entry,) = folder.iterdir()
    size = entry.stat().st_size
    entry.unlink()
    kiln("verify", DIGITS, file_size=size - 1)
    assert entries(folder) == {}


def test_a_read_only_home_only_disables_the_cache(kiln, tmp_path, monkeypatch):
    monkeypatch.delenv("KILN_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    (tmp_path / "home").mkdir(0o500)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    # Root would ignore the folder's permissions.
    under = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    kiln("verify", DIGITS, under=under)
    assert entries(tmp_path / "home") == {}


def test_a_folder_that_others_can_write_is_not_used(scale, folder):
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    scale()
    assert entries(folder) == {}


def test_an_unusable_folder_only_disables_the_cache(scale, tmp_path, monkeypatch):
    monkeypatch.setenv("KILN_CACHE_DIR", str(tmp_path / "scale.pb" / "cache"))
    scale()
    monkeypatch.delenv("KILN_CACHE_DIR")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "nobody"))
    scale()
    assert not (tmp_path / "nobody").exists()


def test_the_default_folder(scale, tmp_path, monkeypatch):
    monkeypatch.delenv("KILN_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    scale()
    assert len(entries(tmp_path / "xdg" / "tensorkiln" / "libraries")) == 1


def test_the_entry_unused_longest_goes_first(scale, folder, monkeypatch):
    scale(length=1)
    (first,) = folder.iterdir()
    monkeypatch.setenv("KILN_CACHE_BYTES", str(int(2.5 * first.stat().st_size)))
    scale(length=2)
    (second,) = set(folder.iterdir()) - {first}
    scale(length=1)
    scale(length=3)
    assert (first.exists(), second.exists(), len(entries(folder))) == (True, False, 2)


def test_concurrent_compiles_all_succeed(scale, folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: scale(), range(4)))
    assert len(entries(folder)) == 1


def test_the_cache_command_shows_and_clears(kiln, scale, folder, monkeypatch):
    scale(length=1)
    scale(length=2)
    size = sum(path.stat().st_size for path in folder.iterdir())
    (folder / "notes.txt").write_text("not an entry")
    usage = json.loads(kiln("cache", "--json").stdout)
    assert usage == {
        "folder": str(folder.parent),
        "enabled": True,
        "entries": 2,
        "bytes": size,
        "limit_bytes": 2 << 30,
    }
    monkeypatch.setenv("KILN_CACHE_BYTES", "0")
    assert "the cache is off" in kiln("cache", "show").stderr
    assert kiln("cache", "clear").stdout.startswith("Removed 2 entries")
    assert list(entries(folder)) == ["notes.txt"]


@pytest.mark.parametrize("limit", ["2G", "-1", "1e9", "0 "])
def test_a_limit_that_is_no_number_is_refused(kiln, folder, monkeypatch, limit):
    monkeypatch.setenv("KILN_CACHE_BYTES", limit)
    for command in (["cache"], ["bench", DIGITS]):
        assert f"KILN_CACHE_BYTES is '{limit}'" in kiln(*command, status=1).stderr
    assert not folder.exists()
