import pickle

import keras
import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from sample_models import DIGITS, dense


@pytest.fixture(autouse=True)
def seed_weights():
    keras.utils.set_random_seed(0)


def test_bytes(dense_model):
    x = random(2, 4)
    content = bytearray(dense_model.read_bytes())
    model = tensorkiln.load(content)
    content.clear()
    assert_close(model(x), dense(x))
    image = random(1, 8, 8, 1)
    assert_close(tensorkiln.load(DIGITS.read_bytes())(image), tensorkiln.load(DIGITS)(image))
    for content, message in [(b"", "is empty"), (DIGITS.read_bytes()[:99], "damaged")]:
        with pytest.raises(tensorkiln.Error, match=message):
            tensorkiln.load(content)


def test_a_sequential_model_runs_for_inference():
    layers = [keras.Input((4,), name="x"), keras.layers.Dense(3), keras.layers.Dropout(0.5)]
    live = keras.Sequential([*layers, keras.layers.BatchNormalization()])
    x = random(5, 4)
    (result,) = tensorkiln.load(live).run({"x": x}).values()
    assert_close(result, live(x).numpy())


def test_a_keras_model_keeps_its_order_and_its_names():
    b, a = keras.Input((2,), name="b"), keras.Input((2,), name="a")
    live = keras.Model([b, a], [keras.layers.Dense(1, name="z")(b), keras.layers.ReLU(name="y")(a)])
    model = tensorkiln.load(live)
    arrays = [random(3, 2), random(3, 2)]
    for form in (model, model.clone(), pickle.loads(pickle.dumps(model))):
        assert [tensor.name for tensor in form.inputs + form.outputs] == ["b", "a", "z", "y"]
        for result, expected in zip(form(*arrays), live(arrays), strict=True):
            assert_close(result, expected.numpy())
    with pytest.raises(tensorkiln.Error, match="got 1 input"):
        model(arrays[0])


def test_a_subclassed_model():
    class Doubler(keras.Model):
        def call(self, x):
            return x * 2

    live = Doubler()
    with pytest.raises(tensorkiln.Error, match="call it once first"):
        tensorkiln.load(live)
    live(random(1, 3))
    x = random(2, 3)
    assert_close(tensorkiln.load(live)(x), x * 2)


def test_a_function_with_a_variable():
    total = tf.Variable(10.0)

    @tf.function(input_signature=[tf.TensorSpec(()), tf.TensorSpec(())], autograph=False)
    def add(value, factor):
        return {"total": total.assign_add(value - factor)}

    model = tensorkiln.load(add)
    assert [model(5, 1), model.run({"value": 2, "factor": 1})["total"]] == [14, 15]
    assert total.numpy() == 10


def test_a_concrete_function_with_nested_and_fixed_arguments():
    function = tf.function(lambda pair, *, scale: (pair[0] - pair[1]) * scale, autograph=False)
    concrete = function.get_concrete_function([tf.TensorSpec((2,))] * 2, scale=3)
    assert tensorkiln.load(concrete)([5, 6], [1, 4]).tolist() == [12, 6]
    with pytest.raises(tensorkiln.Error, match="input_signature"):
        tensorkiln.load(function)
    with pytest.raises(TypeError, match="not function"):
        tensorkiln.load(lambda x: x)


def test_tensorflow_is_not_imported_otherwise(python):
    script = """
import sys, tensorkiln
tensorkiln.load(open(sys.argv[1], "rb").read())
tensorkiln.Interpreter(sys.argv[1]).get_input_details()
print([name for name in ("tensorflow", "keras") if name in sys.modules])
"""
    assert python(script, DIGITS) == "[]\n"


class Foreign:
    """A tensor of another library, which offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def test_other_libraries_tensors(dense_model):
    model = tensorkiln.load(dense_model)
    x = random(3, 4)
    for form in (Foreign(x), Foreign(np.asfortranarray(x)), tf.constant(x)):
        assert_close(model(form), dense(x))
        assert_close(model.run({"x": form})["y:0"], dense(x))
