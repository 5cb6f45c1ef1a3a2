import pickle

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from sample_models import dense


def test_compile(dense_model, tmp_path):
    report = tensorkiln.compile(dense_model, tmp_path / "libdense.so", shapes={"x": (2, 4)})
    assert report.header == tmp_path / "dense.h"
    assert "dense_" in report.header.read_text()
    assert report.library.stat().st_size > report.code_bytes > 0


def test_compile_several_signatures(counter_model, tmp_path):
    keys = ["serving_default", "peek"]
    both = tensorkiln.compile(counter_model, tmp_path / "libboth.so", signature=keys)
    one = tensorkiln.compile(counter_model, tmp_path / "libone.so", signature=keys[0])
    assert "peek" in both.header.read_text()
    assert "peek" not in one.header.read_text()


@pytest.mark.filterwarnings("ignore::UserWarning:tensorflow")
def test_convert_a_live_function(tmp_path):
    function = tf.function(lambda x: {"y": tf.tanh(x)}, [tf.TensorSpec((2, 3))], autograph=False)
    tensorkiln.convert(function, tmp_path / "tanh.tflite")
    run = tf.lite.Interpreter(str(tmp_path / "tanh.tflite")).get_signature_runner()
    x = random(2, 3)
    assert_close(run(x=x)["y"], np.tanh(x))


def test_convert_warns_of_a_check_that_it_leaves_out(tmp_path, recwarn):
    def converted(function):
        traced = tf.function(function, [tf.TensorSpec([2], tf.int32)], autograph=False)
        tensorkiln.convert(traced, tmp_path / "model.tflite")
        return [warning for warning in recwarn if warning.filename == __file__]

    assert not converted(lambda n: 6 // n)
    (warning,) = converted(lambda n: tf.debugging.check_numerics(tf.cast(n, "float32"), "", "sane"))
    assert "'sane' is left out" in str(warning.message)


def test_verify(dense_model, counter_model):
    (seeded,) = tensorkiln.verify(dense_model)
    assert (seeded.name, seeded.agrees) == ("y:0", True)
    assert tensorkiln.verify(counter_model, [{"x": [1]}, {"x": [2]}], {"total": 3})[0].error == 0

    x = random(2, 4)
    with pytest.raises(tensorkiln.VerificationError, match="'y'") as caught:
        tensorkiln.verify(dense_model, {"x": x}, {"y": dense(x) + 1})
    (output,) = pickle.loads(pickle.dumps(caught.value)).outputs
    assert (output.agrees, output.error) == (False, pytest.approx(1))
    assert tensorkiln.verify(dense_model, {"x": x}, {"y": dense(x) + 1}, tolerance=1.1)[0].agrees


def test_errors_read_as_on_the_command_line(kiln, dense_model):
    with pytest.raises(tensorkiln.Error) as caught:
        tensorkiln.load(dense_model, outputs="prodcut")
    assert str(caught.value) in kiln("run", dense_model, "--output", "prodcut", status=1).stderr
