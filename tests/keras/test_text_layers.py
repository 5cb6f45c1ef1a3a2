"""Layers that turn text and other categories into ids."""

import zipfile

import numpy as np
import pytest

import tensorkiln
from checks import strings
from keras_models import GENERATIONS, answer, assert_file_gives, assert_matches_keras, save

TEXTS = strings(["The cat sat; THE cat ran!", "", "a dog's naïve  day", "the unheard-of end"])
COLOURS = strings([["red", "", "teal"], ["grün", "red", "[UNK]"]])
NUMBERS = np.int64([[7, 0, -3], [1 << 40, 7, 12]])
MODES = ["int", "multi_hot", "count", "tf_idf"]

pytestmark = pytest.mark.parametrize("generation", GENERATIONS)


def model_of(generation, function, *inputs):
    framework = GENERATIONS[generation]
    tensors = [
        framework.Input(x.shape[1:], dtype="string" if x.dtype == object else x.dtype.name)
        for x in inputs
    ]
    return framework.Model(tensors, function(framework.layers, *tensors))


def check(generation, function, *inputs, containers=(".keras",)):
    assert_matches_keras(model_of(generation, function, *inputs), *inputs, containers=containers)


def adapted(layer, data):
    layer.adapt(data)
    return layer


def test_text_vectorization(generation):
    settings = [
        *[{"output_mode": mode, "ngrams": 2} for mode in MODES],
        {"output_sequence_length": 4, "standardize": "lower"},
        {"split": "character", "standardize": None, "max_tokens": 9},
        {"split": None, "standardize": "strip_punctuation"},
        {"output_mode": "count", "ngrams": (1, 3), "max_tokens": 40, "pad_to_max_tokens": True},
    ]
    check(
        generation,
        lambda layers, x: [
            adapted(layers.TextVectorization(**each), TEXTS[[0, 2]])(x) for each in settings
        ],
        TEXTS[:, None],
    )


def test_a_vocabulary_in_the_config(generation):
    def function(layers, x):
        weighted = {"output_mode": "tf_idf", "idf_weights": [0.5, 2.0]}
        return [
            layers.TextVectorization(vocabulary=["", "[UNK]", "cat", "naïve"])(x),
            layers.TextVectorization(vocabulary=["the", "cat"], **weighted)(x),
        ]

    check(generation, function, TEXTS)


@pytest.mark.parametrize(
    ("kind", "x", "mask"), [("StringLookup", COLOURS, ""), ("IntegerLookup", NUMBERS, 0)]
)
def test_lookups(generation, kind, x, mask):
    def function(layers, tensor, column):
        lookup = getattr(layers, kind)
        known = [
            token.decode() if isinstance(token, bytes) else token for token in x[:, 0].tolist()
        ]
        results = [
            adapted(lookup(output_mode=mode, mask_token=mask, num_oov_indices=3), x[:, :1])(tensor)
            for mode in MODES
        ]
        return [
            *results,
            lookup(vocabulary=known, output_mode="one_hot")(column),
            lookup(vocabulary=known, num_oov_indices=0)(column),
            lookup(vocabulary=known, mask_token=mask, invert=True)(results[0]),
        ]

    check(generation, function, x, x[:, :1])


def test_hashing_and_crossing(generation):
    def function(layers, words, numbers):
        return [
            layers.Hashing(1000)(words),
            layers.Hashing(50, mask_value=7, salt=[1, 2])(numbers),
            layers.Hashing(5, mask_value="red", salt=9, output_mode="count")(words),
            layers.Hashing(5, output_mode="one_hot")(numbers),
            layers.HashedCrossing(1000)([words, numbers]),
            layers.HashedCrossing(4, output_mode="one_hot")([numbers, words]),
        ]

    check(generation, function, COLOURS[:, :1], NUMBERS[:, :1], containers=(".keras", ".h5"))


def test_a_vocabulary_as_people_leave_it(generation, tmp_path):
    model = model_of(
        generation, lambda layers, x: adapted(layers.StringLookup(), COLOURS[1, :2])(x), COLOURS
    )
    folder = tmp_path / "unpacked"
    zipfile.ZipFile(save(model)).extractall(folder)
    [file] = folder.rglob("vocabulary.txt")
    clean = file.read_bytes()
    for content in (clean, clean.replace(b"\n", b"\r\n"), clean + b"\n", b"\xef\xbb\xbf" + clean):
        file.write_bytes(content)
        assert_file_gives(folder, [COLOURS], answer(model, COLOURS))
    for content, message in [
        (clean.decode().encode("cp1252"), "not UTF-8"),
        (clean + b"\nmore", "lists 3 tokens, but had 2"),
    ]:
        file.write_bytes(content)
        with pytest.raises(tensorkiln.Error, match=message):
            tensorkiln.load(folder)(COLOURS)
    file.unlink()
    with pytest.raises(tensorkiln.Error, match="lacks the vocabulary"):
        tensorkiln.load(folder)(COLOURS)


def test_a_token_that_has_no_index(generation):
    model = model_of(
        generation,
        lambda layers, x: layers.StringLookup(vocabulary=["red"], num_oov_indices=0)(x),
        COLOURS,
    )
    with pytest.raises(tensorkiln.Error, match="not in the vocabulary"):
        tensorkiln.load(save(model))(COLOURS)
