"""tf.Example and its relatives, CSV, Base64 and raw bytes."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close
from differential import (
    assert_fails_like_tensorflow,
    assert_matches_tensorflow,
    random,
    strings,
    trace,
)

ops = tf.raw_ops
Fixed, Variable = tf.io.FixedLenFeature, tf.io.VarLenFeature
LISTS = {bytes: "bytes_list", float: "float_list", int: "int64_list"}


def feature(values):
    return tf.train.Feature(**{LISTS[type(values[0])]: {"value": values}} if values else {})


def example(**features):
    named = {key: feature(values) for key, values in features.items()}
    return tf.train.Example(features={"feature": named}).SerializeToString()


def sequence(context, **lists):
    return tf.train.SequenceExample(
        context={"feature": {key: feature(values) for key, values in context.items()}},
        feature_lists={
            "feature_list": {
                key: tf.train.FeatureList(feature=map(feature, steps))
                for key, steps in lists.items()
            }
        },
    ).SerializeToString()


# Its numbers are not packed, and it has a field that nobody knows.
UNPACKED = b"\x0a\x11\x0a\x0f\x0a\x03ids\x12\x08\x1a\x06\x08\x01\x08\x02\x08\x03" + b"\x28\x05"
EXAMPLES = strings(
    [
        example(age=[30], tags=[b"a", b"", b"\0\xff"], box=[1.0, 2.0, 3.0, 4.0], other=[1.5]),
        example(age=[-(1 << 62)], ids=[7, 1 << 40], name=[b"Ada"], tags=[]),
        example(age=[1], name=[b"first"]) + example(name=[b"merged"], box=[5.0, 6.0]),
        example(age=[2]) + UNPACKED,
    ]
)
FEATURES = {
    "age": Fixed((), tf.int64),
    "name": Fixed((1,), tf.string, ["nobody"]),
    "absent": Fixed((2, 2), tf.float32, [[1, 2], [3, 4]]),
    "box": tf.io.FixedLenSequenceFeature((2,), tf.float32, True, -1.0),
    "tags": Variable(tf.string),
    "ids": tf.io.RaggedFeature(tf.int64),
    "nothing": Variable(tf.float32),
}


def test_a_batch_of_examples():
    assert_matches_tensorflow(
        lambda x: tf.io.parse_example(x, FEATURES), EXAMPLES, shapes=[(None,)]
    )


def test_one_example():
    assert_matches_tensorflow(lambda x: tf.io.parse_single_example(x[0], FEATURES), EXAMPLES)


def test_the_older_ops():
    def function(x):
        shared = {
            "dense_defaults": [tf.zeros(0, tf.int64), tf.constant("pad")],
            "dense_keys": ["age", "tags"],
            "dense_shapes": [(), (None,)],
            "sparse_keys": ["ids", "box"],
            "sparse_types": [tf.int64, tf.float32],
        }
        return (
            ops.ParseExample(serialized=x, names=[], **shared),
            ops.ParseSingleExample(serialized=x[0], num_sparse=2, **shared),
        )

    assert_matches_tensorflow(function, EXAMPLES)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (example(name=[b"x"]), "the feature 'age' is required"),
        (example(age=[1.5]), "the feature 'age' must be an int64_list"),
        (example(age=[1, 2]), "the feature 'age' has 2 values, but 1 are expected"),
        (example(age=[1], box=[1.0]), "the feature 'box' has 1 values, but a multiple of 2"),
        (example(age=[1])[:-1], "the record is truncated"),
        (b"plain text", "the record is truncated"),
    ],
)
def test_bad_examples(record, message):
    assert_fails_like_tensorflow(
        lambda x: tf.io.parse_example(x, FEATURES),
        strings([EXAMPLES[0], record]),
        match=f"input 'x0.*', element 1: {message}",
    )


def test_a_session_goes_on_after_a_bad_record(tmp_path, backend):
    traced = trace(lambda x: tf.io.parse_example(x, FEATURES)["name"], EXAMPLES[:1])
    model = tensorkiln.load(traced.save(tmp_path / "model.pb"), backend=backend)
    with pytest.raises(tensorkiln.Error, match="element 0"):
        model([b"\xff"])
    assert model(EXAMPLES[1:2]).tolist() == [[b"Ada"]]


SEQUENCES = strings(
    [
        sequence(
            {"id": [1], "r": [0.5], "tags": [b"x"]},
            xy=[[1.0, 2.0], [3.0, 4.0]],
            words=[[b"a", b"b"], []],
        ),
        sequence({}, xy=[], ids=[[1], [2, 3], [4]], names=[[b"n"]]),
    ]
)


def test_sequence_examples():
    context = {"id": Fixed((), tf.int64, 9), "tags": Variable(tf.string)}
    lists = {
        "xy": tf.io.FixedLenSequenceFeature((2,), tf.float32),
        "names": tf.io.FixedLenSequenceFeature((), tf.string, allow_missing=True),
        "words": Variable(tf.string),
        "ids": tf.io.RaggedFeature(tf.int64),
    }
    assert_matches_tensorflow(
        lambda x: (
            tf.io.parse_sequence_example(
                x, context | {"r": tf.io.RaggedFeature(tf.float32)}, lists
            ),
            tf.io.parse_single_sequence_example(x[0], context, lists),
        ),
        SEQUENCES,
    )
    assert_fails_like_tensorflow(
        lambda x: tf.io.parse_sequence_example(x, None, {"names": lists["xy"]})[1],
        SEQUENCES[:1],
        match='lacks the feature list "names"',
    )


def test_the_older_ops_for_sequences():
    def function(x):
        shared = {
            "context_dense_defaults": [tf.constant(9, tf.int64)],
            "context_dense_keys": ["id"],
            "context_dense_shapes": [()],
            "context_sparse_keys": ["tags"],
            "context_sparse_types": [tf.string],
            "feature_list_dense_keys": ["xy", "names"],
            "feature_list_dense_missing_assumed_empty": ["names"],
            "feature_list_dense_shapes": [(2,), ()],
            "feature_list_dense_types": [tf.float32, tf.string],
            "feature_list_sparse_keys": ["words"],
            "feature_list_sparse_types": [tf.string],
        }
        counts = {"Ncontext_sparse": 1, "Ncontext_dense": 1}
        counts |= {"Nfeature_list_sparse": 1, "Nfeature_list_dense": 2}
        return (
            ops.ParseSequenceExample(serialized=x, debug_name=[], **shared, **counts),
            ops.ParseSingleSequenceExample(serialized=x[0], debug_name="", **shared),
        )

    assert_matches_tensorflow(function, SEQUENCES)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "i1", "i8", "u4", "?", "O"])
def test_serialised_tensors(dtype):
    array = (
        strings([["a", "", "c"], [b"\0", "e", "f"]]) if dtype == "O" else random(2, 3, dtype=dtype)
    )
    repeated = tf.make_tensor_proto(array[0, :1], shape=(4, 3)).SerializeToString()
    assert_matches_tensorflow(
        lambda x: (
            tf.ensure_shape(tf.io.parse_tensor(x[0], array.dtype), (None, 3)),
            tf.reshape(tf.io.parse_tensor(x[1], array.dtype), (2, -1)),
        ),
        strings([tf.io.serialize_tensor(array).numpy(), repeated]),
    )


def test_the_rank_of_a_serialised_tensor_follows_from_its_use():
    def function(x):
        return tf.transpose(tf.io.parse_tensor(x, tf.float32), (2, 0, 1))

    assert_matches_tensorflow(function, strings(tf.io.serialize_tensor(random(2, 1, 3)).numpy()))


def test_a_session_learns_the_ranks_of_serialised_tensors(tmp_path, backend):
    def function(x):
        return tf.io.parse_tensor(x[0], tf.float32) + tf.io.parse_tensor(x[1], tf.float32)

    path = trace(function, strings(["", ""])).save(tmp_path / "m.pb")
    model = tensorkiln.load(path, backend=backend)
    for shapes in [[(2, 3), ()], [(3,), (2, 1, 3)], [(2, 3), ()]]:
        arrays = [np.asarray(random(*shape)) for shape in shapes]
        assert_close(model([tf.io.serialize_tensor(x).numpy() for x in arrays]), sum(arrays))


def test_a_serialised_tensor_of_another_type():
    assert_fails_like_tensorflow(
        lambda x: tf.reshape(tf.io.parse_tensor(x, tf.float32), [-1]),
        strings(tf.io.serialize_tensor([1, 2]).numpy()),
        match="type number 3, but 1 is expected",
    )


def test_csv():
    lines = strings(["1,2.5,plain,7", '-3, 1e3 ,"a,""b""\n",', "NA,,,NA", '"4",inf,"",8'])

    def function(x, others):
        defaults = [[0], tf.constant([0.5], tf.float64), ["none"], tf.constant([9], tf.int64)]
        return (
            tf.io.decode_csv(x, defaults, na_value="NA"),
            tf.io.decode_csv(x, [[1.0], [""]], select_cols=[1, 2]),
            tf.io.decode_csv(others, [[""], tf.zeros(0)], "\t", use_quote_delim=False),
        )

    assert_matches_tensorflow(function, lines, strings([['"a\t1'], ["\t2"]]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1", "has 1 fields, but 2"),
        ("1,2,3", "has 3 fields, but 2"),
        (",2", "field 0 is required"),
        ("1,x", "'x' is not an integer"),
        ('1,"2', "does not end"),
        ('1"2,3', "is not quoted"),
        ('"1"2",3', "not doubled"),
    ],
)
def test_bad_csv(line, message):
    assert_fails_like_tensorflow(
        lambda x: tf.io.decode_csv(x, [tf.zeros(0), [0]]), strings([line]), match=message
    )


def test_base64():
    def function(x):
        codes = [tf.io.encode_base64(x, pad) for pad in (False, True)]
        return codes, [tf.io.decode_base64(code) for code in codes]

    texts = [random(size, dtype=np.uint8, high=256).tobytes() for size in [*range(7), 300]]
    assert_matches_tensorflow(function, strings(texts))
    for bad, message in [("ab+/", "byte 2 is '\\+'"), ("abcde", "length")]:
        assert_fails_like_tensorflow(tf.io.decode_base64, strings([bad]), match=message)


def test_raw_bytes():
    def function(x):
        types = (tf.uint8, tf.int16, tf.int64)
        return (
            [tf.io.decode_raw(x, dtype, little) for dtype in types for little in (True, False)],
            [tf.io.decode_raw(x, tf.int32, fixed_length=length) for length in (4, 24)],
        )

    assert_matches_tensorflow(function, strings([[bytes(range(16))], [b"0123456789abcdef"]]))
    assert_fails_like_tensorflow(function, strings(["12345678", "1"]), match="element 1: it has 1")
