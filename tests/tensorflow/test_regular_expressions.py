"""Compiled patterns against TensorFlow, which runs RE2."""

import os
import random

import pytest
import tensorflow as tf

import tensorkiln
from differential import assert_matches_tensorflow, strings, trace

TEXTS = strings(
    [
        "",
        "Hello, World! It's 12:30 -- visit http://a.b/c?d=1\nSecond line_2\n",
        "<br />ÀÉ straße ΣΑΣ K 日本語 🙂 {2} a.b",
        "aaa abab ba",
        b"\xff\xc3a\xe0\x80\x80\xed\xa0\x80\xf4\x90\x80\x80\0z",
    ]
)
PATTERNS = [
    r"""[!"#$%&()\*\+,-\./:;<=>?@\[\\\]^_`{|}~\']""",
    r"<[^>]*>",
    r"\s+",
    r"\w+://\S+",
    r"(\d+):(\d+)",
    r"\b",
    r"\B",
    r"^",
    r"$",
    r"(?m)^|$",
    r"(?s).",
    r".",
    r"\C",
    r"[^\x00-\x7f]",
    r"\pL+",
    r"\p{Greek}",
    r"[^\PL]",
    r"(?i)straSSe|k|\x{3c3}",
    r"[[:punct:][:digit:]]",
    r"[]a]",
    r"[^]a]",
    r"\Qa.b\E+",
    r"a{2}",
    r"a{,2}",
    r"a{1,2}?",
    r"(?U)a+",
    r"(?P<n>a)|(b)",
    r"a*",
    r"(a|ab)(c|bcd)?",
    r"\x41|\101|\x{65e5}",
    r"\Aa|a\z",
    r"(?i:h)e(?-i)l",
    r"(|a)*",
    r"(a*)+",
    r"()",
    r"\n|\t",
]


def match_all(patterns):
    def function(x):
        return [
            (
                tf.strings.regex_full_match(x, f"(?s:.*)(?:{pattern})"),
                tf.strings.regex_replace(x, f"({pattern})", r"<\1\\\0>"),
                tf.strings.regex_replace(x, f"(?:{pattern})()", r"[\1]", replace_global=False),
            )
            for pattern in patterns
        ]

    return function


def test_the_syntax():
    assert_matches_tensorflow(match_all(PATTERNS), TEXTS)


def random_pattern(generator, depth):
    kind = generator.randrange(8 if depth else 1)
    parts = [random_pattern(generator, depth - 1) for _ in range(2)] if kind else []
    repeat = generator.choice(["*", "+", "?", "{2}", "{0,2}", "{1,}"]) + generator.choice(["", "?"])
    atom = generator.choice(["a", "b", "é", ".", "[ab]", "[^a]", r"\b", "^", "$", ""])
    forms = [atom, "{}{}", "{}{}", "(?:{}|{})", "({}|{})", "({}{})", "(?:{})@", "({})@"]
    return forms[kind].format(*parts).replace("@", repeat)


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILN_REGEX_SEEDS", "2"))))
def test_random_patterns(seed):
    generator = random.Random(seed)
    texts = ["".join(generator.choices("aaabbé ", k=size % 9)) for size in range(60)]
    patterns = [random_pattern(generator, 3) for _ in range(60)]
    assert_matches_tensorflow(match_all(patterns), strings(texts))


def test_patterns_that_are_tensors():
    def function(x, pattern, rewrite):
        return tf.strings.regex_replace(x, pattern, rewrite), tf.strings.regex_full_match(
            x, pattern
        )

    assert_matches_tensorflow(function, TEXTS, strings("(a+) .*"), strings(r"\1"))


def test_a_group_that_the_pattern_lacks_changes_nothing():
    assert_matches_tensorflow(lambda x: tf.strings.regex_replace(x, "a", r"\2"), TEXTS)


def test_a_pattern_that_would_make_plain_backtracking_take_for_ever():
    def function(x):
        return tf.strings.regex_full_match(x, "(a*)*b"), tf.strings.regex_replace(x, "a*b|a", "-")

    assert_matches_tensorflow(function, strings(["a" * 20_000]))


@pytest.mark.parametrize(
    ("pattern", "rewrite", "message"),
    [("(a", "", "missing \\)"), ("a", "\\n", "replacement"), ("(" * 300 + ")" * 300, "", "nest")],
)
def test_bad_patterns(tmp_path, pattern, rewrite, message):
    traced = trace(lambda x: tf.strings.regex_replace(x, pattern, rewrite), TEXTS)
    with pytest.raises(tensorkiln.Error, match=message):
        tensorkiln.load(traced.save(tmp_path / "model.pb"))(TEXTS)
