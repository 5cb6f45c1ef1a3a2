"""Lookup tables, from init ops, assets and checkpoints, and as state."""

import pickle

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import random, strings
from differential import OPS_RUN
from stored_models import (
    assert_runs_match,
    assert_saved_model_matches,
    save_function,
    save_session,
    v1,
)

LOWEST, HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
KEYS = {
    "close": [7, 3, 5, 10, -1],
    "far": [1 << 40, -5, 77, 0, 123456789],
    "extreme": [HIGHEST, 0, LOWEST],
    "one": [4],
    "many": list(range(-70_000, 70_000, 7)),
}


def table_of(keys, values, missing):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), missing)


def save_table(path, keys, values):
    table = table_of(keys, values, tf.cast(-2, values.dtype))
    spec = tf.TensorSpec((None, 2), keys.dtype)
    return save_function(
        lambda x: {"y": table.lookup(x), "size": table.size()}, path, table, x=spec
    )


def queries_for(keys):
    near = np.concatenate([keys[:9], keys[-9:] // 2, np.arange(-3, 12, dtype=keys.dtype)])
    limits = np.iinfo(keys.dtype)
    return [
        {"x": np.stack([near, near[::-1]], 1)},
        {"x": np.array([[limits.min, limits.max]], keys.dtype)},
    ]


@pytest.mark.parametrize("kind", KEYS)
def test_keys(tmp_path, kind):
    keys = np.int64(KEYS[kind])
    assert_saved_model_matches(save_table(tmp_path, keys, np.arange(len(keys))), *queries_for(keys))
    OPS_RUN.update(["LookupTableImportV2"])  # The init op ran it.


@pytest.mark.parametrize(("key", "value"), [("i4", "i4"), ("i4", "f4"), ("i8", "f8")])
def test_types(tmp_path, key, value):
    keys = np.array(KEYS["close"], key)
    assert_saved_model_matches(
        save_table(tmp_path, keys, random(5, dtype=value)), *queries_for(keys)
    )


def test_a_table_of_tensorflow_1_with_computed_entries(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.int64, (3,))
        weights = v1.Variable([0.5, 1.5, 2.5])
        table = tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.float32)
        fill = tf.raw_ops.InitializeTableV2(
            table_handle=table, keys=tf.range(3, dtype=tf.int64) * 100, values=weights * 2
        )
        y = tf.raw_ops.LookupTableFindV2(
            table_handle=table, keys=x, default_value=tf.cast(x[0], tf.float32)
        )
        session.run(v1.global_variables_initializer())
        save_session(session, tmp_path / "saved", {"x": x}, {"y": y}, main_op=fill)
    assert_saved_model_matches(tmp_path / "saved", {"x": np.int64([9, 200, 0])})
    OPS_RUN.update(["InitializeTableV2"])  # The init op ran it.


def test_a_key_with_two_values(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.int32, (1,))
        table = table_of([1, 2, 1], [5, 6, 7], 0)
        save_session(
            session,
            tmp_path / "saved",
            {"x": x},
            {"y": table.lookup(x)},
            main_op=v1.tables_initializer(),
        )
    with pytest.raises(tensorkiln.Error, match="two values for the key 1"):
        tensorkiln.load(tmp_path / "saved")(np.int32([1]))


def test_a_table_that_nothing_fills(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.identity(table_of([1], [5], 0).lookup(v1.placeholder(tf.int32, (1,), "x")), "y")
    with pytest.raises(tensorkiln.Error, match="nothing fills the table"):
        tensorkiln.load(graph.as_graph_def().SerializeToString(), outputs=["y"])(np.int32([1]))


WORDS = strings(["red", "", "grün", b"\0\xff", "blue"])
QUERIES = {"x": strings(["blue", "Red", "", b"\0\xff", "re", "grün"])}
TEXT = tf.TensorSpec((None,), tf.string)
MutableTable = tf.lookup.experimental.MutableHashTable


def test_strings_as_keys_and_values(tmp_path):
    ids = table_of(WORDS, np.arange(5) * 1000, -1)
    names = table_of(np.arange(5) * 1000, WORDS[::-1], "?")
    both = table_of(WORDS, WORDS[::-1], "")

    def function(x):
        found = {"id": ids.lookup(x), "name": names.lookup(ids.lookup(x)), "both": both.lookup(x)}
        return found | {"size": ids.size(), "all": tf.sort(ids.export()[1])}

    assert_saved_model_matches(
        save_function(function, tmp_path, [ids, names, both], x=TEXT), QUERIES
    )


def save_with_asset(folder, content, *columns, **options):
    (folder / "words.txt").write_bytes(content)
    table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(str(folder / "words.txt"), *columns, **options),
        tf.cast(-1, columns[2]),
    )
    path = save_function(lambda x: {"y": table.lookup(x)}, folder / "saved", table, x=TEXT)
    (folder / "words.txt").unlink()
    return path


@pytest.mark.parametrize(
    ("content", "columns", "options"),
    [
        ("red\r\nblue\r\ngrün", (tf.string, -2, tf.int64, -1), {"value_index_offset": 2}),
        ("red\nblue\ngrün\n", (tf.string, -2, tf.int64, -1), {"vocab_size": 2}),
        ("1.5,x,blue\n-2,y,\n", (tf.string, 2, tf.float32, 0), {"delimiter": ","}),
    ],
)
def test_assets(tmp_path, content, columns, options):
    path = save_with_asset(tmp_path, content.encode(), *columns, **options)
    assert_saved_model_matches(path, QUERIES)
    OPS_RUN.update(["InitializeTableFromTextFileV2"])  # The init op ran it.


def test_an_asset_is_read_only_from_the_models_folder(tmp_path):
    path = save_with_asset(tmp_path, b"red\nblue\n", tf.string, -2, tf.int64, -1)
    asset = path / "assets" / "words.txt"
    assert tensorkiln.load(path)(["blue"]).tolist() == [1]
    asset.write_text("blue\nred\n")
    assert tensorkiln.load(path)(["blue"]).tolist() == [0], "the cache knows of the asset"
    asset.write_text("blue\n\nred\n")
    with pytest.raises(tensorkiln.Error, match=r"line 2 of 'assets/words.txt' is empty"):
        tensorkiln.load(path)(["blue"])
    asset.rename(tmp_path / "secret")
    with pytest.raises(tensorkiln.Error, match=r"assets/words.txt"):
        tensorkiln.load(path)(["blue"])
    asset.symlink_to(tmp_path / "secret")
    with pytest.raises(tensorkiln.Error, match="leads out of the model's folder"):
        tensorkiln.load(path)(["blue"])


def test_a_bare_graph_fills_its_tables_but_reads_no_file(tmp_path):
    (tmp_path / "secret").write_text("blue\n")
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.string, (1,), "x")
        file = tf.lookup.TextFileInitializer(str(tmp_path / "secret"), tf.string, -2, tf.int64, -1)
        tf.identity(tf.lookup.StaticHashTable(file, -1).lookup(x), "from_file")
        tf.identity(table_of(WORDS, np.arange(5), -1).lookup(x), "y")
        v1.tables_initializer()
    content = graph.as_graph_def().SerializeToString()
    assert tensorkiln.load(content, outputs=["y"])(["blue"]).tolist() == [4]
    with pytest.raises(tensorkiln.Error, match="not one of the model's assets"):
        tensorkiln.load(content, outputs=["from_file"])(["blue"])


def counting_table(path):
    counts = MutableTable(tf.string, tf.int64, 0)
    counts.insert(WORDS, np.arange(5))
    last = MutableTable(tf.int64, tf.string, ["-", "-"])

    def count(x):
        before = counts.lookup(x)
        counts.insert(x, before + 1)
        counts.remove(x[:1])
        earlier = last.lookup(before)
        last.insert(before, tf.stack([x, x + x], 1))
        return {"before": before, "after": counts.lookup(x), "size": counts.size(), "last": earlier}

    return save_function(count, path, [counts, last], x=TEXT)


def test_tables_that_change(tmp_path):
    """Each new shape has a program of its own, to which the tables move."""
    sizes = [3, 300, 300, 300, 3, 300, 300, 1]
    runs = [
        {"x": strings([f"word {n}" for n in random(size, dtype="i4", high=900)])} for size in sizes
    ]
    assert_saved_model_matches(counting_table(tmp_path), QUERIES, *runs, QUERIES)


def test_a_table_is_reset_and_pickled_with_its_session(tmp_path, backend):
    model = tensorkiln.load(counting_table(tmp_path), backend=backend)

    def count(session):
        return session.run({"x": ["gone", "blue"]})["before"][1]

    assert [count(model), count(model)] == [4, 5]
    copy = pickle.loads(pickle.dumps(model))
    model.reset()
    assert [count(model), count(copy), count(copy)] == [4, 6, 7]


def test_a_dense_table_from_its_checkpoint(tmp_path):
    table = tf.lookup.experimental.DenseHashTable(tf.string, tf.float32, [0.0, -1.0], "<>", "<x>")
    table.insert(WORDS, random(5, 2))
    table.remove(tf.constant(["blue"]))
    path = save_function(
        lambda x: {"y": table.lookup(x), "n": table.size()}, tmp_path, table, x=TEXT
    )
    assert_saved_model_matches(path, QUERIES)
    OPS_RUN.add("MutableDenseHashTableV2")  # Its only inputs are constants.


@pytest.mark.parametrize("kind", ["MutableHashTable", "MutableHashTableOfTensors"])
def test_anonymous_tables(tmp_path, kind):
    shape = (2,) if kind.endswith("Tensors") else ()
    mutable = MutableTable(
        tf.string, tf.int32, tf.zeros(shape, tf.int32), experimental_is_anonymous=True
    )
    mutable.insert(WORDS, random(5, *shape, dtype="i4"))
    dense = tf.lookup.experimental.DenseHashTable(
        tf.string, tf.int32, 0, "<>", "<x>", experimental_is_anonymous=True
    )
    dense.insert(WORDS, random(5, dtype="i4"))
    entries = tf.lookup.KeyValueTensorInitializer(WORDS, np.arange(5))
    tables = [mutable, dense, tf.lookup.StaticHashTable(entries, 0, experimental_is_anonymous=True)]

    def function(x):
        return {f"y{i}": table.lookup(x) for i, table in enumerate(tables)}

    path = save_function(function, tmp_path, tables, x=TEXT)
    expected = {key: y.numpy() for key, y in function(tf.constant(QUERIES["x"])).items()}
    assert_runs_match(path, [QUERIES], [expected])
    OPS_RUN.update([f"Anonymous{kind}", "AnonymousHashTable", "AnonymousMutableDenseHashTable"])


def test_the_oldest_ops(tmp_path):
    ops, types = tf.raw_ops, {"key_dtype": tf.string, "value_dtype": tf.int64}
    (tmp_path / "words.txt").write_text("grün\nblue\n")
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.string, (None,))
        file = tf.constant(str(tmp_path / "words.txt"))
        entries = {"keys": WORDS, "values": np.arange(5)}
        tables = [ops.HashTable(**types), ops.HashTable(**types), ops.MutableHashTable(**types)]
        wide = ops.MutableHashTableOfTensors(**types, value_shape=(1,))
        fill = tf.group(
            ops.InitializeTable(table_handle=tables[0], **entries),
            ops.InitializeTableFromTextFile(
                table_handle=tables[1], filename=file, key_index=-2, value_index=-1
            ),
            ops.LookupTableImport(table_handle=tables[2], **entries),
            ops.LookupTableInsert(table_handle=wide, keys=WORDS, values=np.arange(5)[:, None]),
        )
        outputs = {
            f"y{i}": ops.LookupTableFind(table_handle=table, keys=x, default_value=np.int64(-1))
            for i, table in enumerate(tables[:3])
        }
        outputs["size"] = ops.LookupTableSize(table_handle=tables[1])
        values = ops.LookupTableExport(table_handle=wide, Tkeys=tf.string, Tvalues=tf.int64)[1]
        outputs["sum"] = tf.reduce_sum(values, (0, 1))
        save_session(
            session, tmp_path / "saved", {"x": x}, outputs, main_op=fill, assets_collection=[file]
        )
    assert_saved_model_matches(tmp_path / "saved", QUERIES)
    # The init op ran these.
    OPS_RUN.update(["InitializeTable", "InitializeTableFromTextFile"])
    OPS_RUN.update(["LookupTableImport", "LookupTableInsert"])


def test_variables_of_strings(tmp_path):
    names, last = tf.Variable(WORDS), tf.Variable(["nothing", "yet"])

    def function(x):
        before = tf.identity(last)
        last.assign(x[:2] + names[4])
        return {"before": before, "name": tf.gather(names, tf.strings.length(x) % 5)}

    path = save_function(function, tmp_path, [names, last], x=TEXT)
    assert_saved_model_matches(path, QUERIES, {"x": WORDS}, QUERIES)
