import ctypes
import struct
import wave

import numpy as np
import pytest

from checks import random
from sample_models import write_identity, write_tflite

LENGTH = 50
# libsndfile's codes for a container and an encoding.
FORMATS = {
    "pcm24.wav": 0x010003,
    "float.wav": 0x010006,
    "extensible.wav": 0x130002,
    "aiff.sound": 0x020002,
    "flac.sound": 0x170002,
    "vorbis.sound": 0x200060,
    "opus.sound": 0x200064,
}
LOSSY = {"vorbis.sound", "opus.sound"}


@pytest.fixture
def write_wav(tmp_path):
    """Writes sound.wav, and returns its samples from -1 to 1."""

    def write(channels=1):
        stored = random(LENGTH, channels, dtype=np.int16, low=-32768, high=32767)
        stored[:2] = [[-32768], [32767]]
        with wave.open(str(tmp_path / "sound.wav"), "wb") as file:
            file.setparams((channels, 2, 8000, 0, "NONE", ""))
            file.writeframes(stored.tobytes())
        return stored / np.float32(32768)

    return write


@pytest.fixture
def hear(kiln_run, tmp_path):
    def run(shape, dtype=np.float32, file="sound.wav", words=()):
        model = write_identity(tmp_path / "echo.pb", dtype, shape)
        return kiln_run(model, "--input", file, "--backend", "reference", *words)["y:0"]

    return run


@pytest.fixture
def refusal(kiln, tmp_path):
    def run(shape, dtype=np.float32, file="sound.wav", words=()):
        model = write_identity(tmp_path / "echo.pb", dtype, shape)
        return kiln("run", model, "--input", file, *words, status=1).stderr

    return run


def write_tone(path, code):
    """Three seconds of a mono tone."""
    samples = np.float32(0.5 * np.sin(np.arange(48000) / 7))
    library = ctypes.CDLL("libsndfile.so.1")
    library.sf_open.restype = ctypes.c_void_p
    info = ctypes.create_string_buffer(struct.pack("qiiiii", 0, 16000, 1, code, 0, 0), 32)
    file = ctypes.c_void_p(library.sf_open(bytes(path), 0x20, info))
    count = ctypes.c_int64(len(samples))
    assert library.sf_writef_float(file, samples.ctypes, count) == len(samples)
    library.sf_close(file)
    return samples


def test_samples_are_tensorflows(hear, write_wav, tmp_path):
    import tensorflow as tf

    write_wav(channels=2)
    expected = tf.audio.decode_wav((tmp_path / "sound.wav").read_bytes()).audio.numpy()
    np.testing.assert_array_equal(hear((None, 2)), expected, strict=True)


@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        ((LENGTH,), (LENGTH,)),
        ((None,), (LENGTH,)),
        ((None, LENGTH), (1, LENGTH)),
        ((None, None), (1, LENGTH)),
        ((None, 1), (LENGTH, 1)),
        ((None, None, 1), (1, LENGTH, 1)),
        ((1, 1, LENGTH), (1, 1, LENGTH)),
        ((None, LENGTH, None), (1, LENGTH, 1)),
    ],
)
def test_shapes_of_one_channel(hear, write_wav, declared, shape):
    samples = write_wav()
    np.testing.assert_array_equal(hear(declared), samples.reshape(shape), strict=True)


def test_channels_last_or_first(hear, write_wav):
    samples = write_wav(channels=2)
    np.testing.assert_array_equal(hear((None, None, 2)), samples[None], strict=True)
    np.testing.assert_array_equal(hear((1, 2, None)), samples.T[None], strict=True)
    np.testing.assert_array_equal(hear((2, LENGTH)), samples.T, strict=True)


def test_types(hear, refusal, write_wav):
    samples = write_wav()[:, 0]
    np.testing.assert_array_equal(hear((None,), np.int16), np.int16(samples * 32768), strict=True)
    np.testing.assert_array_equal(hear((None,), np.float64), np.float64(samples), strict=True)
    assert "int32[?], which does not take a sound" in refusal((None,), np.int32)


def test_a_quantised_input(kiln_run, write_wav, tmp_path):
    samples = write_wav()
    model = write_tflite(tmp_path / "double.tflite", lambda x: x + x, (1, LENGTH), np.int8)
    stored = kiln_run(model, "--input", "sound.wav", "--output", "x")["x"]
    np.testing.assert_allclose(stored, samples.T * 127.5, atol=1.5)


@pytest.mark.parametrize(
    ("channels", "shape"),
    [
        (1, (1, LENGTH + 1)),
        (1, (None, LENGTH - 1)),
        (1, (None, 2)),
        (1, (2, LENGTH // 2)),
        (2, (None,)),
        (2, (1, 2 * LENGTH)),
        (2, (None, LENGTH)),
        (2, (None, None)),
    ],
)
def test_a_sound_is_not_cut_padded_or_mixed(refusal, write_wav, channels, shape):
    write_wav(channels)
    assert f"'sound.wav' has {channels} channel(s) of {LENGTH} samples" in refusal(shape)


@pytest.mark.parametrize("declared", [(1, None, None), None])
def test_the_hint_settles_an_ambiguous_layout(hear, refusal, write_wav, declared):
    samples = write_wav(channels=2)
    last, first = refusal(declared).partition("hint: give ")[2].split(" or ")
    np.testing.assert_array_equal(hear(declared, words=last.split()), samples[None])
    np.testing.assert_array_equal(hear(declared, words=first.split()), samples.T[None])


@pytest.mark.parametrize("name", FORMATS)
def test_other_formats(hear, tmp_path, name):
    samples = write_tone(tmp_path / name, FORMATS[name])
    error = hear((None,), file=name) - samples
    assert np.sqrt(np.mean(error**2)) < (0.02 if name in LOSSY else 1e-4)


@pytest.mark.parametrize("name", FORMATS)
def test_a_truncated_sound_is_refused(refusal, tmp_path, name):
    write_tone(tmp_path / name, FORMATS[name])
    whole = (tmp_path / name).read_bytes()
    for length in (20, len(whole) * 3 // 4, len(whole) - 4):
        (tmp_path / name).write_bytes(whole[:length])
        assert f"cannot read the sound '{name}'" in refusal((None,), file=name)


@pytest.mark.parametrize("name", ["flac.sound", "vorbis.sound", "opus.sound"])
def test_a_failed_checksum_is_refused(refusal, tmp_path, name):
    write_tone(tmp_path / name, FORMATS[name])
    whole = (tmp_path / name).read_bytes()
    for position in (len(whole) * 3 // 4, len(whole) - 10):
        content = bytearray(whole)
        content[position] ^= 16
        (tmp_path / name).write_bytes(content)
        assert f"cannot read the sound '{name}'" in refusal((None,), file=name)


@pytest.mark.parametrize("size", [0x7FFFF000, 0xFFFFFFFF])
def test_a_wav_file_that_was_written_to_a_pipe(hear, write_wav, tmp_path, size):
    samples = write_wav()
    content = bytearray((tmp_path / "sound.wav").read_bytes())
    for offset in (4, 40):
        struct.pack_into("<I", content, offset, size)
    (tmp_path / "sound.wav").write_bytes(content)
    np.testing.assert_array_equal(hear((None, 1)), samples)


def test_a_sound_past_the_limit_is_refused(refusal, write_wav):
    write_wav()
    assert "tensor_bytes" in refusal((None,), words=["--limit", f"tensor_bytes={LENGTH}"])


def test_ogg_streams_in_a_chain_are_refused(refusal, tmp_path):
    path = tmp_path / "chain"
    write_tone(path, FORMATS["vorbis.sound"])
    path.write_bytes(path.read_bytes() * 2)
    assert "several streams" in refusal((None,), file="chain")
