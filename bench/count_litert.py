"""Runs a TFLite file in LiteRT a number of times, on one thread. count.py runs this under QEMU."""

import os
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter


def main() -> None:
    interpreter = Interpreter(sys.argv[1], num_threads=1)
    interpreter.allocate_tensors()
    generator = np.random.default_rng(0)
    for tensor in interpreter.get_input_details():
        values = generator.random(tensor["shape"]) * (100 if tensor["quantization"][0] else 1)
        interpreter.set_tensor(tensor["index"], values.astype(tensor["dtype"]))
    for _ in range(int(sys.argv[2])):
        interpreter.invoke()
    # Python's own clean-up would only add noise.
    os._exit(0)


if __name__ == "__main__":
    main()
