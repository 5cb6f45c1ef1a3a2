// A serialised TensorProto.

#include "runtime/text/wire.h"

// The settings: TensorFlow's number for the type, the bytes of an element or 0 for a string, and
// the number and kind of the field that lists elements.
enum { KILN_TENSOR_TYPE, KILN_TENSOR_BYTES, KILN_TENSOR_LIST, KILN_TENSOR_KIND };

// Writes the number of elements, the rank, and the first KILN_MAX_RANK extents.
static void kiln_measure_tensor(struct kiln_job* job) {
  int64_t* sizes = KILN_OUT(int64_t, 0);
  memset(sizes, 0, (2 + KILN_MAX_RANK) * sizeof(*sizes));
  sizes[0] = 1;
  struct kiln_string record = kiln_element(job);
  int64_t type = 0;
  for (struct kiln_field field; kiln_take_field(job, &record, &field);) {
    type = field.number == 1 ? (int64_t)field.value : type;
    struct kiln_string axis;
    while (field.number == 2 && kiln_take_part(job, &field.bytes, 2, &axis)) {
      int64_t extent = 0;
      for (struct kiln_field part; kiln_take_field(job, &axis, &part);) {
        extent = part.number == 1 ? (int64_t)part.value : extent;
      }
      if (extent < 0 || extent > INT32_MAX || sizes[0] * extent > INT32_MAX ||
          sizes[1] == KILN_MAX_RANK) {
        kiln_reject_element(job, "the tensor has a negative extent, or too many elements or axes");
        return;
      }
      sizes[0] *= extent;
      sizes[2 + sizes[1]++] = extent;
    }
  }
  if (type != job->settings[KILN_TENSOR_TYPE]) {
    kiln_reject(job, "the tensor has TensorFlow's type number #, but # is expected", record, type,
                job->settings[KILN_TENSOR_TYPE]);
  }
}

// The content of strings is all their sizes, and then all their bytes.
static void kiln_read_packed_strings(struct kiln_job* job, struct kiln_field content) {
  uint64_t* strings = KILN_OUT(uint64_t, 0);
  const int64_t count = job->outputs[0].count;
  int64_t sized = 0;
  while (sized < count && kiln_take_number(job, &content, KILN_WIRE_VARINT, &strings[sized])) {
    ++sized;
  }
  for (; job->made < sized && strings[job->made] <= content.bytes.size; ++job->made) {
    const size_t size = (size_t)strings[job->made];
    strings[job->made] = kiln_refer(job, kiln_span(content.bytes.data, size));
    content.bytes = kiln_after(content.bytes, size);
  }
  if (job->made < count || content.bytes.size > 0) {
    kiln_reject_element(job, "the tensor's content does not suit its shape");
  }
}

// (a scalar string) -> its elements. A list that is short repeats its last element.
KILN_DEFINE_ROUTINE(parse_tensor) {
  if (job->measures) {
    kiln_measure_tensor(job);
    return;
  }
  const int64_t count = job->outputs[0].count;
  const int is_text = job->settings[KILN_TENSOR_BYTES] == 0;
  const int64_t bytes = is_text ? 8 : job->settings[KILN_TENSOR_BYTES];
  char* to = KILN_OUT(char, 0);
  struct kiln_string record = kiln_element(job);
  for (struct kiln_field field; kiln_take_field(job, &record, &field);) {
    const int is_listed = field.number == (uint64_t)job->settings[KILN_TENSOR_LIST];
    if (field.number == 4 && field.bytes.size > 0) {
      job->made = 0;
      if (is_text) {
        kiln_read_packed_strings(job, field);
      } else if ((int64_t)field.bytes.size == count * bytes) {
        memcpy(to, field.bytes.data, field.bytes.size);
      } else {
        kiln_reject_element(job, "the tensor's content does not suit its shape");
      }
      return;
    }
    if (is_listed && is_text) {
      kiln_add_string_to_row(job, field.bytes);
    }
    for (uint64_t value = 0;
         is_listed && !is_text &&
         kiln_take_number(job, &field, (int)job->settings[KILN_TENSOR_KIND], &value);) {
      const int64_t index = kiln_add_to_row(job);
      if (index >= 0) {
        memcpy(to + (index * bytes), &value, (size_t)bytes);
      }
    }
  }
  const uint64_t zero = 0;
  for (int64_t i = job->made; i < count; ++i) {
    memcpy(to + (i * bytes), i > 0 ? to + ((i - 1) * bytes) : (const char*)&zero, (size_t)bytes);
  }
}
