// Splitting strings into words, and joining words.

#include "runtime/text/text.h"

// (strings, a scalar of delimiters) -> rows of words. Any of those bytes ends a word, and without
// any, each byte is a word. Settings: whether empty words are left out.
KILN_DEFINE_ROUTINE(split_at_any) {
  const struct kiln_string delimiters = kiln_string_at(job, 1, 0);
  char is_delimiter[256] = {0};
  for (size_t i = 0; i < delimiters.size; ++i) {
    is_delimiter[(unsigned char)delimiters.data[i]] = 1;
  }
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string text = kiln_element(job);
    for (size_t i = 0; delimiters.size == 0 && i < text.size; ++i) {
      kiln_add_string_to_row(job, kiln_span(text.data + i, 1));
    }
    for (size_t i = 0, start = 0; delimiters.size > 0 && text.size > 0 && i <= text.size; ++i) {
      if (i == text.size || is_delimiter[(unsigned char)text.data[i]]) {
        if (i > start || !job->settings[0]) {
          kiln_add_string_to_row(job, kiln_span(text.data + start, i - start));
        }
        start = i + 1;
      }
    }
    kiln_end_row(job);
  }
}

static void kiln_split_at_spaces(struct kiln_job* job, struct kiln_string text, int64_t most) {
  size_t place = 0;
  for (int64_t words = 0;; ++words) {
    while (place < text.size && kiln_is_space(text.data[place])) {
      ++place;
    }
    if (words == most) {
      kiln_add_string_to_row(job, kiln_after(text, place));
    }
    if (words == most || place == text.size) {
      return;
    }
    const size_t start = place;
    while (place < text.size && !kiln_is_space(text.data[place])) {
      ++place;
    }
    kiln_add_string_to_row(job, kiln_span(text.data + start, place - start));
  }
}

// (strings, a scalar separator) -> rows of words. The empty separator is any run of white space.
// Settings: the most splits of a string, if positive.
KILN_DEFINE_ROUTINE(split) {
  const struct kiln_string separator = kiln_string_at(job, 1, 0);
  const int64_t most = job->settings[0] > 0 ? job->settings[0] : -1;
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string text = kiln_element(job);
    if (separator.size == 0) {
      kiln_split_at_spaces(job, text, most);
    } else {
      size_t start = 0;
      int64_t splits = 0;
      for (size_t i = 0; i + separator.size <= text.size && splits != most; ++i) {
        if (text.data[i] == separator.data[0] &&
            memcmp(text.data + i, separator.data, separator.size) == 0) {
          kiln_add_string_to_row(job, kiln_span(text.data + start, i - start));
          start = i + separator.size;
          i = start - 1;
          ++splits;
        }
      }
      kiln_add_string_to_row(job, kiln_after(text, start));
    }
    kiln_end_row(job);
  }
}

// (words, a scalar separator[, Int64 splits]) -> a string for each row. Without splits, the rows
// have one length. Splits ascend within the words, and with them, as in TensorFlow, the empty
// words that start a row get no separator.
KILN_DEFINE_ROUTINE(join) {
  const struct kiln_string separator = kiln_string_at(job, 1, 0);
  const int64_t* splits = job->input_count > 2 ? KILN_IN(int64_t, 2) : NULL;
  for (int64_t row = 0; row < job->outputs[0].count && job->status == 0; ++row) {
    const int64_t length = job->inputs[0].count / job->outputs[0].count;
    const int64_t first = splits != NULL ? splits[row] : row * length;
    const int64_t end = splits != NULL ? splits[row + 1] : first + length;
    for (int64_t i = first; i < end; ++i) {
      const int is_begun = splits != NULL ? job->next > job->open : i > first;
      kiln_append(job, kiln_span(separator.data, is_begun ? separator.size : 0));
      kiln_append(job, kiln_string_at(job, 0, i));
    }
    KILN_OUT(uint64_t, 0)[row] = kiln_close_string(job);
  }
}

// Adds every run of `width` among the words from `first` to `end`, with `pads` on either side.
static void kiln_add_ngrams(struct kiln_job* job, int64_t first, int64_t end, int64_t width,
                            int64_t pads) {
  const struct kiln_string separator = kiln_string_at(job, 2, 0);
  const int64_t count = end - first + (2 * pads) - width + 1;
  if (job->measures) {
    job->made += count > 0 ? count : 0;
    return;
  }
  for (int64_t start = first - pads; start < first - pads + count && job->status == 0; ++start) {
    const int64_t index = kiln_add_to_row(job);
    if (index >= 0 && width == 1) {
      KILN_OUT(uint64_t, 0)[index] = KILN_IN(uint64_t, 1)[start];
    } else if (index >= 0) {
      for (int64_t i = start; i < start + width; ++i) {
        kiln_append(job, kiln_span(separator.data, i > start ? separator.size : 0));
        kiln_append(job, i < first || i >= end ? kiln_string_at(job, 2, i < first ? 1 : 2)
                                               : kiln_string_at(job, 1, i));
      }
      KILN_OUT(uint64_t, 0)[index] = kiln_close_string(job);
    }
  }
}

// (Int64 starts of rows, words, [separator, left pad, right pad], Int64 ends of rows) -> rows of
// n-grams. Settings: the most pads, or -1 for all that fit; whether a row that is too short is one
// n-gram; the number of widths; the widths.
KILN_DEFINE_ROUTINE(ngrams) {
  const int64_t pads = job->settings[0];
  KILN_FOR_EACH_ELEMENT {
    const int64_t first = KILN_IN(int64_t, 0)[job->element];
    const int64_t end = KILN_IN(int64_t, 3)[job->element];
    const int64_t before = job->made;
    if (first < 0 || first > end || end > job->inputs[1].count) {
      kiln_reject(job, "a row from # to # is not within the words", kiln_span("", 0), first, end);
      return;
    }
    for (int64_t i = 0; i < job->settings[2] && job->inputs[1].count > 0; ++i) {
      const int64_t width = job->settings[3 + i];
      kiln_add_ngrams(job, first, end, width, pads < 0 || pads >= width ? width - 1 : pads);
    }
    if (job->settings[1] && job->made == before && end > first && pads >= 0) {
      kiln_add_ngrams(job, first, end, end - first + (2 * pads), pads);
    }
    kiln_end_row(job);
  }
}
