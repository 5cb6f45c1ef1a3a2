"""Times single ops against TensorFlow on one thread, at a usual size and at ten times that.

Prints a Markdown table, and fails if a result differs from TensorFlow's.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

import tensorkiln
from op_cases import CASES, Case
from timing import milliseconds, print_row, print_titles, ratios, take_turns

SECONDS_PER_TURN = 0.03


def race(case: Case, scale: int, rounds: int) -> list[list[float]]:
    """Our times and TensorFlow's, through a session's callable, which costs it the least."""
    arrays = case.make_inputs(scale)
    with tf.Graph().as_default() as graph:
        inputs = [tf.compat.v1.placeholder(array.dtype, array.shape) for array in arrays]
        outputs = [tf.identity(each) for each in tf.nest.flatten(case.function(*inputs))]
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        tf.compat.v1.Session("", graph, config) as session,
    ):
        path = Path(folder) / "op.pb"
        path.write_bytes(graph.as_graph_def().SerializeToString())
        model = tensorkiln.load(path, threads=1, outputs=[each.name for each in outputs])
        feeds = {each.name: array for each, array in zip(inputs, arrays, strict=True)}
        theirs = session.make_callable(outputs, inputs)
        for result, wanted in zip(model.run(feeds).values(), theirs(*arrays), strict=True):
            is_real = wanted.dtype.kind in "fc" and wanted.size > 0
            tolerance = 1e-3 * np.abs(wanted).max() if is_real else 0
            np.testing.assert_allclose(result, wanted, rtol=0, atol=tolerance)
        runs = [lambda: model.run(feeds), lambda: theirs(*arrays)]
        return take_turns(runs, rounds, SECONDS_PER_TURN)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the ops to time (default: all)")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    if unknown := set(args.names) - set(CASES):
        parser.error(f"unknown ops {sorted(unknown)}; there are {list(CASES)}")

    sizes = ["Tensorkiln, ms", "Share of TensorFlow's time"]
    print_titles(["Op", *sizes, "At ten times, ms", "Share", "Growth", "TensorFlow's"])
    shares = {}
    for name in args.names or CASES:
        (small, small_theirs), (large, large_theirs) = (
            race(CASES[name], scale, args.rounds) for scale in (1, 10)
        )
        cells = [name]
        for label, ours, theirs in (
            (name, small, small_theirs),
            (f"{name} at ten times", large, large_theirs),
        ):
            shares[label] = statistics.median(ratios(ours, theirs))
            cells += [milliseconds(ours), f"{shares[label]:.2f}"]
        for before, after in ((small, large), (small_theirs, large_theirs)):
            cells.append(f"{statistics.median(after) / statistics.median(before):.0f}")
        print_row(cells)
    worst = max(shares, key=lambda label: shares[label])
    print(f"\nShare, geometric mean: {statistics.geometric_mean(shares.values()):.3f}")
    print(f"Largest share: {shares[worst]:.2f}, for {worst}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
