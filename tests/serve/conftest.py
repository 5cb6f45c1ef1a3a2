import contextlib
import functools

import numpy as np
import pytest
import tensorflow as tf

from served import Server, example_of

v1 = tf.compat.v1


@pytest.fixture
def serve(tmp_path):
    """Starts a server in the test's folder. It must end well when the test does."""
    with contextlib.ExitStack() as servers:
        yield lambda *words: servers.enter_context(Server(tmp_path, *words))


def save_functions(folder, module=None, **signatures):
    """Each signature is a function, and the specs of its inputs."""
    traced = {
        key: tf.function(function, specs, autograph=False)
        for key, (function, *specs) in signatures.items()
    }
    tf.saved_model.save(module or tf.Module(), str(folder), traced)
    return folder


@pytest.fixture(scope="session")
def scaler(tmp_path_factory):
    """Gives a SavedModel of y = x[?] * factor, which has `ballast` more weights."""

    @functools.cache
    def make(factor, ballast=0):
        module = tf.Module()
        module.factors = tf.Variable(np.full(1 + ballast, factor, np.float32))

        def scale(x):
            return {"y": x * tf.gather(module.factors, tf.cast(x, tf.int32) % (1 + ballast))}

        folder = tmp_path_factory.mktemp("scaler")
        return save_functions(folder, module, serving_default=(scale, tf.TensorSpec([None])))

    return make


@pytest.fixture(scope="session")
def half_plus_two(tmp_path_factory):
    """As TensorFlow Serving's own: y = x / 2 + 2, from tensors or examples, in TensorFlow 1."""
    base = tmp_path_factory.mktemp("half_plus_two")
    with tf.Graph().as_default(), v1.Session() as session:
        examples = v1.placeholder(tf.string, name="tf_example")
        features = {
            "x": tf.io.FixedLenFeature([1], tf.float32),
            "shift": tf.io.FixedLenFeature([1], tf.int64, [0]),
        }
        parsed = tf.io.parse_example(tf.reshape(examples, [-1]), features)
        x = tf.identity(tf.ensure_shape(parsed["x"], [None, 1]), "x")
        y = tf.add(x * v1.Variable(0.5), v1.Variable(2.0), "y")
        shifted = y + tf.cast(parsed["shift"], tf.float32)
        session.run(v1.global_variables_initializer())
        saving = v1.saved_model
        builder = saving.Builder(str(base / "00000123"))
        signatures = {
            "serving_default": saving.predict_signature_def({"x": x}, {"y": y}),
            "regress_x_to_y": saving.regression_signature_def(examples, shifted),
            "classify_x_to_y": saving.classification_signature_def(examples, None, y),
        }
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
    return base


@pytest.fixture(scope="session")
def estimator(tmp_path_factory):
    """A classifier of examples, laid out as an Estimator exports it, with a table from an asset."""
    base = tmp_path_factory.mktemp("estimator")
    colours = tmp_path_factory.mktemp("assets") / "colours.txt"
    colours.write_text("red\ngreen\nblue\n")
    with tf.Graph().as_default(), v1.Session() as session:
        examples = v1.placeholder(tf.string, [None], "input_example_tensor")
        features = {
            "age": tf.io.FixedLenFeature([1], tf.float32),
            "colour": tf.io.VarLenFeature(tf.string),
        }
        parsed = tf.io.parse_example(examples, features)
        index = tf.lookup.TextFileIndex
        words = tf.lookup.TextFileInitializer(
            str(colours), tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
        )
        ids = v1.lookup.StaticVocabularyTable(words, 1).lookup(parsed["colour"])
        weights = v1.Variable(np.linspace(-1, 1, 8, dtype=np.float32).reshape(4, 2) ** 3)
        logits = tf.nn.safe_embedding_lookup_sparse(weights, ids, combiner="sum")
        scores = tf.nn.softmax(logits + parsed["age"] * v1.Variable([0.02, -0.01]))
        classes = tf.tile([["no", "yes"]], [tf.shape(scores)[0], 1])
        session.run(v1.global_variables_initializer())
        saving = v1.saved_model
        classify = saving.classification_signature_def(examples, classes, scores)
        outputs = {"probabilities": scores, "class_ids": tf.argmax(scores, 1)}
        signatures = {
            "serving_default": classify,
            "regression": saving.regression_signature_def(examples, scores[:, 1:]),
            "predict": saving.predict_signature_def({"examples": examples}, outputs),
        }
        builder = saving.Builder(str(base / "1700000000"))
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, assets, main_op=v1.tables_initializer()
        )
        builder.save()
    return base


@pytest.fixture(scope="session")
def sundries(tmp_path_factory):
    """A SavedModel with a signature for each thing that the tests need a model to do."""
    base = tmp_path_factory.mktemp("sundries")
    module = tf.Module()
    words = tf.lookup.KeyValueTensorInitializer(["good", "bad", "très"], [1.0, -1.0, 0.5])
    module.table = tf.lookup.StaticHashTable(words, 0.0)

    def judge(text):
        scores = module.table.lookup(tf.strings.split(tf.strings.lower(text)))
        return {"score": tf.reduce_sum(scores, axis=1), "same_bytes": text, "same": text}

    def count(step):
        """A step of 0 never ends, and a negative one fails."""
        with tf.control_dependencies([tf.debugging.assert_non_negative(step)]):
            start = tf.identity(step)
        more = lambda total: tf.reduce_any(total < 10)  # noqa: E731
        add = lambda total: [tf.where(total < 10, total + step, total)]  # noqa: E731
        return {"total": tf.while_loop(more, add, [start])[0]}

    def spec(*shape, dtype=tf.float32):
        return tf.TensorSpec(shape, dtype)

    save_functions(
        base / "1",
        module,
        serving_default=(judge, spec(None, dtype=tf.string)),
        pair=(
            lambda a, n: {"scaled": a * tf.cast(n, tf.float32)[:, None], "next": n + 1},
            spec(None, 2),
            spec(None, dtype=tf.int64),
        ),
        total=(lambda x: {"total": tf.reduce_sum(x)}, spec(None)),
        centre=(lambda x: {"y": x - tf.reduce_mean(x)}, spec(None)),
        count=(count, spec(None, dtype=tf.int32)),
    )
    return base


@pytest.fixture(scope="session")
def server(tmp_path_factory, half_plus_two, estimator, sundries):
    """One for all tests that leave it as it is."""
    folder = tmp_path_factory.mktemp("server")
    (folder / "models.config").write_text(f"""model_config_list {{
      config {{ name: "half" base_path: "{half_plus_two}" model_platform: "tensorflow"
                version_labels {{ key: "stable" value: 123 }} }}
      config {{ name: "census" base_path: "{estimator}" model_platform: "tensorflow" }}
      config {{ name: "sundries" base_path: "{sundries}" model_platform: "tensorflow" }}
    }}""")
    with Server(folder, "--model_config_file=models.config", "--metrics") as running:
        yield running


@pytest.fixture(scope="session")
def people(estimator):
    """Examples for the estimator: as JSON, as messages, and TensorFlow's scores for them."""
    rows = [{"age": 30.0, "colour": ["red", "blue"]}, {"age": 61.5, "colour": ["mauve"]}]
    messages = [example_of(**row) for row in rows]
    loaded = tf.saved_model.load(str(estimator / "1700000000"))
    serialised = tf.constant([message.SerializeToString() for message in messages])
    return rows, messages, loaded.signatures["predict"](serialised)["probabilities"].numpy()
