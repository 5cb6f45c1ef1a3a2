// The wire format of protocol buffers.

#include "runtime/os/os.h"
#include "runtime/text/text.h"

static int kiln_reject_record(struct kiln_job* job) {
  kiln_reject(job, "the record is truncated, or is no protocol buffer of the expected kind",
              kiln_span("", 0), 0, 0);
  return 0;
}

static int kiln_take_scalar(struct kiln_job* job, struct kiln_string* rest, int kind,
                            uint64_t* value) {
  *value = 0;
  if (kind == KILN_WIRE_VARINT) {
    for (size_t i = 0; i < rest->size && i < 10; ++i) {
      *value |= (uint64_t)(rest->data[i] & 0x7f) << (7 * i);
      if ((rest->data[i] & 0x80) == 0) {
        *rest = kiln_after(*rest, i + 1);
        return 1;
      }
    }
  } else if (kind == KILN_WIRE_32 && rest->size >= 4) {
    memcpy(value, rest->data, 4);
    *rest = kiln_after(*rest, 4);
    return 1;
  } else if (kind == KILN_WIRE_64 && rest->size >= 8) {
    memcpy(value, rest->data, 8);
    *rest = kiln_after(*rest, 8);
    return 1;
  }
  return kiln_reject_record(job);
}

int kiln_take_field(struct kiln_job* job, struct kiln_string* rest, struct kiln_field* field) {
  uint64_t tag = 0;
  if (rest->size == 0 || job->status != 0 || !kiln_take_scalar(job, rest, KILN_WIRE_VARINT, &tag)) {
    return 0;
  }
  field->number = tag >> 3;
  field->kind = (int)(tag & 7);
  const int has_bytes = field->kind == KILN_WIRE_BYTES;
  const char* start = rest->data;
  if (!kiln_take_scalar(job, rest, has_bytes ? (int)KILN_WIRE_VARINT : field->kind,
                        &field->value) ||
      field->number == 0 || (has_bytes && field->value > rest->size)) {
    return kiln_reject_record(job);
  }
  field->bytes = has_bytes ? kiln_span(rest->data, (size_t)field->value)
                           : kiln_span(start, (size_t)(rest->data - start));
  *rest = kiln_after(*rest, has_bytes ? field->bytes.size : 0);
  return 1;
}

int kiln_take_part(struct kiln_job* job, struct kiln_string* rest, uint64_t number,
                   struct kiln_string* part) {
  struct kiln_field field;
  while (kiln_take_field(job, rest, &field)) {
    if (field.number == number) {
      *part = field.bytes;
      return field.kind == KILN_WIRE_BYTES || kiln_reject_record(job);
    }
  }
  return 0;
}

int kiln_take_number(struct kiln_job* job, struct kiln_field* field, int kind, uint64_t* number) {
  if (field->kind != kind && field->kind != KILN_WIRE_BYTES) {
    return kiln_reject_record(job);
  }
  return field->bytes.size > 0 && kiln_take_scalar(job, &field->bytes, kind, number);
}
