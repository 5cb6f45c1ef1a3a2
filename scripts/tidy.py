"""Runs clang-tidy on the named C and C++ files, skipping those that have passed before.

A file's verdict is keyed on the tool, its configuration, the compile command and the content of
everything that the file includes. No part of the key depends on where the checkout is.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
DATABASE = BUILD / "tidy" / "compile_commands.json"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tensorkiln-tidy"
JOBS = len(os.sched_getaffinity(0))
TIDY = ["clang-tidy-19", "--quiet", "-p", str(DATABASE.parent)]


def write_database(files: list[Path]) -> dict[Path, list[str]]:
    """Writes a compile command for each file, inventing one where CMake has none."""
    known = {
        Path(entry["file"]).resolve(): shlex.split(entry["command"])
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
    }
    includes = [f"-I{folder}" for folder in (ROOT / "include", ROOT / "src", BUILD / "demo")]
    includes += [f"-isystem{BUILD / 'generated' / name}" for name in ("serve", "tensorflow")]
    compilers = {
        ".c": ["/usr/bin/clang-19", "-std=gnu11"],
        ".cpp": ["/usr/bin/clang++-19", "-std=c++20"],
    }
    commands = {
        file: known.get(file, [*compilers[file.suffix], *includes, "-c", str(file)])
        for file in files
    }
    entries = [
        {"directory": str(BUILD), "file": str(file), "arguments": command}
        for file, command in commands.items()
    ]
    DATABASE.parent.mkdir(exist_ok=True)
    DATABASE.write_text(json.dumps(entries))
    return commands


def scan_includes() -> dict[Path, list[str]]:
    """A file that cannot be preprocessed is left out, and clang-tidy then says why."""
    command = ["clang-scan-deps-19", "-format=experimental-full", "-j", str(JOBS)]
    scan = subprocess.run(
        [*command, f"-compilation-database={DATABASE}"], capture_output=True, check=False
    )
    if not scan.stdout:
        sys.exit(f"cannot list the included files: {scan.stderr.decode()}")
    return {
        Path(compilation["input-file"]).resolve(): compilation["file-deps"]
        for unit in json.loads(scan.stdout)["translation-units"]
        for compilation in unit["commands"]
    }


@functools.cache
def content_hash(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


@functools.cache
def configuration(folder: Path) -> str:
    questions = (["--version"], ["--dump-config", str(folder / "file.cpp")])
    return "".join(subprocess.check_output([*TIDY, *words], text=True) for words in questions)


def record_of(file: Path, command: list[str], includes: list[str]) -> Path:
    """The file whose existence says that this very input has passed."""
    parts = [configuration(file.parent), *command, *map(content_hash, [__file__, *includes])]
    return CACHE / hashlib.sha256("\0".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def check(file: Path, record: Path | None) -> bool:
    # System headers, which include the generated ones, are never reported.
    command = [*TIDY, "--header-filter=.*", "--exclude-header-filter=/build/demo/", str(file)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
    elif record is not None:
        record.touch()
    return done.returncode == 0


def main() -> int:
    files = [Path(name).resolve() for name in sys.argv[1:]]
    commands = write_database(files)
    includes = scan_includes()
    CACHE.mkdir(parents=True, exist_ok=True)
    records = {file: record_of(file, commands[file], includes[file]) for file in includes}
    stale = [file for file in files if file not in records or not records[file].exists()]
    with ThreadPoolExecutor(JOBS) as pool:
        failures = list(pool.map(check, stale, map(records.get, stale))).count(False)
    print(f"clang-tidy: {len(files)} files, {len(stale)} checked now, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
