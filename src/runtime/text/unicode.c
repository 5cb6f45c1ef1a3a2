// Code points and their encodings. The setting for an encoding is the bytes of its unit, negative
// if they are big-endian, or 0 for Latin-1.

#include "runtime/text/text.h"

enum { KILN_ERRORS_FAIL, KILN_ERRORS_REPLACE, KILN_ERRORS_IGNORE };

static int kiln_is_surrogate(uint32_t point) {
  return (point >> 11) == (0xd800 >> 11);
}

static uint32_t kiln_read_unit(const char* bytes, int64_t encoding) {
  const int64_t size = encoding < 0 ? -encoding : encoding;
  uint32_t unit = 0;
  for (int64_t i = 0; i < size; ++i) {
    unit = (unit << 8) | (unsigned char)bytes[encoding < 0 ? i : size - 1 - i];
  }
  return unit;
}

// As kiln_read_utf8, in any encoding.
static int32_t kiln_read_point(struct kiln_string text, int64_t encoding, size_t* size) {
  if (encoding == 1) {
    return kiln_read_utf8(text, size);
  }
  *size = encoding == 0 ? 1 : (size_t)(encoding < 0 ? -encoding : encoding);
  if (*size > text.size) {
    *size = text.size;
    return -1;
  }
  const uint32_t unit = kiln_read_unit(text.data, encoding == 0 ? 1 : encoding);
  if (*size == 2 && (unit >> 10) == (0xd800 >> 10)) {
    const uint32_t second = text.size < 4 ? 0 : kiln_read_unit(text.data + 2, encoding);
    *size = text.size < 4 ? text.size : 2;
    if ((second >> 10) == (0xdc00 >> 10)) {
      *size = 4;
      return (int32_t)(0x10000 + ((unit & 0x3ff) << 10) + (second & 0x3ff));
    }
  }
  return unit > 0x10ffff || kiln_is_surrogate(unit) ? -1 : (int32_t)unit;
}

static void kiln_append_unit(struct kiln_job* job, uint32_t unit, int64_t encoding) {
  const int64_t size = encoding < 0 ? -encoding : encoding;
  char* to = kiln_extend(job, (size_t)size);
  for (int64_t i = 0; to != NULL && i < size; ++i) {
    to[encoding < 0 ? size - 1 - i : i] = (char)(unit >> (8 * i));
  }
}

static void kiln_append_point(struct kiln_job* job, uint32_t point, int64_t encoding) {
  if (encoding == 1 && point >= 0x80) {
    int trailing = 1 + (point >= 0x800) + (point >= 0x10000);
    kiln_append_unit(job, (0xff80U >> trailing) | (point >> (6 * trailing)), 1);
    while (trailing-- > 0) {
      kiln_append_unit(job, 0x80 | ((point >> (6 * trailing)) & 0x3f), 1);
    }
  } else if ((encoding == 2 || encoding == -2) && point >= 0x10000) {
    kiln_append_unit(job, 0xd800 + ((point - 0x10000) >> 10), encoding);
    kiln_append_unit(job, 0xdc00 + (point & 0x3ff), encoding);
  } else {
    kiln_append_unit(job, point, encoding);
  }
}

// (strings) -> rows of Int32 code points, and of the Int64 bytes at which they start. Settings: the
// encoding, what to do about errors, the replacement, and whether control characters are errors.
KILN_DEFINE_ROUTINE(decode_unicode) {
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string text = kiln_element(job);
    for (size_t place = 0, size = 0; place < text.size; place += size) {
      const int32_t point = kiln_read_point(kiln_after(text, place), job->settings[0], &size);
      const int is_bad = point < (job->settings[3] ? 0x20 : 0);
      if (point < 0 && job->settings[1] == KILN_ERRORS_FAIL) {
        kiln_reject(job, "its encoding is not valid at byte #", text, (int64_t)place, 0);
        return;
      }
      const int is_dropped = is_bad && job->settings[1] == KILN_ERRORS_IGNORE;
      const int64_t index = is_dropped ? -1 : kiln_add_to_row(job);
      if (index >= 0) {
        KILN_OUT(int32_t, 0)[index] = is_bad ? (int32_t)job->settings[2] : point;
        KILN_OUT(int64_t, 1)[index] = (int64_t)place;
      }
    }
    kiln_end_row(job);
  }
}

// (Int32 code points, Int64 splits) -> a string for each row. Settings: the
// encoding, what to do about errors, the replacement, and whether noncharacters are errors.
KILN_DEFINE_ROUTINE(encode_unicode) {
  const int64_t* splits = KILN_IN(int64_t, 1);
  for (; job->element < job->outputs[0].count && job->status == 0; ++job->element) {
    if (splits[job->element] < 0 || splits[job->element] > splits[job->element + 1] ||
        splits[job->element + 1] > job->inputs[0].count) {
      kiln_reject(job, "a row from # to # is not within the code points", kiln_span("", 0),
                  splits[job->element], splits[job->element + 1]);
      return;
    }
    for (int64_t i = splits[job->element]; i < splits[job->element + 1]; ++i) {
      const uint32_t point = KILN_IN(uint32_t, 0)[i];
      const int is_noncharacter = (point & 0xfffe) == 0xfffe || point - 0xfdd0 < 32;
      if (point <= 0x10ffff && !kiln_is_surrogate(point) &&
          !(job->settings[3] && is_noncharacter)) {
        kiln_append_point(job, point, job->settings[0]);
      } else if (job->settings[1] == KILN_ERRORS_FAIL) {
        kiln_reject(job, "# is not the code point of a character", kiln_span("", 0), (int32_t)point,
                    0);
      } else if (job->settings[1] == KILN_ERRORS_REPLACE) {
        kiln_append_point(job, (uint32_t)job->settings[2], job->settings[0]);
      } else if (point <= 0x10ffff) {
        // To ignore, TensorFlow lets through whatever the encoding can hold.
        const int fits = !kiln_is_surrogate(point) || job->settings[0] != 1;
        kiln_append_point(job, fits ? point : 0xfffd, job->settings[0]);
      }
    }
    KILN_OUT(uint64_t, 0)[job->element] = kiln_close_string(job);
  }
}

// The last row of an input whose first word is at most `point`. The first row has 0.
static const int32_t* kiln_find_row(const struct kiln_job* job, int64_t input, int64_t width,
                                    int32_t point) {
  const int32_t* rows = KILN_IN(int32_t, input);
  for (int64_t count = job->inputs[input].count / width; count > 1; count -= count / 2) {
    rows += rows[count / 2 * width] <= point ? count / 2 * width : 0;
  }
  return rows;
}

enum { KILN_UNCASED, KILN_CASED, KILN_CASE_IGNORABLE };

static int32_t kiln_casing_of(const struct kiln_job* job, int32_t point) {
  return point < 0 ? (int32_t)KILN_UNCASED : kiln_find_row(job, 2, 2, point)[1];
}

static int kiln_starts_cased(const struct kiln_job* job, struct kiln_string text) {
  int32_t casing = KILN_CASE_IGNORABLE;
  for (size_t size = 0; text.size > 0 && casing == KILN_CASE_IGNORABLE;) {
    casing = kiln_casing_of(job, kiln_read_utf8(text, &size));
    text = kiln_after(text, size);
  }
  return casing == KILN_CASED;
}

// (UTF-8, Int32 rows of a code point and up to three that it becomes, Int32 rows of where a casing
// starts) -> UTF-8. Casings are for a sigma that ends a word, and capitals need none. As in
// TensorFlow, a string ends at a NUL, and what is not UTF-8 is replaced.
KILN_DEFINE_ROUTINE(unicode_case) {
  const int32_t sigma = 0x3a3;
  const int has_casings = job->inputs[2].count > 0;
  KILN_FOR_EACH_ELEMENT {
    int follows_cased = 0;
    size_t size = 0;
    for (struct kiln_string rest = kiln_element(job); rest.size > 0 && rest.data[0] != 0;) {
      const int32_t point = kiln_read_utf8(rest, &size);
      const int32_t* row = kiln_find_row(job, 1, 4, point);
      rest = kiln_after(rest, size);
      if (point == sigma && follows_cased && !kiln_starts_cased(job, rest)) {
        kiln_append_point(job, 0x3c2, 1);
      } else if (row[0] != point) {
        kiln_append_point(job, point < 0 ? 0xfffd : (uint32_t)point, 1);
      } else {
        for (int i = 1; i < 4 && row[i] != 0; ++i) {
          kiln_append_point(job, (uint32_t)row[i], 1);
        }
      }
      const int32_t casing = has_casings ? kiln_casing_of(job, point) : (int32_t)KILN_UNCASED;
      follows_cased = casing == KILN_CASE_IGNORABLE ? follows_cased : casing == KILN_CASED;
    }
    KILN_OUT(uint64_t, 0)[job->element] = kiln_close_string(job);
  }
}
