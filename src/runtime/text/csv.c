// Lines of comma-separated values, as TensorFlow's DecodeCSV reads them.

#include "runtime/text/text.h"

// The settings. Each result then has two more: its column and its type.
enum { KILN_CSV_DELIMITER, KILN_CSV_HAS_QUOTES, KILN_CSV_SELECTS, KILN_CSV_RESULTS };

// Takes a quoted field that starts at `*place`, and the delimiter behind it.
static struct kiln_string kiln_take_quoted(struct kiln_job* job, struct kiln_string line,
                                           size_t* place) {
  const char delimiter = (char)job->settings[KILN_CSV_DELIMITER];
  size_t i = *place + 1;
  for (; i + 1 < line.size && (line.data[i] != '"' || line.data[i + 1] != delimiter); ++i) {
    if (line.data[i] == '"' && line.data[++i] != '"') {
      kiln_reject_element(job, "a quote within a field of '@' is not doubled");
    }
    kiln_append(job, kiln_span(line.data + i, 1));
  }
  if (i >= line.size || line.data[i] != '"') {
    kiln_reject_element(job, "a quoted field of '@' does not end");
  }
  *place = i + 2;
  const struct kiln_string field = kiln_span(job->open, (size_t)(job->next - job->open));
  job->open = job->next;
  return field;
}

static struct kiln_string kiln_take_csv_field(struct kiln_job* job, struct kiln_string line,
                                              size_t* place) {
  const int has_quotes = job->settings[KILN_CSV_HAS_QUOTES] != 0;
  const size_t start = *place;
  if (has_quotes && line.data[start] == '"') {
    return kiln_take_quoted(job, line, place);
  }
  size_t end = start;
  for (; end < line.size && line.data[end] != (char)job->settings[KILN_CSV_DELIMITER]; ++end) {
    if ((has_quotes && line.data[end] == '"') || line.data[end] == '\n' || line.data[end] == '\r') {
      kiln_reject_element(job, "a field of '@' has a quote or a line break, but is not quoted");
    }
  }
  *place = end + 1;
  return kiln_span(line.data + start, end - start);
}

// Gives a field to the next result, if that is for its column.
static void kiln_store_csv_field(struct kiln_job* job, int64_t column, struct kiln_string field) {
  const int64_t result = job->made;
  const int64_t* setting = job->settings + KILN_CSV_RESULTS + (2 * result);
  if (result == job->output_count || setting[0] != column) {
    return;
  }
  ++job->made;
  const struct kiln_string missing = kiln_string_at(job, 1, 0);
  if (field.size == 0 ||
      (field.size == missing.size && memcmp(field.data, missing.data, field.size) == 0)) {
    const int64_t bytes = setting[1] == KILN_OF_INT32 || setting[1] == KILN_OF_FLOAT32 ? 4 : 8;
    if (job->inputs[2 + result].count == 0) {
      kiln_reject(job, "field # is required, but is empty", field, column, 0);
    } else {
      memcpy(KILN_OUT(char, result) + (job->element * bytes), KILN_IN(char, 2 + result),
             (size_t)bytes);
    }
  } else if (setting[1] == KILN_OF_STRING) {
    KILN_OUT(uint64_t, result)[job->element] = kiln_refer(job, field);
  } else {
    kiln_parse_number(job, field, setting[1], job->outputs[result].data.pointer, job->element);
  }
}

// (lines, the scalar that marks a missing value, a default or nothing for each result) -> columns.
KILN_DEFINE_ROUTINE(decode_csv) {
  const int selects = job->settings[KILN_CSV_SELECTS] != 0;
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string line = kiln_element(job);
    int64_t columns = 0;
    job->made = 0;
    for (size_t place = 0; place < line.size && !(selects && job->made == job->output_count);) {
      if (line.data[place] == '\n' || line.data[place] == '\r') {
        ++place;
      } else {
        kiln_store_csv_field(job, columns++, kiln_take_csv_field(job, line, &place));
      }
    }
    if (line.size > 0 && line.data[line.size - 1] == (char)job->settings[KILN_CSV_DELIMITER]) {
      kiln_store_csv_field(job, columns++, kiln_span("", 0));
    }
    if (job->made < job->output_count || (!selects && columns > job->output_count)) {
      kiln_reject(job, "'@' has # fields, but # are expected", line, columns,
                  job->settings[KILN_CSV_RESULTS + (2 * (job->output_count - 1))] + 1);
    }
  }
}
