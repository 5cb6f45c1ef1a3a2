// The wire format of protocol buffers. It is inline, since records are mostly fields of a few
// bytes.

#ifndef KILN_RUNTIME_WIRE_H
#define KILN_RUNTIME_WIRE_H

#include "runtime/text/text.h"

enum { KILN_WIRE_VARINT = 0, KILN_WIRE_64 = 1, KILN_WIRE_BYTES = 2, KILN_WIRE_32 = 5 };

struct kiln_field {
  uint64_t number;
  int kind;
  uint64_t value;
  struct kiln_string bytes;
};

static inline int kiln_reject_record(struct kiln_job* job) {
  kiln_reject_element(job,
                      "the record is truncated, or is no protocol buffer of the expected kind");
  return 0;
}

// The size of the number of this kind that starts a text, or 0 if none does.
KILN_HOT size_t kiln_read_scalar(struct kiln_string text, int kind, uint64_t* value) {
  *value = 0;
  if (kind == KILN_WIRE_32 && text.size >= 4) {
    memcpy(value, text.data, 4);
    return 4;
  }
  if (kind == KILN_WIRE_64 && text.size >= 8) {
    memcpy(value, text.data, 8);
    return 8;
  }
  for (size_t i = 0; kind == KILN_WIRE_VARINT && i < text.size && i < 10; ++i) {
    *value |= (uint64_t)(text.data[i] & 0x7f) << (7 * i);
    if ((text.data[i] & 0x80) == 0) {
      return i + 1;
    }
  }
  return 0;
}

// Gives a field of number 0 if the text starts with none.
static struct kiln_field kiln_read_field(struct kiln_string text) {
  struct kiln_field field = {0, 0, 0, {text.data, 0}};
  uint64_t tag = 0;
  const size_t tag_size = kiln_read_scalar(text, KILN_WIRE_VARINT, &tag);
  text = kiln_after(text, tag_size);
  field.kind = (int)(tag & 7);
  const int has_bytes = field.kind == KILN_WIRE_BYTES;
  const size_t size =
      kiln_read_scalar(text, has_bytes ? (int)KILN_WIRE_VARINT : field.kind, &field.value);
  if (tag_size > 0 && size > 0 && !(has_bytes && field.value > text.size - size)) {
    field.number = tag >> 3;
    field.bytes =
        has_bytes ? kiln_span(text.data + size, (size_t)field.value) : kiln_span(text.data, size);
  }
  return field;
}

// These take from the front of `rest`, and give 0 at its end, or if they fail the job.
KILN_HOT int kiln_take_field(struct kiln_job* job, struct kiln_string* rest,
                             struct kiln_field* field) {
  const unsigned char* bytes = (const unsigned char*)rest->data;
  if (rest->size == 0) {
    return 0;
  }
  if (rest->size >= 2 && (bytes[0] & 0x87) == KILN_WIRE_BYTES && bytes[1] < 0x80 &&
      bytes[1] <= rest->size - 2) {
    field->number = bytes[0] >> 3;
    field->kind = KILN_WIRE_BYTES;
    field->value = bytes[1];
    field->bytes = kiln_span(rest->data + 2, bytes[1]);
  } else {
    *field = kiln_read_field(*rest);
  }
  *rest = kiln_after(*rest, (size_t)(field->bytes.data - rest->data) + field->bytes.size);
  return field->number != 0 || kiln_reject_record(job);
}

// The bytes of the next field of this number.
KILN_HOT int kiln_take_part(struct kiln_job* job, struct kiln_string* rest, uint64_t number,
                            struct kiln_string* part) {
  for (struct kiln_field field; kiln_take_field(job, rest, &field);) {
    if (field.number == number) {
      *part = field.bytes;
      return field.kind == KILN_WIRE_BYTES || kiln_reject_record(job);
    }
  }
  return 0;
}

// The next number of a repeated field whose own kind is `kind`, be it packed or not.
KILN_HOT int kiln_take_number(struct kiln_job* job, struct kiln_field* field, int kind,
                              uint64_t* number) {
  const size_t size = kiln_read_scalar(field->bytes, kind, number);
  field->bytes = kiln_after(field->bytes, size);
  if ((field->kind != kind && field->kind != KILN_WIRE_BYTES) ||
      (size == 0 && field->bytes.size > 0)) {
    return kiln_reject_record(job);
  }
  return size > 0;
}

#endif
