"""Trains a toy model that says what a sentence is about, and saves it with its vocabulary."""

import argparse

import keras
import numpy as np

# Written by a language model, for this example.
SENTENCES = {
    "cooking": [
        "Bake the bread in a hot oven.",
        "Add salt and pepper to the soup.",
        "Fry the onions in butter, then add the rice.",
        "This cake needs flour, eggs and sugar.",
    ],
    "sport": [
        "The team scored a late goal.",
        "She won the race and set a record.",
        "The match ended in a draw.",
        "Our coach wants the players to train harder.",
    ],
    "weather": [
        "Heavy rain is expected tomorrow.",
        "A cold wind will bring snow.",
        "The sun came out after the storm.",
        "Fog and clouds will clear by noon.",
    ],
}


def train() -> keras.Model:
    keras.utils.set_random_seed(0)
    texts = [text for group in SENTENCES.values() for text in group]
    labels = np.array([number for number, group in enumerate(SENTENCES.values()) for _ in group])
    words = keras.layers.TextVectorization(output_mode="multi_hot")
    words.adapt(texts)
    classifier = keras.Sequential([keras.layers.Dense(len(SENTENCES), activation="softmax")])
    classifier.compile(keras.optimizers.Adam(0.1), "sparse_categorical_crossentropy")
    classifier.fit(words(texts), labels, epochs=30, verbose=0)

    sentence = keras.Input((), dtype="string", name="sentence")
    scores = classifier(words(sentence))
    names = keras.layers.StringLookup(vocabulary=list(SENTENCES), num_oov_indices=0, invert=True)
    return keras.Model(sentence, [names(keras.ops.argmax(scores, -1)), keras.ops.max(scores, -1)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the .keras file to write")
    train().save(parser.parse_args().path)
