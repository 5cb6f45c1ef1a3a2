"""Times models as WebAssembly in Node, against the library for x86-64-v2, on one thread.

The engines take turns, and each figure is the fastest run. Node's include the loader's copies.
"""

import argparse
import json
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
LEVELS = {"wasm32": [], "wasm32+relaxed": ["--experimental-wasm-relaxed-simd"]}


def kiln_json(kiln: Path, *words: object) -> Any:
    command = [str(kiln), *map(str, words), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def time_in_node(node: subprocess.Popen[str], runs: int) -> float:
    assert node.stdin and node.stdout
    print(runs, file=node.stdin, flush=True)
    return float(node.stdout.readline())


def race(kiln: Path, model: Path, options: list[str], rounds: int, runs: int) -> list[float]:
    """The milliseconds of the library, and of each level."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        loader = kiln_json(kiln, "compile", model, "-o", f"{folder}/model.wasm", *options)[
            "package"
        ]
        nodes = []
        for level, flags in LEVELS.items():
            command = ["node", *flags, str(BENCH / "webassembly.mjs"), loader, level]
            pipe = subprocess.PIPE
            nodes.append(
                stack.enter_context(subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True))
            )
        native = ["bench", model, "--target", "x86-64-v2", "--threads", 1, "--runs", runs, *options]
        times = [
            [kiln_json(kiln, *native)["min_ms"], *(time_in_node(node, runs) for node in nodes)]
            for _ in range(rounds)
        ]
    return [min(column) for column in zip(*times, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to kiln.")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--kiln", type=Path, default=BENCH.parent / "build" / "bin" / "kiln")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=30, help="in each round")
    args, options = parser.parse_known_args()
    print(f"| Model | x86-64-v2, ms | {' | '.join(LEVELS)} |\n|---|--:|--:|--:|")
    for model in args.models:
        native, *levels = race(args.kiln, model, options, args.rounds, args.runs)
        cells = " | ".join(f"{time:.3f} ({time / native:.2f}x)" for time in levels)
        name = model.parent.name if model.stem == "model" else model.stem
        print(f"| {name} | {native:.3f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
