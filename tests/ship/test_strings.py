"""Libraries that work on strings."""

import runpy
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import strings
from differential import trace
from stored_models import save_function

EXAMPLE = Path(__file__).parents[2] / "examples" / "sentence"
STRICT = ("-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror")
TEXT = tf.TensorSpec((None,), tf.string)


@pytest.fixture(scope="module")
def topic_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("topic") / "topic.keras"
    runpy.run_path(str(EXAMPLE / "train_topics.py"))["train"]().save(path)
    return path


@pytest.mark.parametrize("file", ["libtopic.so", "libtopic.a", "topic.c"])
def test_the_example(kiln, shell, topic_model, file):
    kiln("compile", topic_model, "--shape", "sentence=1", "-o", file)
    shell("cc", *STRICT, "-I.", EXAMPLE / "classify.c", f"./{file}", "-lm", "-o", "classify")
    answers = shell("./classify", "Will there be SNOW, or rain?", "Eggs, butter, salt", "a goal!")
    assert answers.split()[::2] == ["weather", "cooking", "sport"]


def needs(shell, library):
    lines = shell("readelf", "-d", library).splitlines()
    return {line.split("[")[1].split(".")[0] for line in lines if "NEEDED" in line}


def test_a_library_holds_only_its_routines(kiln, shell, tmp_path):
    path = trace(tf.strings.lower, strings(["A"])).save(tmp_path / "m.pb")
    for file in ("libm1.so", "libm1.a"):
        kiln("compile", path, "-o", file)
        names = [
            word.rpartition("text_")[2] for word in shell("nm", file).split() if "text_" in word
        ]
        assert sorted(names) == ["ascii_case", "give_strings", "take_strings"]
    assert needs(shell, "libm1.so") == {"libc", "libm", "libpthread"}


def test_a_library_that_decodes_images_needs_and_exports_no_more(kiln, shell, tmp_path):
    path = trace(tf.io.decode_png, strings("")).save(tmp_path / "m.pb")
    kiln("compile", path, "-o", "libpicture.so")
    assert needs(shell, "libpicture.so") == {"libc", "libm", "libpthread"}
    exported = shell("nm", "-D", "--defined-only", "-j", "libpicture.so").split()
    assert all(name.startswith("picture_") for name in exported)
    kiln("compile", path, "-o", "libpicture.a")
    (tmp_path / "main.c").write_text(
        '#include "picture.h"\nint main(void) { picture_session* s; return picture_create(0, &s); }'
    )
    shell("cc", "main.c", "libpicture.a", "-lm", "-o", "main")
    shell("./main")
    refusal = kiln("compile", path, "--target", "aarch64", "-o", "libarm.so", status=1)
    assert "only for its own architecture" in refusal.stderr


def test_strings_need_a_heap(kiln, tmp_path):
    path = trace(tf.strings.lower, strings(["A"])).save(tmp_path / "m.pb")
    refusal = kiln("compile", path, "--no-heap", "-o", "m.c", status=1)
    assert "needs a heap, because it works on strings" in refusal.stderr


def test_generated_c_with_every_routine_is_strict_c_and_cpp(kiln, shell, tmp_path):
    def function(x):
        features = {"a": tf.io.FixedLenFeature((), tf.float32)}
        return (
            tf.strings.regex_replace(tf.strings.lower(tf.strings.strip(x), "utf-8"), "a", "b"),
            [tf.strings.split(x), tf.io.decode_csv(x, [0]), tf.io.encode_base64(x)],
            [tf.io.parse_example(x, features), tf.audio.decode_wav(x[0])],
            tf.reshape(tf.io.parse_tensor(x[0], tf.int32), [-1]),
        )

    kiln("compile", trace(function, strings(["A"])).save(tmp_path / "m.pb"), "-o", "all.c")
    shell("cc", *STRICT, "-fsyntax-only", "all.c")
    shell("c++", "-xc++", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "all.c")


def test_strings_and_a_table_on_arm(tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.5)

    def function(x):
        words = tf.strings.split(tf.strings.regex_replace(x, r"\pP", "")).values
        table.insert(words, table.lookup(words) + 1)
        return {"y": words + "=" + tf.as_string(table.lookup(words), precision=1)}

    path = save_function(function, tmp_path, table, x=TEXT)
    model = tensorkiln.load(path, target="aarch64", runner=["qemu-aarch64"])
    assert model(["«né», b\0"]).tolist() == ["né=1.5".encode(), b"b\0=1.5"]
    assert model(["", "né"]).tolist() == ["né=2.5".encode()]


def test_signatures_of_one_library_share_a_table(kiln, shell, tmp_path):
    module = tf.Module()
    module.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.string, "none")

    def store(x):
        module.table.insert([np.int64(1)], x)
        return {"size": module.table.size()}

    signatures = {
        "store": tf.function(store, autograph=False).get_concrete_function(TEXT),
        "plain": tf.function(tf.where).get_concrete_function(tf.TensorSpec((None,))),
        "fetch": tf.function(lambda: module.table.lookup(np.int64(1))).get_concrete_function(),
    }
    tf.saved_model.save(module, str(tmp_path / "saved"), signatures)
    kiln("compile", "saved", *(f"--signature={key}" for key in signatures), "-o", "libm.a")
    (tmp_path / "main.c").write_text(r"""
        #include <stdio.h>
        #include "m.h"
        static void fetch(m_session* session) {
          m_string text;
          m_tensor output = m_signature_output(M_FETCH_SIGNATURE, 0, &text);
          m_run_signature(session, M_FETCH_SIGNATURE, NULL, &output);
          puts(text.data);
        }
        int main(void) {
          m_session* session;
          m_create(NULL, &session);
          m_string text = {"kept, cut", 4};
          static float reals[5000] = {1};
          int64_t size;
          m_tensor input = {&text, 1, {1}}, output = {&size, 0, {0}}, other = {reals, 1, {5000}};
          m_run_signature(session, M_STORE_SIGNATURE, &input, &output);
          m_run_signature(session, M_PLAIN_SIGNATURE, &other, &output);
          fetch(session);
          text.data = NULL;
          output.data = &size;
          m_run_signature(session, M_STORE_SIGNATURE, &input, &output);
          puts(m_error_message(session));
          m_reset(session);
          fetch(session);
          m_destroy(session);
        }""")
    shell("cc", "main.c", "libm.a", "-lm", "-o", "main")
    assert shell("./main").splitlines() == [
        "kept",
        "input 'x', element 0: the string has a size but no data",
        "none",
    ]
