import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import checks


@dataclass
class Network:
    """A TFLite file, an input, and what TFLite's reference kernels make of it."""

    path: Path
    feeds: dict
    expected: np.ndarray

    def write_input(self, folder):
        next(iter(self.feeds.values())).tofile(folder / "input.bin")

    def check_output(self, folder):
        actual = np.fromfile(folder / "output.bin", self.expected.dtype)
        checks.assert_close(actual.reshape(self.expected.shape), self.expected)


def make_network(folder, kind):
    """Three convolutions and a dense layer. No extent is a whole number of vectors."""
    from flat_model import SAME, VALID, Model, layer_operands

    def layer(op, x, shape, axis, **options):
        weights, bias, out = layer_operands(model, x, shape, axis, op != "FULLY_CONNECTED")
        return model.op(op, x, weights, bias, out=out, **options)

    def window(stride, padding):
        steps = {"strideH": stride, "strideW": stride, "dilationHFactor": 1, "dilationWFactor": 1}
        return {"padding": padding, **steps}

    checks.reseed()
    model = Model(folder / f"{kind}.tflite")
    x = model.input(1, 23, 9, 3, kind=kind)
    x = layer("CONV_2D", x, (37, 1, 1, 3), 0, **window(1, VALID))
    x = layer("DEPTHWISE_CONV_2D", x, (1, 3, 3, 37), 3, depthMultiplier=1, **window(2, SAME))
    x = layer("CONV_2D", x, (5, 3, 3, 37), 0, **window(1, SAME))
    layer("FULLY_CONNECTED", x, (7, 25), 0)
    return Network(model.save(), model.feeds(), *model.run_tflite()[0].values())


@pytest.fixture(scope="session")
def networks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    return {kind: make_network(folder, kind) for kind in ("float32", "qint8")}


@pytest.fixture(params=["float32", "qint8"])
def network(networks, request):
    return networks[request.param]


@pytest.fixture(scope="session")
def number_model(tmp_path_factory):
    """Reads and writes floats as text. Gives its path, some inputs, and TensorFlow's answers."""
    import tensorflow as tf

    from differential import trace

    def function(x):
        wide = tf.strings.to_number(x, tf.float64)
        parts = [
            tf.as_string(wide, scientific=True, precision=16),
            tf.as_string(tf.strings.to_number(x, tf.float32), precision=1),
            tf.as_string(tf.cast(tf.strings.length(x), tf.int64) * 2**40),
        ]
        return tf.strings.join(parts, "|")

    words = ["0.1", "-1.5e30", "0.25", "0x1.8p3", "inf", "-inf", "nan", "1e-7"]
    path = tmp_path_factory.mktemp("numbers") / "m.pb"
    trace(function, checks.strings(["1"])).save(path)
    return path, words, [answer.decode() for answer in function(tf.constant(words)).numpy()]


@pytest.fixture(scope="session")
def libm_model(tmp_path_factory):
    """Calls every function of the C library that a kernel can, and has a few other needs."""
    import tensorflow as tf

    from differential import trace

    names = "acos asin asinh atan atanh ceil cos cosh erf erfc exp expm1 floor lgamma log log1p"

    def function(x):
        results = []
        for y in (x, tf.cast(x, tf.float64)):
            results += [getattr(tf.math, name)(y) for name in names.split()]
            results += [tf.sin(y), tf.sinh(y), tf.tan(y), tf.tanh(y), tf.acosh(y + 1)]
            results += [tf.math.rint(y), y**y, 3 % y]
            results += [tf.atan2(y, 1 - y), tf.cast(tf.cast(9 * y, tf.int64), y.dtype), tf.sort(y)]
        return tf.concat([tf.cast(result, tf.float32) for result in results], 0)

    x = np.float32([0.9, 0.125, 0.7, 0.35, 0.55])
    path = trace(function, x).save(tmp_path_factory.mktemp("libm") / "m.pb")
    return Network(path, {"x0": x}, function(tf.constant(x)).numpy())


@pytest.fixture
def two_models(kiln, networks, tmp_path):
    """Compiles two static libraries, writes a main.c that runs both, and gives the three files."""

    def make(pattern, target):
        # With a careless prefix, the first model's "team_run" would be the second's "run".
        models = {"net": networks["qint8"].path, "net_team": networks["float32"].path}
        text = "".join(f'#include "{name}.h"\n' for name in models) + "int main(void) {\n"
        for (name, path), dtype in zip(models.items(), ["INT8", "FLOAT32"], strict=True):
            kiln("compile", path, "-o", pattern.format(name), "--target", target)
            macro = name.upper()
            text += f"""{{
              static float x[{macro}_INPUT_0_ELEMENTS], y[{macro}_OUTPUT_0_ELEMENTS];
              {name}_tensor input = {name}_input(0, x), output = {name}_output(0, y);
              {name}_session* session;
              if ({name}_create(NULL, &session) || {name}_run(session, &input, &output)) return 1;
              if ({name}_input_info(0).dtype != {macro}_{dtype}) return 2;
            }}"""
        (tmp_path / "main.c").write_text(text + "return 0;\n}\n")
        return ["main.c", *map(pattern.format, models)]

    return make


@pytest.fixture
def shell(tmp_path):
    """Runs a command, which must succeed, in the test's folder, and gives what it printed."""

    def run(*words, **options):
        done = subprocess.run(
            words, cwd=tmp_path, capture_output=True, text=True, timeout=300, **options
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
