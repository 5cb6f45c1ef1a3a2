"""Writes saved_model/, and runs it beside TensorFlow through the package in the named folder.

scripts/check_wheel runs this. The wheel brings a protobuf that must not meet TensorFlow's.
"""

import sys

import numpy as np
import tensorflow as tf

sys.path.append(sys.argv[1])
import tensorkiln

module = tf.Module()
module.weights = tf.Variable(np.arange(12, dtype=np.float32).reshape(4, 3))
dense = tf.function(lambda x: {"y": x @ module.weights}, [tf.TensorSpec((2, 4), name="x")])
tf.saved_model.save(module, "saved_model", dense)

x = np.arange(8, dtype=np.float32).reshape(2, 4)
result = tensorkiln.load("saved_model")(x)
expected = dense(x)["y"].numpy()
np.testing.assert_array_equal(result, expected)
np.savez("example.npz", x=x, y=expected)

# Nor may its RE2.
hide = tf.function(
    lambda s: tf.strings.regex_replace(s, r"\pN+", "#"), [tf.TensorSpec((), "string")]
)
for backend in ("native", "reference"):
    assert tensorkiln.load(hide, backend=backend)("route 66").item() == b"route #"
