// What the routines on strings share. They are compiled into libraries and into the interpreter,
// and copied into generated C, so they are both C99 and C++, and their names all start with kiln.
//
// A string is a handle of 64 bits. Zero is the empty string, and another even one is the address of
// a kiln_string. An odd one is a constant: its offset among the plan's constant texts is the upper
// half, and twice its size is the lower.

#ifndef KILN_RUNTIME_TEXT_H
#define KILN_RUNTIME_TEXT_H

#include "runtime/core/abi.h"

// Libraries get these compiled without the headers of the target's C library.
#ifdef KILN_LACKS_HEADERS
void* memcpy(void* to, const void* from, size_t size);
void* memset(void* to, int byte, size_t size);
int memcmp(const void* first, const void* second, size_t size);
float strtof(const char* text, char** end);
double strtod(const char* text, char** end);
int snprintf(char* to, size_t room, const char* format, ...);
#else
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#endif

// For the few steps that are taken for every field or key, where a call costs more than the step.
#ifdef __GNUC__
#define KILN_HOT static inline __attribute__((always_inline))
#else
#define KILN_HOT static inline
#endif

// A dense tensor, whatever the size of a pointer.
struct kiln_operand {
  union {
    void* pointer;
    int64_t room;
  } data;
  int64_t count;
};

// From a job's first slot on: the job itself, two to work in, and chunks of the run's strings.
enum { KILN_WORK_SLOT = 1, KILN_STACK_SLOT = 2, KILN_FIRST_CHUNK = 3 };

// One call of a routine, and the memory of the strings that a run has made.
struct kiln_job {
  const struct kiln_operand* inputs;
  const struct kiln_operand* outputs;
  int64_t input_count;
  int64_t output_count;
  const int64_t* settings;
  // A routine whose results have sizes that the data decide is called twice. This is the first
  // call, which only writes those sizes.
  int64_t measures;
  // What the call has counted or written so far.
  int64_t made;
  // That of the entry. Once it is not zero, nothing is made.
  int32_t status;

  const char* constants;
  // A mutable table: its slot, and its size in the state, which is 0 while it has its first value.
  int64_t table_slot;
  int64_t* table_bytes;

  // As kiln_reserve.
  void* (*reserve)(void* owner, int64_t slot, int64_t bytes, int64_t keeps_content);
  void* owner;
  int64_t first_slot;
  int64_t chunks_used;
  // In the last chunk: the string that is being written, and the room behind it.
  char* open;
  char* next;
  char* end;

  // A message names the label, and the element counted from `first_element`.
  const char* label;
  int64_t first_element;
  int64_t element;
  char message[480];
};

// The body that follows has the parameter `job`. Generated code calls it with a plain pointer.
#define KILN_DEFINE_ROUTINE(name)                   \
  static void kiln_do_##name(struct kiln_job* job); \
  int32_t kiln_text_##name(void* job) {             \
    kiln_do_##name((struct kiln_job*)job);          \
    return ((struct kiln_job*)job)->status;         \
  }                                                 \
  static void kiln_do_##name(struct kiln_job* job)

#define KILN_IN(type, index) ((const type*)job->inputs[index].data.pointer)
#define KILN_OUT(type, index) ((type*)job->outputs[index].data.pointer)

// Steps `job->element` through the elements of the first input, until the job fails.
#define KILN_FOR_EACH_ELEMENT \
  for (job->element = 0; job->element < job->inputs[0].count && job->status == 0; ++job->element)

// The values of DType.
enum {
  KILN_OF_INT32 = 3,
  KILN_OF_INT64 = 4,
  KILN_OF_UINT32 = 7,
  KILN_OF_UINT64 = 8,
  KILN_OF_FLOAT32 = 11,
  KILN_OF_FLOAT64 = 12,
  KILN_OF_STRING = 14
};

static inline struct kiln_string kiln_span(const char* data, size_t size) {
  const struct kiln_string span = {data, size};
  return span;
}

static inline struct kiln_string kiln_after(struct kiln_string text, size_t count) {
  return kiln_span(text.data + count, text.size - count);
}

// An element of an input of strings.
static inline struct kiln_string kiln_string_at(const struct kiln_job* job, int64_t input,
                                                int64_t index) {
  const uint64_t handle = KILN_IN(uint64_t, input)[index];
  if ((handle & 1) != 0) {
    return kiln_span(job->constants + (handle >> 32), (uint32_t)handle >> 1);
  }
  return handle == 0 ? kiln_span("", 0) : *(const struct kiln_string*)(uintptr_t)handle;
}

static inline struct kiln_string kiln_element(const struct kiln_job* job) {
  return kiln_string_at(job, 0, job->element);
}

// The index for the current element in an input that may have one element for all.
static inline int64_t kiln_own_index(const struct kiln_job* job, int64_t input) {
  return job->inputs[input].count == 1 ? 0 : job->element;
}

static inline int kiln_is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}

// job.c

// Fails the job, unless it has failed already. In the pattern, @ stands for the start of `text`,
// escaped, and the first and the second # for the numbers.
void kiln_reject(struct kiln_job* job, const char* pattern, struct kiln_string text, int64_t first,
                 int64_t second);
void kiln_reject_element(struct kiln_job* job, const char* pattern);
// Memory in KILN_WORK_SLOT or KILN_STACK_SLOT, which keeps its content. Null if the job fails.
void* kiln_work_memory(struct kiln_job* job, int64_t slot, int64_t bytes);
// Moves the open string to where it has room for more. Gives 0 if the job fails.
int kiln_open_chunk(struct kiln_job* job, size_t more);
// Writes at most 20 bytes, and gives their end.
char* kiln_write_number(char* next, int64_t number);
struct kiln_string kiln_stripped(struct kiln_string text);
// The code point that starts a text, which is not empty, and its size. For bytes that are not UTF-8
// it is -1, with the size of the longest start of a valid sequence, or else 1.
int32_t kiln_read_utf8(struct kiln_string text, size_t* size);

// These two lengthen the open string. The first gives its new part, or null if the job fails.
static inline char* kiln_extend(struct kiln_job* job, size_t size) {
  if ((size_t)(job->end - job->next) < size && !kiln_open_chunk(job, size)) {
    return NULL;
  }
  job->next += size;
  return job->next - size;
}

static inline void kiln_append(struct kiln_job* job, struct kiln_string text) {
  char* to = kiln_extend(job, text.size);
  if (to != NULL) {
    memcpy(to, text.data, text.size);
  }
}

// A handle for bytes that outlast the run's other steps. No string may be open.
static inline uint64_t kiln_refer(struct kiln_job* job, struct kiln_string text) {
  char* room = text.size == 0 ? NULL : kiln_extend(job, sizeof(text) + 7);
  if (room == NULL) {
    return 0;
  }
  room += (0 - (uintptr_t)room) % 8;
  memcpy(room, &text, sizeof(text));
  job->open = job->next = room + sizeof(text);
  return (uintptr_t)room;
}

// Gives the handle of the open string, and opens the next.
static inline uint64_t kiln_close_string(struct kiln_job* job) {
  const struct kiln_string text = kiln_span(job->open, (size_t)(job->next - job->open));
  job->open = job->next;
  return kiln_refer(job, text);
}

// For routines that make a row of values from each element. When they measure, their result is the
// end of each row, and else the values. The first gives a value's index, or -1 for none.
static inline int64_t kiln_add_to_row(struct kiln_job* job) {
  const int64_t index = job->made++;
  return !job->measures && index < job->outputs[0].count ? index : -1;
}

static inline void kiln_add_string_to_row(struct kiln_job* job, struct kiln_string text) {
  const int64_t index = kiln_add_to_row(job);
  if (index >= 0) {
    KILN_OUT(uint64_t, 0)[index] = kiln_refer(job, text);
  }
}

static inline void kiln_end_row(struct kiln_job* job) {
  if (job->measures) {
    KILN_OUT(int64_t, 0)[job->element] = job->made;
  }
}

// hash.c
uint64_t kiln_farm_hash(struct kiln_string text);
uint64_t kiln_sip_hash(struct kiln_string text, uint64_t first_key, uint64_t second_key);

// numbers.c: stores the number in an array of `type`, or fails the job.
void kiln_parse_number(struct kiln_job* job, struct kiln_string text, int64_t type, void* array,
                       int64_t index);

// table.c: the values of a key, or null.
const char* kiln_find_key(const void* table, struct kiln_string key);

#endif
