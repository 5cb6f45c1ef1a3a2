// The features of tf.Example and tf.SequenceExample. One routine finds the messages that are wanted
// in each record, and the others read one of them across the batch.

#include "runtime/text/wire.h"

// (records, a table from each wanted key to its Int64 number) -> messages[keys, records], and
// whether each is there. Settings: the record's field that has the map.
KILN_DEFINE_ROUTINE(find_features) {
  memset(KILN_OUT(char, 0), 0, (size_t)job->outputs[0].count * 8);
  memset(KILN_OUT(char, 1), 0, (size_t)job->outputs[1].count);
  KILN_FOR_EACH_ELEMENT {
    struct kiln_string record = kiln_element(job);
    struct kiln_string map;
    struct kiln_string entry;
    while (kiln_take_part(job, &record, (uint64_t)job->settings[0], &map)) {
      while (kiln_take_part(job, &map, 1, &entry)) {
        struct kiln_string key = kiln_span("", 0);
        struct kiln_string value = key;
        for (struct kiln_field field; kiln_take_field(job, &entry, &field);) {
          key = field.number == 1 ? field.bytes : key;
          value = field.number == 2 ? field.bytes : value;
        }
        const char* found = kiln_find_key(KILN_IN(void, 1), key);
        if (found != NULL) {
          int64_t number = 0;
          memcpy(&number, found, sizeof(number));
          const int64_t index = (number * job->inputs[0].count) + job->element;
          KILN_OUT(uint64_t, 0)[index] = kiln_refer(job, value);
          KILN_OUT(char, 1)[index] = 1;
        }
      }
    }
  }
}

// (FeatureList messages) -> rows of Feature messages.
KILN_DEFINE_ROUTINE(list_features) {
  KILN_FOR_EACH_ELEMENT {
    struct kiln_string list = kiln_element(job);
    for (struct kiln_string feature; kiln_take_part(job, &list, 1, &feature);) {
      kiln_add_string_to_row(job, feature);
    }
    kiln_end_row(job);
  }
}

// Adds the values of the current element, which is a Feature of the type in the first setting. The
// second input is its key. Gives 0 if it has no list.
static int kiln_add_feature(struct kiln_job* job) {
  const int64_t type = job->settings[0];
  const uint64_t wanted = type == KILN_OF_STRING ? 1 : (type == KILN_OF_FLOAT32 ? 2 : 3);
  struct kiln_string feature = kiln_element(job);
  struct kiln_field list;
  if (!kiln_take_field(job, &feature, &list)) {
    return 0;
  }
  if (list.number != wanted || list.kind != KILN_WIRE_BYTES) {
    const char* const needs[] = {"the feature '@' must be a bytes_list",
                                 "the feature '@' must be a float_list",
                                 "the feature '@' must be an int64_list"};
    kiln_reject(job, needs[wanted - 1], kiln_string_at(job, 1, 0), 0, 0);
  }
  for (struct kiln_string text; wanted == 1 && kiln_take_part(job, &list.bytes, 1, &text);) {
    kiln_add_string_to_row(job, text);
  }
  const int kind = wanted == 2 ? KILN_WIRE_32 : KILN_WIRE_VARINT;
  for (struct kiln_field field; kiln_take_field(job, &list.bytes, &field);) {
    for (uint64_t value = 0; field.number == 1 && kiln_take_number(job, &field, kind, &value);) {
      const int64_t index = kiln_add_to_row(job);
      if (index >= 0 && wanted == 2) {
        memcpy(KILN_OUT(float, 0) + index, &value, 4);
      } else if (index >= 0) {
        KILN_OUT(uint64_t, 0)[index] = value;
      }
    }
  }
  return 1;
}

// (Feature messages, their key, default values or nothing) -> values[messages, length]. Settings:
// their type, and the length.
KILN_DEFINE_ROUTINE(dense_feature) {
  const int64_t length = job->settings[1];
  const int64_t bytes = job->settings[0] == KILN_OF_FLOAT32 ? 4 : 8;
  KILN_FOR_EACH_ELEMENT {
    const int64_t first = job->made = job->element * length;
    if (kiln_add_feature(job)) {
      if (job->made - first != length) {
        kiln_reject(job, "the feature '@' has # values, but # are expected",
                    kiln_string_at(job, 1, 0), job->made - first, length);
      }
    } else if (job->inputs[2].count == length) {
      memcpy(KILN_OUT(char, 0) + (first * bytes), KILN_IN(char, 2), (size_t)(length * bytes));
    } else {
      kiln_reject(job, "the feature '@' is required, but is missing", kiln_string_at(job, 1, 0), 0,
                  0);
    }
  }
}

// (Feature messages, their key) -> rows of values. Settings: their type, and a number that divides
// the length of each row.
KILN_DEFINE_ROUTINE(ragged_feature) {
  KILN_FOR_EACH_ELEMENT {
    const int64_t first = job->made;
    kiln_add_feature(job);
    if ((job->made - first) % job->settings[1] != 0) {
      kiln_reject(job, "the feature '@' has # values, but a multiple of # is expected",
                  kiln_string_at(job, 1, 0), job->made - first, job->settings[1]);
    }
    kiln_end_row(job);
  }
}
