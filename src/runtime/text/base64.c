// Base64 in the alphabet that is safe in a URL, which is TensorFlow's.

#include "runtime/text/text.h"

// (strings) -> Base64. Settings: whether it is padded.
KILN_DEFINE_ROUTINE(encode_base64) {
  const char* letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string text = kiln_element(job);
    for (size_t start = 0; start < text.size; start += 3) {
      const size_t count = text.size - start < 3 ? text.size - start : 3;
      uint32_t bits = 0;
      for (size_t i = 0; i < count; ++i) {
        bits |= (uint32_t)(unsigned char)text.data[start + i] << (16 - (8 * i));
      }
      char group[4] = {'=', '=', '=', '='};
      for (size_t i = 0; i <= count; ++i) {
        group[i] = letters[(bits >> (18 - (6 * i))) & 63];
      }
      kiln_append(job, kiln_span(group, job->settings[0] ? 4 : count + 1));
    }
    KILN_OUT(uint64_t, 0)[job->element] = kiln_close_string(job);
  }
}

// -1 for a letter that is not of the alphabet.
static int kiln_base64_digit(char c) {
  if ((c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z')) {
    return c >= 'a' ? c - 'a' + 26 : c - 'A';
  }
  if (c >= '0' && c <= '9') {
    return c - '0' + 52;
  }
  return c == '-' ? 62 : (c == '_' ? 63 : -1);
}

// (Base64, padded or not) -> strings.
KILN_DEFINE_ROUTINE(decode_base64) {
  KILN_FOR_EACH_ELEMENT {
    struct kiln_string text = kiln_element(job);
    if (text.size > 0 && text.size % 4 == 0 && text.data[text.size - 1] == '=') {
      text.size -= text.data[text.size - 2] == '=' ? 2 : 1;
    }
    if (text.size % 4 == 1) {
      kiln_reject_element(job, "no Base64 has the length of '@'");
    }
    char* to = kiln_extend(job, (text.size / 4 * 3) + (text.size % 4 * 3 / 4));
    uint32_t bits = 0;
    for (size_t i = 0; to != NULL && i < text.size; ++i) {
      const int digit = kiln_base64_digit(text.data[i]);
      if (digit < 0) {
        kiln_reject(job, "byte # is '@', which web-safe Base64 does not have",
                    kiln_span(text.data + i, 1), (int64_t)i, 0);
        return;
      }
      bits = (bits << 6) | (uint32_t)digit;
      if (i % 4 > 0) {
        *to++ = (char)(bits >> (6 - (2 * (i % 4))));
      }
    }
    KILN_OUT(uint64_t, 0)[job->element] = kiln_close_string(job);
  }
}
