"""Calls by position and by name. An order is never guessed."""

import pickle
import re

import keras
import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from flat_model import Model

SIX, TWO = np.float32([[6]]), np.float32([[2]])


def quotient(names=("top", "bottom")):
    top, bottom = (keras.Input((1,), name=name) for name in names)
    return keras.Model([top, bottom], top / bottom)


def write_signature(folder, specs):
    """A SavedModel of TensorFlow 1, which records no order, that gives the first input less the
    second."""
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        inputs = {key: v1.placeholder(spec.dtype, spec.shape) for key, spec in specs.items()}
        a, b = (tf.reduce_sum(tf.cast(x, tf.float32)) for x in inputs.values())
        v1.saved_model.simple_save(session, str(folder / "saved"), inputs, {"difference": a - b})
    return folder / "saved"


@pytest.fixture(scope="module", params=["saved", "tflite"])
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quotient")
    quotient().export(folder, verbose=False)
    if request.param == "saved":
        return folder
    return tf.lite.TFLiteConverter.from_saved_model(str(folder)).convert()


def pasted(model, refusal, **values):
    """Makes the call that a refusal shows."""
    call = re.search(r"model\(.*\)", str(refusal.value))[0]
    call = re.sub(r"(\w+)=\.\.\.", r"\1=values['\1']", call)
    call = re.sub(r"('[^']*'): \.\.\.", r"\1: values[\1]", call)
    return eval(call, {"model": model, "values": values})


def test_sorted_keys_are_no_order(exported):
    model = tensorkiln.load(exported)
    for copy in (model, model.clone(), pickle.loads(pickle.dumps(model))):
        with pytest.raises(tensorkiln.Error, match="cannot go by position") as refusal:
            copy(SIX, TWO)
        assert pasted(copy, refusal, top=SIX, bottom=TWO) == 3


def test_the_last_input_needs_no_name(exported):
    assert tensorkiln.load(exported)(SIX, bottom=TWO) == 3
    assert tensorkiln.load(exported, bind={"bottom": TWO})(SIX) == 3


def test_listing_the_inputs_states_an_order(exported):
    assert tensorkiln.load(exported, inputs=["bottom", "top"])(TWO, SIX) == 3
    with pytest.raises(tensorkiln.Error, match=r"lists \(top, bottom\)"):
        tensorkiln.load(exported, inputs=["top", "bottom"])(SIX, TWO)


def test_a_key_and_a_tensor_name_are_one_input(exported):
    model = tensorkiln.load(exported, shapes={"serving_default_top:0": (1, 1)})
    assert model(top=SIX, bottom=TWO) == model(top=SIX, serving_default_bottom=TWO) == 3
    with pytest.raises(tensorkiln.Error, match="given twice"):
        model(top=SIX, bottom=TWO, **{"serving_default_top:0": TWO})
    tensorkiln.verify(exported, {"top": SIX}, shapes={"serving_default_top:0": (1, 1)})


def test_a_live_model_knows_its_order():
    model = tensorkiln.load(quotient())
    assert model(SIX, TWO) == model(SIX, bottom=TWO) == model(bottom=TWO, top=SIX) == 3


def test_a_live_models_dict_or_keywords_have_no_order():
    top, bottom = keras.Input((1,), name="top"), keras.Input((1,), name="bottom")
    function = tf.function(lambda *, top, bottom: top / bottom, autograph=False)
    spec = tf.TensorSpec((1, 1))
    for live in (
        keras.Model({"top": top, "bottom": bottom}, top / bottom),
        function.get_concrete_function(top=spec, bottom=spec),
    ):
        model = tensorkiln.load(live).clone()
        with pytest.raises(tensorkiln.Error, match="swapped unnoticed") as refusal:
            model(SIX, TWO)
        assert pasted(model, refusal, top=SIX, bottom=TWO) == 3


def test_numbered_keys_of_a_live_models_outputs_keep_their_order():
    x = keras.Input((1,))
    model = tensorkiln.load(keras.Model(x, {f"output_{n}": x + n for n in range(12)}))
    assert np.ravel(model(TWO)).tolist() == list(range(2, 14))


def test_mistakes_in_keywords(pair_model):
    model = tensorkiln.load(pair_model)
    assert model([1, 2], 3, n=[4, 5])[0].tolist() == [3, 6]
    with pytest.raises(tensorkiln.Error, match="before named"):
        model(3, [4, 5], a=[1, 2])
    with pytest.raises(tensorkiln.Error, match="got 4 input"):
        model([1, 2], 3, [4, 5], a=[1, 2])
    with pytest.raises(tensorkiln.Error, match="no value was given"):
        model(a=[1, 2], b=3)
    with pytest.raises(tensorkiln.Error, match="'m'"):
        model(a=[1, 2], b=3, m=[4, 5])


@pytest.mark.parametrize(
    ("other", "could_swap"),
    [
        (tf.TensorSpec((1, 1)), True),
        (tf.TensorSpec((None, 1)), True),
        (tf.TensorSpec(None), True),
        (tf.TensorSpec((1, 1), tf.float64), True),
        (tf.TensorSpec((1, 2)), False),
        (tf.TensorSpec((1,)), False),
        (tf.TensorSpec((1, 1), tf.int32), False),
    ],
    ids=str,
)
def test_without_an_order_only_unlike_inputs_go_by_position(tmp_path, other, could_swap):
    model = tensorkiln.load(write_signature(tmp_path, {"a/x": tf.TensorSpec((1, 1)), "b": other}))
    shape = [size or 1 for size in other.shape] if other.shape else [1, 1]
    b = np.ones(shape, other.dtype.as_numpy_dtype)
    if could_swap:
        with pytest.raises(tensorkiln.Error, match="swapped unnoticed") as refusal:
            model(SIX, b)
        assert pasted(model, refusal, **{"a/x": SIX, "b": b}) == 5
    else:
        assert model(SIX, b) == 6 - b.size


def test_lists_have_no_type_to_tell_them_apart(tmp_path):
    specs = {"price": tf.TensorSpec((1,)), "count": tf.TensorSpec((1,), tf.int32)}
    model = tensorkiln.load(write_signature(tmp_path, specs))
    assert model([2], [6.5]) == 4.5
    assert model(np.int32([2]), [6]) == model(price=[6], count=[2]) == 4
    with pytest.raises(tensorkiln.Error, match="swapped unnoticed"):
        model([6], [2])


@pytest.mark.parametrize(
    ("keys", "has_order"),
    [(None, True), ("za", True), (["args_0", "args_1"], True), ("az", False)],
    ids=str,
)
def test_the_order_of_a_tflite_file(tmp_path, keys, has_order):
    file = Model(tmp_path / "model.tflite")
    inputs = [file.input(1, 1), file.input(1, 1)]
    y = file.op("DIV", *inputs)
    if keys:
        file.add_signature("serving_default", file, dict(zip(keys, inputs, strict=True)), {"y": y})
    model = tensorkiln.load(file.save())
    if has_order:
        assert model(SIX, TWO) == 3
    else:
        with pytest.raises(tensorkiln.Error, match="records no order"):
            model(SIX, TWO)


def test_a_key_hides_another_inputs_tensor_name(tmp_path):
    file = Model(tmp_path / "model.tflite")
    top, bottom = file.input(1, 1), file.input(1, 1)
    keys = {bottom.name: top, top.name: bottom}
    file.add_signature("serving_default", file, keys, {"y": file.op("DIV", top, bottom)})
    assert tensorkiln.load(file.save())(**{bottom.name: SIX, top.name: TWO}) == 3


def test_numbered_outputs_of_a_tflite_file_keep_their_order():
    x = keras.Input((1,))
    network = keras.Model(x, [x + n for n in range(1, 13)])
    model = tensorkiln.load(tf.lite.TFLiteConverter.from_keras_model(network).convert())
    assert np.ravel(model(TWO)).tolist() == list(range(3, 15))
