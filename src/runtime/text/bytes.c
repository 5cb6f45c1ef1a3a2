// Routines that take each string as bytes, or as UTF-8 that they do not check.

#include "runtime/text/text.h"

// (a, b) -> Int32 whose sign is that of a - b. Either may have one element for all.
KILN_DEFINE_ROUTINE(compare) {
  for (; job->element < job->outputs[0].count; ++job->element) {
    const struct kiln_string a = kiln_string_at(job, 0, kiln_own_index(job, 0));
    const struct kiln_string b = kiln_string_at(job, 1, kiln_own_index(job, 1));
    const size_t common = a.size < b.size ? a.size : b.size;
    const int order = common == 0 ? 0 : memcmp(a.data, b.data, common);
    KILN_OUT(int32_t, 0)[job->element] = order != 0 ? order : (a.size > b.size) - (a.size < b.size);
  }
}

static int kiln_is_trailing(char byte) {
  return (byte & 0xc0) == 0x80;
}

// (strings) -> Int64 lengths. Settings: whether they count characters and not bytes.
KILN_DEFINE_ROUTINE(length) {
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string text = kiln_element(job);
    int64_t length = (int64_t)text.size;
    for (size_t i = 0; job->settings[0] && i < text.size; ++i) {
      length -= kiln_is_trailing(text.data[i]);
    }
    KILN_OUT(int64_t, 0)[job->element] = length;
  }
}

// (strings) -> the same without white space at either end.
KILN_DEFINE_ROUTINE(strip) {
  KILN_FOR_EACH_ELEMENT {
    KILN_OUT(uint64_t, 0)[job->element] = kiln_refer(job, kiln_stripped(kiln_element(job)));
  }
}

// Moves `*place` by `count` characters in either direction. Gives 0 if it meets an end first.
static int kiln_step_characters(struct kiln_string text, int64_t count, size_t* place) {
  for (; count > 0 && *place < text.size; --count) {
    do {
      ++*place;
    } while (*place < text.size && kiln_is_trailing(text.data[*place]));
  }
  for (; count < 0 && *place > 0; ++count) {
    do {
      --*place;
    } while (*place > 0 && kiln_is_trailing(text.data[*place]));
  }
  return count == 0;
}

// (strings, Int64 starts, Int64 lengths) -> parts. A negative start counts from the end. A negative
// length takes all bytes, but no characters. Settings: whether they count characters.
KILN_DEFINE_ROUTINE(substring) {
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string text = kiln_element(job);
    const int64_t start = KILN_IN(int64_t, 1)[kiln_own_index(job, 1)];
    const int64_t length = KILN_IN(int64_t, 2)[kiln_own_index(job, 2)];
    size_t first = start < 0 ? text.size : 0;
    int is_inside = start >= -(int64_t)text.size && start <= (int64_t)text.size;
    size_t end = text.size;
    if (job->settings[0]) {
      is_inside = kiln_step_characters(text, start, &first);
      end = first;
      kiln_step_characters(text, length < 0 ? 0 : length, &end);
    } else if (is_inside) {
      first += (size_t)start;
      end = (uint64_t)length < text.size - first ? first + (size_t)length : end;
    }
    if (!is_inside) {
      kiln_reject(job, "the position # is outside '@'", text, start, 0);
    }
    KILN_OUT(uint64_t, 0)
    [job->element] = kiln_refer(job, kiln_span(text.data + first, end - first));
  }
}

// (strings) -> UInt8[strings, width]. Settings: whether to cut or pad them, or else fail.
KILN_DEFINE_ROUTINE(to_bytes) {
  KILN_FOR_EACH_ELEMENT {
    const size_t width = (size_t)(job->outputs[0].count / job->inputs[0].count);
    const struct kiln_string text = kiln_element(job);
    const size_t kept = text.size < width ? text.size : width;
    if (text.size != width && !job->settings[0]) {
      kiln_reject(job, "it has # bytes, but # are expected", text, (int64_t)text.size,
                  (int64_t)width);
    }
    char* row = KILN_OUT(char, 0) + (job->element * (int64_t)width);
    memcpy(row, text.data, kept);
    memset(row + kept, 0, width - kept);
  }
}

// (UInt8[strings, width]) -> strings.
KILN_DEFINE_ROUTINE(from_bytes) {
  for (int64_t i = 0; i < job->outputs[0].count; ++i) {
    const int64_t width = job->inputs[0].count / job->outputs[0].count;
    kiln_append(job, kiln_span(KILN_IN(char, 0) + (i * width), (size_t)width));
    KILN_OUT(uint64_t, 0)[i] = kiln_close_string(job);
  }
}

// (strings) -> strings. Settings: whether ASCII's letters become capitals, or else small.
KILN_DEFINE_ROUTINE(ascii_case) {
  const char first = job->settings[0] ? 'a' : 'A';
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string text = kiln_element(job);
    char* to = kiln_extend(job, text.size);
    for (size_t i = 0; to != NULL && i < text.size; ++i) {
      to[i] = (char)(text.data[i] ^ ((unsigned char)(text.data[i] - first) < 26 ? 0x20 : 0));
    }
    KILN_OUT(uint64_t, 0)[job->element] = kiln_close_string(job);
  }
}

static int kiln_precedes(const struct kiln_job* job, int64_t first, int64_t second) {
  const struct kiln_string a = kiln_string_at(job, 0, first);
  const struct kiln_string b = kiln_string_at(job, 0, second);
  const int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
  return order < 0 || (order == 0 && a.size < b.size);
}

// (strings) -> their Int64 positions, sorted by their bytes. Runs are merged, so it is stable.
KILN_DEFINE_ROUTINE(sort_strings) {
  const int64_t count = job->inputs[0].count;
  int64_t* order = KILN_OUT(int64_t, 0);
  int64_t* from = count > 1 ? (int64_t*)kiln_work_memory(job, KILN_WORK_SLOT, 8 * count) : NULL;
  for (int64_t i = 0; i < count; ++i) {
    order[i] = i;
  }
  for (int64_t run = 1; from != NULL && run < count; run *= 2) {
    memcpy(from, order, (size_t)(8 * count));
    for (int64_t middle = run; middle < count; middle += 2 * run) {
      const int64_t end = middle + run < count ? middle + run : count;
      for (int64_t to = middle - run, left = to, right = middle; left < middle; ++to) {
        const int takes_right = right < end && kiln_precedes(job, from[right], from[left]);
        order[to] = from[takes_right ? right++ : left++];
      }
    }
  }
}
