"""Ops on the text of strings, and strings in ops that only move them."""

import unicodedata

import numpy as np
import pytest
import tensorflow as tf

from differential import assert_fails_like_tensorflow, assert_matches_tensorflow, random, strings

TEXTS = strings(
    [
        "The quick  brown fox",
        "",
        " \t leading, and trailing \n",
        "naïve Ωμέγα 日本語 🙂",
        b"nul\0inside\0",
        b"\xff\xc3 not \xe2\x82 UTF-8\x80",
        ",,a,,b,",
        "long " * 700,
    ]
)
OPEN = [(None,)]
ops = tf.raw_ops


def test_lengths_case_and_stripping():
    def function(x):
        lengths = [tf.strings.length(x, unit) for unit in ("BYTE", "UTF8_CHAR")]
        cases = [f(x, code) for f in (tf.strings.lower, tf.strings.upper) for code in ("", "utf-8")]
        return lengths, cases, tf.strings.strip(x)

    assert_matches_tensorflow(function, TEXTS, shapes=OPEN)


def test_the_case_of_every_character():
    points = [*range(1, 0xD800), *range(0xE000, 0x20000), *range(0xE0000, 0xE0200)]
    texts = ["".join(f"{chr(point)} " for point in points)]
    # What lies around a sigma decides whether it ends a word. Newer marks depend on the version.
    older = [chr(point) for point in points if unicodedata.ucd_3_2_0.category(chr(point)) != "Cn"]
    older.remove("\u1734")  # Unicode 14 has changed its category.
    texts += ["".join(map(form.format, older)) for form in ("A{}Σ ", "{}Σ ", "AΣ{} ", "AΣ{}a ")]
    assert_matches_tensorflow(
        lambda x: (tf.strings.lower(x, "utf-8"), tf.strings.upper(x, "utf-8")), strings(texts)
    )


@pytest.mark.parametrize("unit", ["BYTE", "UTF8_CHAR"])
def test_substrings(unit):
    texts = strings([["naïve 🙂!é"], [b"\x80\x80abc\xffdefg"]])
    starts, lengths = np.meshgrid(np.arange(-7, 8), [-1, 0, 1, 3, 50])
    assert_matches_tensorflow(
        lambda x, a, b: (
            tf.strings.substr(x, a, b, unit=unit),
            tf.strings.substr(x, 1, 4, unit=unit),
        ),
        *(texts, starts.ravel(), np.where(starts < 0, abs(lengths), lengths).ravel()),
    )
    assert_fails_like_tensorflow(
        lambda x: tf.strings.substr(x, 3, 1, unit=unit),
        strings(["long enough", "no"]),
        match="input 'x0.*', element 1: the position 3 is outside 'no'",
    )


def test_splitting():
    def function(x, separator):
        old = [
            ops.StringSplit(input=x, delimiter=delimiter, skip_empty=skips)
            for delimiter in ("", ",", " ,")
            for skips in (False, True)
        ]
        new = [
            ops.StringSplitV2(input=x, sep=sep, maxsplit=most)
            for sep in ("", separator)
            for most in (-1, 1, 4)
        ]
        return old, new, ops.StringSplitV2(input=x, sep=",")

    assert_matches_tensorflow(function, TEXTS, strings(",,"), shapes=[(None,), ()])


@pytest.mark.parametrize("texts", [[], [""], ["  ", ""]])
def test_splitting_nothing(texts):
    assert_matches_tensorflow(lambda x: tf.strings.split(x).to_tensor(), strings(texts))


def test_joining():
    def function(x, y, ids):
        reduced = [
            ops.ReduceJoin(inputs=x, reduction_indices=axes, keep_dims=keeps, separator="-")
            for axes, keeps in [([0], False), ([-1], True), ([0, 2], False), ([2, 1, 0], True)]
        ]
        segments = tf.strings.unsorted_segment_join(x, ids, 4, "+")
        return reduced, segments, tf.strings.join([x, y, x], ", "), x + y, y + x[:, :1]

    assert_matches_tensorflow(
        function, TEXTS.reshape(2, 2, 2), strings("!"), np.int32([[2, 0], [2, 2]])
    )


@pytest.mark.parametrize(("pads", "keeps"), [(0, False), (0, True), (1, True), (-1, False)])
def test_ngrams(pads, keeps):
    def function(x, splits):
        return [
            ops.StringNGrams(
                data=x,
                data_splits=splits,
                separator="|",
                ngram_widths=widths,
                left_pad="<",
                right_pad=">",
                pad_width=pads,
                preserve_short_sequences=keeps,
            )
            for widths in ([1, 2, 3], [5])
        ]

    assert_matches_tensorflow(function, TEXTS, np.int32([0, 1, 1, 3, 8]))


@pytest.mark.parametrize("errors", ["replace", "ignore"])
@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16-BE", "UTF-16-LE", "UTF-32-BE", "latin1"])
def test_decoding_unicode(errors, encoding):
    good = ["aé€🙂\x01\ufffe".encode(encoding, "replace")]
    odd = [b"\xed\xa0\x80\xf0\x9f\x98", b"\xc0\x80\xf4\x90\x80\x80", b"\xd8\x00\x00a\xdc\x00\xd8"]

    def function(x):
        options = {"input": x, "input_encoding": encoding, "errors": errors}
        return (
            ops.UnicodeDecode(**options, Tsplits=tf.int32),
            ops.UnicodeDecodeWithOffsets(**options, replace_control_characters=True),
            [ops.UnicodeTranscode(**options, output_encoding=to) for to in ("UTF-8", "UTF-16-BE")],
        )

    assert_matches_tensorflow(function, strings([*good, *odd, *TEXTS[:6]]))


@pytest.mark.parametrize("errors", ["replace", "ignore"])
def test_encoding_unicode(errors):
    points = np.int32([65, 0, 0xE9, 0x20AC, 0x1F642, 0xFFFE, 0xFDD0, 0xD800, -1, 0x110000])
    assert_matches_tensorflow(
        lambda x, splits: [
            ops.UnicodeEncode(
                input_values=x, input_splits=splits, output_encoding=encoding, errors=errors
            )
            for encoding in ("UTF-8", "UTF-16-BE", "UTF-32-BE")
        ],
        *(points, np.int64([0, 5, 5, 10])),
    )


def test_strict_unicode():
    assert_fails_like_tensorflow(
        lambda x: tf.strings.unicode_decode(x, "UTF-8", "strict").values,
        strings(["fine", b"ab\xff"]),
        match="element 1: its encoding is not valid at byte 2",
    )


def test_numbers_as_text():
    reals = np.float32([0, -0.0, 1.5, -273.15, 1e-7, 3e38, np.inf, -np.inf, np.nan])
    integers = np.int64([0, -7, 123456, np.iinfo(np.int64).min])

    def function(x, n):
        floats = [{}, {"precision": 2}, {"scientific": True}, {"shortest": True, "precision": 3}]
        padded = [{"width": 12, "fill": fill} for fill in ("", "0", "-", "+", " ")]
        others = [tf.cast(n, dtype) for dtype in (tf.int8, tf.uint64, tf.bool)]
        return (
            [tf.as_string(x, **options) for options in floats + padded],
            [tf.as_string(n, **options) for options in padded],
            [
                tf.as_string(y)
                for y in [*others, tf.cast(x, tf.float64) * 1e200, tf.cast(x, tf.half)]
            ],
        )

    assert_matches_tensorflow(function, reals, integers)


def test_text_as_numbers():
    reals = "1 +1 1. .5 -1.25e3 1E+5 0x10 -0x1.8p1 inf -Infinity NaN 1e999 1e-999 16777217.01"
    assert_matches_tensorflow(
        lambda x, n: (
            [tf.strings.to_number(x, dtype) for dtype in (tf.float32, tf.float64)],
            [tf.strings.to_number(n, dtype) for dtype in (tf.int32, tf.int64)],
            [tf.strings.to_number(n[:3], dtype) for dtype in (tf.uint32, tf.uint64)],
        ),
        strings([*reals.split(), "\t2.5 \n", "0." + "0" * 500 + "1e500"]),
        strings(["010", "+5", " 2147483647 ", "-2147483648", "-0"]),
        tolerance=0,
    )


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        *[(text, tf.float32) for text in ("", ".", "1e", "+-1", "1,5", "1\0", "\x1b[2J")],
        *[("2147483648", tf.int32), ("1.0", tf.int64), ("9" * 30, tf.int64), ("-0", tf.uint32)],
    ],
)
def test_text_that_is_no_number(text, dtype):
    assert_fails_like_tensorflow(
        lambda x: tf.strings.to_number(x, dtype),
        strings(["1", text]),
        match=r"input 'x0.*', element 1: '[ -~]*' is not",
    )


def test_hashes_of_every_length():
    texts = strings([random(size, dtype=np.uint8, high=256).tobytes() for size in range(200)])

    def function(x):
        return (
            tf.strings.to_hash_bucket_fast(x, (1 << 62) + 1),
            tf.strings.to_hash_bucket_strong(x, 1 << 40, [-3, 1 << 50]),
            tf.strings.to_hash_bucket(x, 1_000_003),
            [tf.fingerprint(y) for y in (x, tf.reshape(x, (-1, 4)), tf.strings.length(x))],
        )

    assert_matches_tensorflow(function, texts)


def test_crosses():
    def function(words, numbers, dense):
        ragged = tf.RaggedTensor.from_row_splits(words, [0, 3, 3, 8])
        sparse = tf.sparse.from_dense(numbers)
        columns = [sparse, dense, ragged.to_sparse()]
        return (
            tf.sparse.cross(columns, separator="+"),
            tf.sparse.cross_hashed(columns),
            tf.sparse.cross_hashed([numbers, dense], 1000, hash_key=7),
            tf.ragged.cross([ragged, dense, sparse]),
            tf.ragged.cross_hashed([dense, sparse, ragged], 97),
            ops.SparseCross(
                indices=[],
                values=[],
                shapes=[],
                dense_inputs=[dense, dense],
                hashed_output=False,
                num_buckets=0,
                hash_key=0,
                out_type=tf.string,
                internal_type=tf.string,
            ),
        )

    numbers = np.int64([[5, 0, -7], [1, 0, 0], [0, 9, 0]])
    assert_matches_tensorflow(function, TEXTS, numbers, TEXTS[:6].reshape(3, 2))


@pytest.mark.parametrize("is_strong", [False, True])
def test_salted_crosses(is_strong):
    def function(numbers, words):
        parts = [tf.sparse.from_dense(x) for x in (numbers, words)]
        return ops.SparseCrossHashed(
            indices=[part.indices for part in parts],
            values=[part.values for part in parts],
            shapes=[part.dense_shape for part in parts],
            dense_inputs=[words] if is_strong else [numbers, words],  # TensorFlow would crash.
            num_buckets=1 << 40,
            strong_hash=is_strong,
            salt=[137, -5],
        )

    numbers = np.int64([[5, 0, -7], [(1 << 40) + 3, 0, 0], [0, 9, 0]])
    assert_matches_tensorflow(function, numbers, TEXTS[:6].reshape(3, 2))


def test_sets():
    def function(x, y):
        sparse = tf.sparse.from_dense(y)
        return (
            tf.sets.union(x, sparse),
            tf.sets.intersection(x, y),
            tf.sets.difference(tf.sparse.from_dense(x), sparse),
            tf.sets.size(sparse),
        )

    words = strings([b"", b"a", b"a\0", b"ab", b"b", b"\xff", b"B"])
    picks = np.random.default_rng(0).integers(len(words), size=(3, 11))
    assert_matches_tensorflow(function, words[picks[:, :6]], words[picks[:, 6:]])


def test_moving_and_comparing():
    def function(x, picks):
        names = tf.constant(["cat", "", "dog", "cat"])
        mixed = tf.concat([tf.gather(names, picks), x], 0)
        grid = tf.reshape(mixed, (-1, 2))
        return (
            [tf.transpose(grid), tf.tile(grid, (2, 1))[::-2], tf.pad(grid, [[1, 0], [0, 1]])],
            [tf.where(x == "", "none", x), grid[:, :1] != names, tf.zeros_like(x), names],
            [tf.fill((2, 2), x[0]), tf.one_hot(picks, 3, x[0], x[3]), tf.unstack(grid, axis=1)],
            [tf.unique_with_counts(mixed), tf.tensor_scatter_nd_update(x, picks[:, None], x[:4])],
        )

    assert_matches_tensorflow(function, TEXTS, np.int32([3, 1, 0, 2]), shapes=[(None,), (4,)])


def test_loops_branches_and_lists():
    def function(x):
        def tag(text):
            is_long = tf.strings.length(text) > 8
            return tf.cond(
                is_long, lambda: tf.strings.upper(text) + "!", lambda: tf.constant("short")
            )

        grown = tf.while_loop(
            lambda i, _: i < 12, lambda i, text: (i + 1, text + text), (0, x[6]), name="doubling"
        )
        return tf.map_fn(tag, x), grown

    assert_matches_tensorflow(function, TEXTS, shapes=OPEN)


def test_an_error_within_a_loop_names_the_element_of_the_batch():
    assert_fails_like_tensorflow(
        lambda x: tf.map_fn(tf.strings.to_number, x, tf.float32),
        strings(["1", "2", "three"]),
        match="input 'x0.*', element 2: 'three' is not a number",
    )
