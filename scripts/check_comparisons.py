"""Checks recorded cases of one quantised comparison against TensorFlow's, on the real numbers.

It is for cases whose recorded answer is a fault of TFLite's kernel, which only --exact repeats. A
case whose recorded answer is right does not belong here, and fails.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray


def true_answer(case: Path) -> tuple[str, NDArray[Any]]:
    """The name of the output, and what the file says that it is."""
    interpreter = tf.lite.Interpreter(
        str(case / "model.tflite"),
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    inputs = np.load(case / "inputs.npz")
    for details in interpreter.get_input_details():
        interpreter.set_tensor(details["index"], inputs[details["name"]])
    interpreter.invoke()
    tensors = {details["index"]: details for details in interpreter.get_tensor_details()}

    def real(index: int) -> NDArray[Any]:
        scale, zero_point = tensors[index]["quantization"]
        return np.asarray((interpreter.get_tensor(index).astype(np.float32) - zero_point) * scale)

    comparison = interpreter._get_ops_details()[-1]
    compare = getattr(tf.math, comparison["op_name"].lower())
    name = tensors[comparison["outputs"][0]]["name"]
    return name, compare(*map(real, comparison["inputs"])).numpy()


def check(kiln: str, case: Path, folder: str) -> bool:
    name, expected = true_answer(case)
    faults = np.count_nonzero(np.load(case / "expected.npz")[name] != expected.ravel())
    errors = 0
    for backend in ("native", "c"):
        words = ["run", f"{case}/model.tflite", "--inputs", f"{case}/inputs.npz", "--output", name]
        words += ["--backend", backend, "--save", f"{folder}/results.npz"]
        subprocess.run([kiln, *words], check=True, stdout=subprocess.DEVNULL)
        errors += int(np.count_nonzero(np.load(f"{folder}/results.npz")[name] != expected))
    print(
        f"{case.name}: of {expected.size} answers, the record has {faults} wrong and kiln {errors}"
    )
    return bool(faults > 0 and errors == 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    parser.add_argument("--kiln", default="kiln")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        verdicts = [check(arguments.kiln, case, folder) for case in arguments.cases]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
