import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from differential import assert_matches_tensorflow, random, trace


# One table, two and three factors, a short prime, and a prime that goes through a convolution.
@pytest.mark.parametrize("length", [1, 12, 120, 2048, 37, 2 * 131])
def test_fft_of_any_length(length):
    assert_matches_tensorflow(
        lambda z: (tf.signal.fft(z), tf.signal.ifft(z)), random(2, length, dtype=np.complex64)
    )


@pytest.mark.parametrize("length", [64, 75, 400, 2048, 4096])
def test_transforms_of_many_rows(length):
    def transforms(z):
        real = tf.math.real(z)
        return (
            tf.signal.fft(z),
            tf.signal.ifft(z),
            tf.signal.rfft(real),
            tf.signal.irfft(z, [length]),
        )

    assert_matches_tensorflow(
        transforms, random(9, length, dtype=np.complex64), shapes=[(None, length)]
    )


def test_fft_over_several_axes():
    transforms = [tf.signal.fft2d, tf.signal.ifft2d, tf.signal.fft3d, tf.signal.ifft3d]
    assert_matches_tensorflow(
        lambda z: [transform(z) for transform in transforms],
        random(2, 3, 4, 5, dtype=np.complex64),
        shapes=[(None, 3, 4, 5)],
    )


def test_real_fft_crops_and_pads():
    def transforms(x):
        return [
            tf.signal.rfft(x, [7]),
            tf.signal.rfft(x, [64]),
            tf.signal.rfft2d(x, [3, 10]),
            tf.signal.rfft3d(x, [4, 5, 6]),
        ]

    assert_matches_tensorflow(transforms, random(2, 3, 5, 9), shapes=[(None, 3, 5, 9)])


def test_inverse_real_fft_of_even_and_odd_lengths():
    def transforms(z):
        return [
            tf.signal.irfft(z, [8]),
            tf.signal.irfft(z, [7]),
            tf.signal.irfft(z, [40]),
            tf.signal.irfft2d(z, [3, 9]),
            tf.signal.irfft3d(z, [3, 4, 6]),
        ]

    assert_matches_tensorflow(transforms, random(2, 3, 4, 5, dtype=np.complex64))


def test_short_time_transform_of_open_length():
    assert_matches_tensorflow(
        lambda x: tf.abs(tf.signal.stft(x, 40, 16)), random(2, 200), shapes=[(2, None)]
    )


@pytest.mark.parametrize("length", [700, 100, 99])
def test_spectrogram(length):
    def spectrograms(samples):
        return [
            tf.raw_ops.AudioSpectrogram(
                input=samples, window_size=100, stride=30, magnitude_squared=squared
            )
            for squared in (False, True)
        ]

    assert_matches_tensorflow(spectrograms, random(length, 2), shapes=[(None, 2)])


def test_mfcc_with_the_sample_rate_as_an_input():
    def cepstra(power, rate):
        return [
            tf.raw_ops.Mfcc(spectrogram=power, sample_rate=rate),
            tf.raw_ops.Mfcc(
                spectrogram=power,
                sample_rate=rate,
                lower_frequency_limit=300,
                upper_frequency_limit=7600,
                filterbank_channel_count=10,
                dct_coefficient_count=10,
            ),
        ]

    assert_matches_tensorflow(cepstra, random(2, 3, 257, low=0, high=50), np.int32(16000))


def test_mfcc_with_too_few_bands_is_refused(tmp_path):
    def cepstrum(power):
        return tf.raw_ops.Mfcc(spectrogram=power, sample_rate=16000, filterbank_channel_count=4)

    power = random(1, 1, 257, low=0)
    path = trace(cepstrum, power).save(tmp_path / "model.pb")
    with pytest.raises(tensorkiln.Error, match="13 coefficients from 4 mel bands"):
        tensorkiln.load(path)(power)
