"""Runs a file in TFLite Micro. The request and the results are pickles on the standard streams."""

import pickle
import sys

from tflite_micro.python.tflite_micro import runtime

path, output_count, calls = pickle.load(sys.stdin.buffer)
interpreter = runtime.Interpreter.from_file(path, arena_size=1 << 22)
results = []
for arrays in calls:
    for position, array in enumerate(arrays):
        interpreter.set_input(array, position)
    interpreter.invoke()
    results.append([interpreter.get_output(position) for position in range(output_count)])
pickle.dump(results, sys.stdout.buffer)
