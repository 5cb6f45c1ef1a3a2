"""Races Tensorkiln on three language models, on one thread, and prints a Markdown table."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

import tensorkiln
from engines import start_onnxruntime, start_openvino
from timing import milliseconds, print_row, print_titles, ratios, take_turns, with_range

Named: TypeAlias = dict[str, NDArray[Any]]


def report(
    task: str, ours: Callable[[], object], peers: dict[str, Callable[[], object]], rounds: int
) -> None:
    our_times, *their_times = take_turns([ours, *peers.values()], rounds)
    for peer, times in zip(peers, their_times, strict=True):
        speedups = with_range(ratios(times, our_times))
        print_row([task, milliseconds(our_times), peer, milliseconds(times), speedups])


def race_signature(path: Path, interpreter: Interpreter, key: str, rounds: int) -> None:
    """We update the cache in place. LiteRT is only invoked, and never handed its new cache."""
    runner = interpreter.get_signature_runner(key)
    details = runner.get_input_details()
    inputs = {name: np.zeros(each["shape"], each["dtype"]) for name, each in details.items()}
    count, places = inputs["mask"].shape[-2:]
    inputs["tokens"][:] = np.random.default_rng(0).integers(0, 100, count)
    inputs["input_pos"][:] = np.arange(count)
    inputs["mask"][:] = np.where(np.arange(places) <= np.arange(count)[:, None], 0, -1e30)
    expected = runner(**inputs)
    model = tensorkiln.load(path, signature=key, threads=1)
    cache = {name: inputs[name] for name in expected if name in inputs}
    for name, result in model.run(inputs, out=cache).items():
        # Layers that round their inputs to 8 bits amplify the last bits of a float.
        error = np.linalg.norm(result - expected[name]) / np.linalg.norm(expected[name])
        assert error < 0.2, f"{name} differs from LiteRT's by {error:.0%}"

    def invoke() -> None:
        runner._interpreter_wrapper.Invoke(runner._subgraph_index)

    report(
        f"{key}, {count} of {places} tokens",
        lambda: model.run(inputs, out=cache),
        {"LiteRT": invoke},
        rounds,
    )


def race_decoding(path: Path, rounds: int) -> None:
    interpreter = Interpreter(str(path), num_threads=1)
    for key in interpreter.get_signature_list():
        race_signature(path, interpreter, key, rounds)


def race_generation(folder: Path, rounds: int) -> None:
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    loaded = tf.saved_model.load(str(folder / "saved_model"))
    generate = loaded.signatures["serving_default"]
    model = tensorkiln.load(folder / "saved_model", threads=1)
    inputs = dict(np.load(folder / "inputs.npz"))
    results = model.run(inputs)
    for name, wanted in generate(**inputs).items():
        np.testing.assert_array_equal(results[name], wanted)
    report(
        "generate", lambda: model.run(inputs), {"TensorFlow": lambda: generate(**inputs)}, rounds
    )


def race_lengths(folder: Path, rounds: int) -> None:
    """One sentence of each length from 8 to 125 in threes, shuffled. The peers run an export from
    PyTorch, whose patterns they fuse best, and are not timed for pooling its result."""
    generator = np.random.default_rng(0)
    sentences = [
        {
            "input_ids": generator.integers(0, 100, (1, length)),
            "attention_mask": np.ones((1, length), np.int64),
        }
        for length in generator.permutation(np.arange(8, 128, 3))
    ]
    ours = [{name: x.astype(np.int32) for name, x in each.items()} for each in sentences]
    theirs = [each | {"token_type_ids": 0 * each["input_ids"]} for each in sentences]
    model = tensorkiln.load(folder / "saved_model", threads=1)
    session = start_onnxruntime(folder / "model.onnx", 1)
    compiled = start_openvino(folder / "model.onnx", 1, INFERENCE_PRECISION_HINT="f32")
    request = compiled.create_infer_request()
    peers: dict[str, Callable[[Named], NDArray[Any]]] = {
        "ONNX Runtime": lambda inputs: session.run(None, inputs)[0],
        "OpenVINO": lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0],
    }
    for our_inputs, their_inputs in zip(ours, theirs, strict=True):
        for encode in peers.values():
            total = encode(their_inputs).sum(1)
            np.testing.assert_allclose(
                model(**our_inputs), total / np.linalg.norm(total), atol=1e-4
            )

    def encode_all(name: str) -> Callable[[], object]:
        return lambda: [peers[name](inputs) for inputs in theirs]

    runs = {name: encode_all(name) for name in peers}
    report(f"{len(ours)} lengths", lambda: [model(**inputs) for inputs in ours], runs, rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--decode", type=Path, help="a TFLite file with a cache of keys")
    parser.add_argument("--generate", type=Path, help="a folder with saved_model/ and inputs.npz")
    parser.add_argument("--embed", type=Path, help="a folder with saved_model/ and model.onnx")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    races = {race_decoding: args.decode, race_generation: args.generate, race_lengths: args.embed}
    if not any(races.values()):
        parser.error("name a model")
    print_titles(["Task", "Tensorkiln, ms", "Peer", "Its time, ms", "Speed-up (range)"])
    for race, path in races.items():
        if path:
            race(path, args.rounds)
    return 0


if __name__ == "__main__":
    sys.exit(main())
