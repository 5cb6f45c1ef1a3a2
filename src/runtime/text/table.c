// Lookup tables. A table is one block of 64-bit words without pointers, so the compiler can lay it
// out, and a session can move it: a kiln_table, the buckets, the entries, and their texts.
//
// A bucket is 0, or has the upper half of a key's hash above its entry's number plus one. An entry
// is a key and its values. Keys are texts, an integer's being its 8 bytes. A text is a word that
// has its offset above its size.
//
// A routine's first input is the table, or for a mutable one its first value.

#include "runtime/text/text.h"

struct kiln_table {
  // With 0, keys go by FarmHash. Keys that a client chooses go by SipHash, lest they all collide.
  uint64_t seed;
  int64_t has_text_keys;
  int64_t has_text_values;
  int64_t value_bytes;
  int64_t bucket_count;
  int64_t entry_room;
  int64_t text_room;
  int64_t entry_count;
  int64_t removed_count;
  int64_t text_bytes;
};

// The key of an entry that has been removed.
static const uint64_t kiln_no_key = UINT64_MAX;

static int64_t kiln_entry_words(const struct kiln_table* table) {
  return 1 + ((table->value_bytes + 7) / 8);
}

static uint64_t* kiln_entry_at(const struct kiln_table* table, int64_t number) {
  return (uint64_t*)(table + 1) + table->bucket_count + (number * kiln_entry_words(table));
}

static struct kiln_string kiln_stored_text(const struct kiln_table* table, uint64_t word) {
  return kiln_span((const char*)kiln_entry_at(table, table->entry_room) + (word >> 32),
                   (uint32_t)word);
}

static uint64_t kiln_store_text(struct kiln_table* table, struct kiln_string text) {
  const uint64_t word = ((uint64_t)table->text_bytes << 32) | text.size;
  memcpy((char*)kiln_stored_text(table, word).data, text.data, text.size);
  table->text_bytes += (int64_t)text.size;
  return word;
}

// Sets the rooms of an empty table, and gives its size in bytes.
static int64_t kiln_size_table(struct kiln_job* job, struct kiln_table* table, int64_t entries,
                               int64_t text_bytes) {
  if (entries >= INT32_MAX || text_bytes >= UINT32_MAX) {
    kiln_reject(job, "a table holds at most 2 billion keys and 4 GB of text", kiln_span("", 0), 0,
                0);
  }
  table->bucket_count = 2;
  while (table->bucket_count <= entries + (entries / 2)) {
    table->bucket_count *= 2;
  }
  table->entry_room = entries;
  table->text_room = (text_bytes + 7) / 8 * 8;
  table->entry_count = table->removed_count = table->text_bytes = 0;
  return (int64_t)sizeof(*table) + table->text_room +
         (8 * (table->bucket_count + (entries * kiln_entry_words(table))));
}

// Keys are mostly too short to be worth a call.
KILN_HOT int kiln_are_equal(const char* first, const char* second, size_t size) {
  if (size >= 4 && size <= 8) {
    return memcmp(first, second, 4) == 0 && memcmp(first + size - 4, second + size - 4, 4) == 0;
  }
  if (size >= 1 && size < 4) {
    return (first[0] == second[0]) && (first[size / 2] == second[size / 2]) &&
           (first[size - 1] == second[size - 1]);
  }
  return memcmp(first, second, size) == 0;
}

// The key's entry, or else null with the empty bucket for it and what goes there.
KILN_HOT uint64_t* kiln_probe(const struct kiln_table* table, struct kiln_string key,
                              uint64_t** bucket, uint64_t* mark) {
  const uint64_t hash = table->seed == 0 ? kiln_farm_hash(key) : kiln_sip_hash(key, table->seed, 0);
  *mark = hash >> 32 << 32;
  for (uint64_t place = hash;; ++place) {
    *bucket = (uint64_t*)(table + 1) + (place & (uint64_t)(table->bucket_count - 1));
    if (**bucket == 0) {
      return NULL;
    }
    if (((**bucket ^ hash) >> 32) == 0) {
      uint64_t* entry = kiln_entry_at(table, (int64_t)(uint32_t)**bucket - 1);
      if (*entry != kiln_no_key && (uint32_t)*entry == key.size &&
          kiln_are_equal(kiln_stored_text(table, *entry).data, key.data, key.size)) {
        return entry;
      }
    }
  }
}

const char* kiln_find_key(const void* table, struct kiln_string key) {
  uint64_t* bucket = NULL;
  uint64_t mark = 0;
  const uint64_t* entry = kiln_probe((const struct kiln_table*)table, key, &bucket, &mark);
  return entry == NULL ? NULL : (const char*)(entry + 1);
}

// The values of a key, which gets an entry if it has none. There must be room.
static uint64_t* kiln_enter_key(struct kiln_table* table, struct kiln_string key) {
  uint64_t* bucket = NULL;
  uint64_t mark = 0;
  uint64_t* entry = kiln_probe(table, key, &bucket, &mark);
  if (entry == NULL) {
    entry = kiln_entry_at(table, table->entry_count++);
    *bucket = mark | (uint64_t)table->entry_count;
    *entry = kiln_store_text(table, key);
  }
  return entry + 1;
}

static struct kiln_string kiln_key_at(const struct kiln_job* job, const struct kiln_table* table,
                                      int64_t input, int64_t index) {
  return table->has_text_keys ? kiln_string_at(job, input, index)
                              : kiln_span(KILN_IN(char, input) + (8 * index), 8);
}

static int64_t kiln_texts_in_value(const struct kiln_table* table) {
  return table->has_text_values ? table->value_bytes / 8 : 0;
}

// The bytes of text in the keys of one input and the values of the next.
static int64_t kiln_count_texts(const struct kiln_job* job, const struct kiln_table* table,
                                int64_t input) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < job->inputs[input].count; ++i) {
    bytes += (int64_t)kiln_key_at(job, table, input, i).size;
  }
  for (int64_t i = 0; i < job->inputs[input].count * kiln_texts_in_value(table); ++i) {
    bytes += (int64_t)kiln_string_at(job, input + 1, i).size;
  }
  return bytes;
}

// Enters those. A key that has other values already takes the new ones, or fails if `is_strict`.
static void kiln_enter_all(struct kiln_job* job, struct kiln_table* table, int64_t input,
                           int is_strict) {
  const int64_t texts = kiln_texts_in_value(table);
  const size_t bytes = (size_t)table->value_bytes;
  for (job->element = 0; job->element < job->inputs[input].count; ++job->element) {
    const struct kiln_string key = kiln_key_at(job, table, input, job->element);
    const int64_t known = table->entry_count;
    uint64_t* values = kiln_enter_key(table, key);
    const int must_agree = is_strict && table->entry_count == known;
    int agrees = 1;
    for (int64_t i = 0; i < texts; ++i) {
      const struct kiln_string text = kiln_string_at(job, input + 1, (job->element * texts) + i);
      agrees = agrees && must_agree && (uint32_t)values[i] == text.size &&
               memcmp(kiln_stored_text(table, values[i]).data, text.data, text.size) == 0;
      values[i] = kiln_store_text(table, text);
    }
    if (texts == 0) {
      const char* given = KILN_IN(char, input + 1) + (job->element * table->value_bytes);
      agrees = must_agree && memcmp(values, given, bytes) == 0;
      memcpy(values, given, bytes);
    }
    if (must_agree && !agrees) {
      kiln_reject(job,
                  table->has_text_keys ? "the table has two values for the key '@'"
                                       : "the table has two values for the key #",
                  key, KILN_IN(int64_t, input)[job->element], 0);
    }
  }
}

// (Int64 or string keys, their values) -> the words of a table, or when it measures their number.
// Settings: whether keys are strings, whether values are, the bytes of a key's values, and whether
// a key may not come twice with other values.
KILN_DEFINE_ROUTINE(make_table) {
  struct kiln_table head = {0, job->settings[0], job->settings[1], job->settings[2], 0, 0, 0, 0, 0,
                            0};
  const int64_t bytes =
      kiln_size_table(job, &head, job->inputs[0].count, kiln_count_texts(job, &head, 0));
  if (job->measures) {
    *KILN_OUT(int64_t, 0) = bytes / 8;
  } else if (job->status == 0 && bytes == 8 * job->outputs[0].count) {
    memset(KILN_OUT(char, 0), 0, (size_t)bytes);
    *KILN_OUT(struct kiln_table, 0) = head;
    kiln_enter_all(job, KILN_OUT(struct kiln_table, 0), 0, job->settings[3] != 0);
  }
}

static int kiln_has_changed_table(const struct kiln_job* job) {
  return job->table_bytes != NULL && *job->table_bytes > 0;
}

static struct kiln_table* kiln_current_table(struct kiln_job* job) {
  return (struct kiln_table*)(kiln_has_changed_table(job)
                                  ? job->reserve(job->owner, job->table_slot, 0, 1)
                                  : job->inputs[0].data.pointer);
}

// A copy, since the table may change or move before the run ends.
static uint64_t kiln_take_text(struct kiln_job* job, const struct kiln_table* table,
                               uint64_t word) {
  kiln_append(job, kiln_stored_text(table, word));
  return kiln_close_string(job);
}

static void kiln_take_values(struct kiln_job* job, const struct kiln_table* table,
                             const char* values, void* to) {
  memcpy(to, values, (size_t)table->value_bytes);
  for (int64_t i = 0; i < kiln_texts_in_value(table); ++i) {
    ((uint64_t*)to)[i] = kiln_take_text(job, table, ((uint64_t*)to)[i]);
  }
}

// (table, keys, the values for one missing key or for each) -> values.
KILN_DEFINE_ROUTINE(find_in_table) {
  const struct kiln_table* table = kiln_current_table(job);
  const int64_t bytes = table->value_bytes;
  const int64_t step = job->inputs[2].count == job->outputs[0].count ? bytes : 0;
  for (int64_t i = 0; i < job->inputs[1].count; ++i) {
    const char* values = kiln_find_key(table, kiln_key_at(job, table, 1, i));
    char* to = KILN_OUT(char, 0) + (i * bytes);
    if (values != NULL && table->has_text_values) {
      kiln_take_values(job, table, values, to);
    } else if (bytes == 8) {
      memcpy(to, values != NULL ? values : KILN_IN(char, 2) + (i * step), 8);
    } else {
      memcpy(to, values != NULL ? values : KILN_IN(char, 2) + (i * step), (size_t)bytes);
    }
  }
}

// (table) -> its keys and their values, oldest first, or when it measures their number.
KILN_DEFINE_ROUTINE(export_table) {
  const struct kiln_table* table = kiln_current_table(job);
  if (job->measures) {
    *KILN_OUT(int64_t, 0) = table->entry_count - table->removed_count;
    return;
  }
  for (int64_t i = 0; i < table->entry_count; ++i) {
    const uint64_t* entry = kiln_entry_at(table, i);
    const int64_t index = *entry == kiln_no_key ? -1 : kiln_add_to_row(job);
    if (index < 0) {
      continue;
    }
    if (table->has_text_keys) {
      KILN_OUT(uint64_t, 0)[index] = kiln_take_text(job, table, *entry);
    } else {
      memcpy(KILN_OUT(uint64_t, 0) + index, kiln_stored_text(table, *entry).data, 8);
    }
    kiln_take_values(job, table, (const char*)(entry + 1),
                     KILN_OUT(char, 1) + (index * table->value_bytes));
  }
}

// An empty table like `head` in the memory to work in, with a seed that no client knows.
static struct kiln_table* kiln_new_table(struct kiln_job* job, struct kiln_table head,
                                         int64_t entries, int64_t text_bytes, int64_t* bytes) {
  *bytes = kiln_size_table(job, &head, entries, text_bytes);
  struct kiln_table* table = (struct kiln_table*)kiln_work_memory(job, KILN_WORK_SLOT, *bytes);
  if (table != NULL) {
    memset(table, 0, (size_t)*bytes);
    *table = head;
    table->seed = (uintptr_t)table;
  }
  return table;
}

// Gives a mutable table twice the room that it and so many more need, and drops what was removed
// or replaced. If that fails, the table stays as it was.
static struct kiln_table* kiln_rebuild_table(struct kiln_job* job, const struct kiln_table* old,
                                             int64_t kept, int64_t entries, int64_t text_bytes) {
  const int64_t texts = kiln_texts_in_value(old);
  for (int64_t i = 0; i < kept; ++i) {
    const uint64_t* entry = kiln_entry_at(old, i);
    entries += *entry != kiln_no_key;
    for (int64_t word = 0; word <= texts && *entry != kiln_no_key; ++word) {
      text_bytes += (uint32_t)entry[word];
    }
  }
  int64_t bytes = 0;
  // Each entry has room for some text, so that rebuilding stays rare when values are replaced.
  struct kiln_table* table =
      kiln_new_table(job, *old, 2 * entries, (2 * text_bytes) + (8 * entries), &bytes);
  for (int64_t i = 0; table != NULL && i < kept; ++i) {
    const uint64_t* entry = kiln_entry_at(old, i);
    if (*entry != kiln_no_key) {
      uint64_t* values = kiln_enter_key(table, kiln_stored_text(old, *entry));
      memcpy(values, entry + 1, (size_t)old->value_bytes);
      for (int64_t word = 0; word < texts; ++word) {
        values[word] = kiln_store_text(table, kiln_stored_text(old, values[word]));
      }
    }
  }
  void* lasting = table == NULL ? NULL : job->reserve(job->owner, job->table_slot, bytes, 1);
  if (lasting == NULL) {
    job->status = job->status != 0 ? job->status : (int32_t)KILN_ENTRY_OUT_OF_MEMORY;
    return NULL;
  }
  *job->table_bytes = bytes;
  return (struct kiln_table*)memcpy(lasting, table, (size_t)bytes);
}

// (mutable table, keys[, values]) -> nothing. Enters the keys, or without values removes them.
// Settings: whether to empty the table first.
KILN_DEFINE_ROUTINE(change_table) {
  const int removes = job->input_count == 2;
  struct kiln_table* table = kiln_current_table(job);
  const int64_t entries = removes ? 0 : job->inputs[1].count;
  const int64_t text_bytes = removes ? 0 : kiln_count_texts(job, table, 1);
  if (job->settings[0] || !kiln_has_changed_table(job) ||
      table->entry_count + entries > table->entry_room ||
      table->text_bytes + text_bytes > table->text_room) {
    table = kiln_rebuild_table(job, table, job->settings[0] ? 0 : table->entry_count, entries,
                               text_bytes);
  }
  if (table != NULL && !removes) {
    kiln_enter_all(job, table, 1, 0);
  }
  for (int64_t i = 0; table != NULL && removes && i < job->inputs[1].count; ++i) {
    char* values = (char*)kiln_find_key(table, kiln_key_at(job, table, 1, i));
    if (values != NULL) {
      memcpy(values - 8, &kiln_no_key, 8);
      ++table->removed_count;
    }
  }
}

// (strings) -> for each, the Int32 position of the first that equals it.
KILN_DEFINE_ROUTINE(first_equal) {
  const struct kiln_table head = {0, 1, 0, 8, 0, 0, 0, 0, 0, 0};
  int64_t bytes = 0;
  struct kiln_table* table =
      kiln_new_table(job, head, job->inputs[0].count, kiln_count_texts(job, &head, 0), &bytes);
  KILN_FOR_EACH_ELEMENT {
    const int64_t known = table->entry_count;
    uint64_t* first = kiln_enter_key(table, kiln_element(job));
    *first = table->entry_count > known ? (uint64_t)job->element : *first;
    KILN_OUT(int32_t, 0)[job->element] = (int32_t)*first;
  }
}
