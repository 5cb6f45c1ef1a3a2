"""The names and the order of a SavedModel's inputs and outputs."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import convert_to_constants

import tensorkiln
from checks import assert_close
from stored_models import save_function, save_session, v1

X = np.float32([1, 2])
SPEC = tf.TensorSpec((2,))


def load(path, **options):
    return tensorkiln.load(path, backend="reference", **options)


def test_the_results_of_a_list_keep_their_order(tmp_path):
    save_function(lambda x: [x + n for n in range(13)], tmp_path, [], x=SPEC)
    assert_close(np.stack(load(tmp_path)(X)), np.stack([X + n for n in range(13)]))


def test_other_outputs_go_by_the_alphabet(tmp_path):
    keys = ["head_10", "head_2", "output_2", "output_10", "score"]
    save_function(lambda x: {key: x + n for n, key in enumerate(keys)}, tmp_path, [], x=SPEC)
    assert list(load(tmp_path).run({"x": X})) == keys


def test_sparse_and_ragged_tensors_are_their_parts(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.sparse_placeholder(tf.float32, (None, 3))
        outputs = {"sparse": x * 2, "ragged": tf.RaggedTensor.from_sparse(x)}
        path = save_session(session, tmp_path / "model", {"x": x}, outputs)
    parts = {"indices": np.int64([[0, 0], [2, 0]]), "values": X, "dense_shape": np.int64([3, 3])}
    results = load(path).run({f"x/{name}": part for name, part in parts.items()})
    expected = {f"sparse/{name}": part for name, part in (parts | {"values": X * 2}).items()}
    expected |= {"ragged/0": X, "ragged/1": np.int64([0, 1, 1, 2])}
    assert results.keys() == expected.keys()
    for name, part in expected.items():
        assert_close(results[name], part)


def digits(user, item, age):
    return user * 100 + item * 10 + age


def specs(*names):
    return [tf.TensorSpec((2,), name=name) for name in names]


def save_traced(path, function, *arguments, is_tracked=True, **keywords):
    module = tf.Module()
    traced = tf.function(function, autograph=False)
    module.function = traced if is_tracked else None
    tf.saved_model.save(module, str(path), traced.get_concrete_function(*arguments, **keywords))
    return path


def assert_needs_names(path, cause, names):
    model = load(path)
    with pytest.raises(tensorkiln.Error, match=cause):
        model(X, X * 2, X * 3)
    results = model.run(dict(zip(names, (X, X * 2, X * 3), strict=True)))
    assert_close(*results.values(), X * 123)


@pytest.mark.parametrize("is_tracked", [False, True])
@pytest.mark.parametrize("as_list", [False, True])
def test_the_parameters_of_a_function_are_the_record(tmp_path, as_list, is_tracked):
    def save(names):
        function = (lambda inputs: digits(*inputs)) if as_list else digits
        arguments = [specs(*names)] if as_list else specs(*names)
        return save_traced(tmp_path / names, function, *arguments, is_tracked=is_tracked)

    assert_close(load(save("abc"))(X, X * 2, X * 3), X * 123)
    assert_needs_names(save("cab"), r"made to take \(c, a, b\)", "cab")


def test_the_record_outlives_loading_and_saving(tmp_path):
    loaded = tf.saved_model.load(str(save_traced(tmp_path / "first", digits, *specs(*"bca"))))
    tf.saved_model.save(loaded, str(tmp_path / "second"), loaded.signatures)
    assert_needs_names(tmp_path / "second", r"made to take \(b, c, a\)", "bca")


def test_dicts_and_keywords_are_no_record(tmp_path):
    names = ["user", "item", "age"]
    named = dict(zip(names, specs(*names), strict=True))
    for path in (
        save_traced(tmp_path / "dict", lambda inputs: digits(**inputs), named),
        save_traced(tmp_path / "keywords", lambda **inputs: digits(**inputs), **named),
    ):
        assert_needs_names(path, "records no order", names)


def test_placeholders_are_a_record_unless_they_were_rearranged(tmp_path):
    def write(graph):
        return tf.io.write_graph(graph, str(tmp_path), "model.pb", as_text=False)

    traced = tf.function(digits, autograph=False).get_concrete_function(*specs(*"cab"))
    assert_close(load(write(traced.graph))(X, X * 2, X * 3), X * 123)
    frozen = convert_to_constants.convert_variables_to_constants_v2(traced)
    assert_needs_names(write(frozen.graph), "records no order", "cab")
    saved = tf.saved_model.load(str(save_traced(tmp_path / "saved", digits, *specs(*"cab"))))
    wrapper = saved.signatures["serving_default"]
    inlined = convert_to_constants.convert_variables_to_constants_v2_as_graph(wrapper)[1]
    for graph in (wrapper.graph, inlined):
        assert_needs_names(write(graph), "records no order", "cab")


def test_an_input_goes_by_its_key_and_by_its_tensor(tmp_path):
    save_function(lambda x: x * 2, tmp_path, [], x=tf.TensorSpec((None,)))
    model = load(tmp_path, inputs=["serving_default_x:0"], shapes={"x": (2,)})
    assert [tensor.shape for tensor in model.inputs] == [(2,)]
    for name in ("x", "serving_default_x:0"):
        assert_close(model.run({name: X})["output_0"], X * 2)
