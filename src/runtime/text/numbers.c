// Numbers to and from text. The C library converts floats, but never sees or shows a decimal point,
// since the program's locale would choose that.

#include "runtime/text/text.h"

static int kiln_is_digit(char c, int is_hexadecimal) {
  return (c >= '0' && c <= '9') || (is_hexadecimal && (c | 0x20) >= 'a' && (c | 0x20) <= 'f');
}

// Passes over a word of small letters if it comes next, in either case.
static int kiln_take_word(struct kiln_string* text, const char* word) {
  size_t size = 0;
  for (; word[size] != 0; ++size) {
    const int fold = word[size] >= 'a' ? 0x20 : 0;
    if (size == text->size || (text->data[size] | fold) != word[size]) {
      return 0;
    }
  }
  *text = kiln_after(*text, size);
  return 1;
}

static int kiln_take_minus(struct kiln_string* text) {
  return !kiln_take_word(text, "+") && kiln_take_word(text, "-");
}

// Takes all the digits that come next. Gives 0 if there are none, and -1 if they exceed 64 bits.
static int kiln_take_natural(struct kiln_string* text, uint64_t* value) {
  int result = 0;
  for (*value = 0; text->size > 0 && kiln_is_digit(text->data[0], 0);) {
    const uint64_t digit = (uint64_t)(text->data[0] - '0');
    result = result < 0 || *value > (UINT64_MAX - digit) / 10 ? -1 : 1;
    *value = result < 0 ? UINT64_MAX : (*value * 10) + digit;
    *text = kiln_after(*text, 1);
  }
  return result;
}

static int kiln_parse_integer(struct kiln_string text, int64_t type, uint64_t* value) {
  const int is_negative = kiln_take_minus(&text);
  const int is_signed = type == KILN_OF_INT32 || type == KILN_OF_INT64;
  const int bits = (type == KILN_OF_INT32 || type == KILN_OF_UINT32 ? 32 : 64) - is_signed;
  if (kiln_take_natural(&text, value) <= 0 || text.size > 0 || (is_negative && !is_signed) ||
      *value > (UINT64_MAX >> (64 - bits)) + (uint64_t)is_negative) {
    return 0;
  }
  *value = is_negative ? 0 - *value : *value;
  return 1;
}

// Writes a float again without its point, in at most 32 more bytes. Gives 0 if it is none.
static int kiln_respell_float(struct kiln_string text, char* to) {
  const uint64_t largest_exponent = (uint64_t)1 << 40;
  *to++ = kiln_take_minus(&text) ? '-' : '+';
  if (kiln_take_word(&text, "infinity") || kiln_take_word(&text, "inf")) {
    memcpy(to, "inf", 4);
    return text.size == 0;
  }
  if (kiln_take_word(&text, "nan")) {
    memcpy(to, "nan", 4);
    return text.size == 0 || (text.data[0] == '(' && text.data[text.size - 1] == ')');
  }
  const int is_hexadecimal = kiln_take_word(&text, "0x");
  memcpy(to, "0x", 2);
  to += is_hexadecimal ? 2 : 0;
  const char* digits = to;
  int64_t exponent = 0;
  for (int is_fraction = 0; text.size > 0; text = kiln_after(text, 1)) {
    if (kiln_is_digit(text.data[0], is_hexadecimal)) {
      *to++ = text.data[0];
      exponent -= is_fraction * (is_hexadecimal ? 4 : 1);
    } else if (text.data[0] == '.' && !is_fraction) {
      is_fraction = 1;
    } else {
      break;
    }
  }
  if (kiln_take_word(&text, is_hexadecimal ? "p" : "e")) {
    const int is_negative = kiln_take_minus(&text);
    uint64_t size = 0;
    if (kiln_take_natural(&text, &size) == 0) {
      return 0;
    }
    exponent +=
        (int64_t)(size < largest_exponent ? size : largest_exponent) * (is_negative ? -1 : 1);
  }
  const int has_digits = to > digits;
  *to++ = is_hexadecimal ? 'p' : 'e';
  *kiln_write_number(to, exponent) = 0;
  return has_digits && text.size == 0;
}

void kiln_parse_number(struct kiln_job* job, struct kiln_string text, int64_t type, void* array,
                       int64_t index) {
  const struct kiln_string bare = kiln_stripped(text);
  if (type == KILN_OF_FLOAT32 || type == KILN_OF_FLOAT64) {
    char* spelled = (char*)kiln_work_memory(job, KILN_WORK_SLOT, (int64_t)bare.size + 32);
    if (spelled == NULL || !kiln_respell_float(bare, spelled)) {
      kiln_reject(job, "'@' is not a number", text, 0, 0);
    } else if (type == KILN_OF_FLOAT32) {
      ((float*)array)[index] = strtof(spelled, NULL);
    } else {
      ((double*)array)[index] = strtod(spelled, NULL);
    }
    return;
  }
  const int is_wide = type == KILN_OF_INT64 || type == KILN_OF_UINT64;
  uint64_t value = 0;
  if (!kiln_parse_integer(bare, type, &value)) {
    kiln_reject(job, "'@' is not an integer that fits its type of # bits", text, is_wide ? 64 : 32,
                0);
  } else if (is_wide) {
    ((uint64_t*)array)[index] = value;
  } else {
    ((uint32_t*)array)[index] = (uint32_t)value;
  }
}

// (strings) -> numbers. Settings: their type.
KILN_DEFINE_ROUTINE(parse_number) {
  KILN_FOR_EACH_ELEMENT {
    kiln_parse_number(job, kiln_element(job), job->settings[0], job->outputs[0].data.pointer,
                      job->element);
  }
}

static int kiln_print_element(const struct kiln_job* job, char* to, size_t room) {
  const char* format = kiln_string_at(job, 1, 0).data;
  if (job->settings[0] == KILN_OF_FLOAT64) {
    return snprintf(to, room, format, KILN_IN(double, 0)[job->element]);
  }
  return snprintf(to, room, format, (long long)KILN_IN(int64_t, 0)[job->element]);
}

// (Int64, UInt64 or Float64, a format for printf with its NUL and no width) -> strings. Settings:
// the type, the least width, and the flag that says how to reach that.
KILN_DEFINE_ROUTINE(format_number) {
  const size_t width = (size_t)job->settings[1];
  KILN_FOR_EACH_ELEMENT {
    char brief[64];
    const size_t printed = (size_t)kiln_print_element(job, brief, sizeof(brief));
    char* text = brief;
    if (printed >= sizeof(brief)) {
      text = (char*)kiln_work_memory(job, KILN_WORK_SLOT, (int64_t)printed + 1);
      if (text == NULL) {
        return;
      }
      kiln_print_element(job, text, printed + 1);
    }
    size_t size = 0;
    for (size_t i = 0; i < printed; ++i) {
      const char c = text[i];
      if (kiln_is_digit(c, 0) || (c >= 'a' && c <= 'z') || c == '+' || c == '-' || c == ' ') {
        text[size++] = c;
      } else if (size == 0 || text[size - 1] != '.') {
        text[size++] = '.';
      }
    }
    const size_t sign = text[0] == '-';
    const int has_zeros = job->settings[2] == '0' && kiln_is_digit(text[sign], 0);
    const size_t before = job->settings[2] == '-' ? size : (has_zeros ? sign : 0);
    kiln_append(job, kiln_span(text, before));
    char* padding = kiln_extend(job, size < width ? width - size : 0);
    if (padding != NULL && size < width) {
      memset(padding, has_zeros ? '0' : ' ', width - size);
    }
    kiln_append(job, kiln_span(text + before, size - before));
    KILN_OUT(uint64_t, 0)[job->element] = kiln_close_string(job);
  }
}
