// WAV files of 16-bit samples, which are all that TensorFlow's DecodeWav takes.

#include "runtime/text/text.h"

static uint32_t kiln_wav_number(const char* bytes, size_t size) {
  uint32_t number = 0;
  memcpy(&number, bytes, size);
  return number;
}

// The content of the first chunk of this name, or nothing if it fails the job.
static struct kiln_string kiln_find_chunk(struct kiln_job* job, const char* name) {
  struct kiln_string rest = kiln_element(job);
  if (rest.size < 12 || memcmp(rest.data, "RIFF", 4) != 0 ||
      memcmp(rest.data + 8, "WAVE", 4) != 0) {
    kiln_reject_element(job, "it is not a WAV file");
    return kiln_span("", 0);
  }
  for (rest = kiln_after(rest, 12); rest.size >= 8;) {
    const size_t size = kiln_wav_number(rest.data + 4, 4);
    if (size > rest.size - 8) {
      break;
    }
    if (memcmp(rest.data, name, 4) == 0) {
      return kiln_span(rest.data + 8, size);
    }
    rest = kiln_after(rest, 8 + size);
    rest = kiln_after(rest, rest.size > 0 ? size % 2 : 0);
  }
  kiln_reject(job, "the WAV file is truncated, or has no chunk '@'", kiln_span(name, 4), 0, 0);
  return kiln_span("", 0);
}

// (a scalar file) -> Float32[samples, channels], or when it measures the file's samples, channels
// and rate. The second input of the other call is the wanted channels. Samples past the file's are
// zero, and channels past its own repeat the last.
KILN_DEFINE_ROUTINE(decode_wav) {
  const struct kiln_string format = kiln_find_chunk(job, "fmt ");
  const struct kiln_string data = kiln_find_chunk(job, "data");
  const int64_t channels = format.size < 16 ? 0 : kiln_wav_number(format.data + 2, 2);
  if (channels == 0 || kiln_wav_number(format.data, 2) != 1 ||
      kiln_wav_number(format.data + 14, 2) != 16) {
    kiln_reject_element(job, "the WAV file does not hold plain samples of 16 bits");
    return;
  }
  const int64_t samples = (int64_t)data.size / (2 * channels);
  if (job->measures) {
    const int64_t sizes[] = {samples, channels, kiln_wav_number(format.data + 4, 4)};
    memcpy(KILN_OUT(int64_t, 0), sizes, sizeof(sizes));
    return;
  }
  const int64_t wanted = *KILN_IN(int64_t, 1);
  float* to = KILN_OUT(float, 0);
  for (int64_t sample = 0; sample * wanted < job->outputs[0].count; ++sample) {
    for (int64_t channel = 0; channel < wanted; ++channel) {
      int16_t value = 0;
      if (sample < samples) {
        const int64_t index = (sample * channels) + (channel < channels ? channel : channels - 1);
        memcpy(&value, data.data + (2 * index), 2);
      }
      *to++ = (float)value / 32768;
    }
  }
}
