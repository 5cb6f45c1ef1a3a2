// The memory of a run's strings, the messages of routines, and strings at the interface.

#include "runtime/text/text.h"

char* kiln_write_number(char* next, int64_t number) {
  const uint64_t size = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
  uint64_t unit = 1;
  while (size / unit >= 10) {
    unit *= 10;
  }
  *next = '-';
  for (next += number < 0; unit > 0; unit /= 10) {
    *next++ = (char)('0' + (size / unit % 10));
  }
  return next;
}

static char* kiln_write_words(char* next, const char* words, int most) {
  while (*words != 0 && most-- > 0) {
    *next++ = *words++;
  }
  return next;
}

static char* kiln_write_escaped(char* next, struct kiln_string text) {
  const size_t most = 32;
  for (size_t i = 0; i < text.size && i < most; ++i) {
    const unsigned char byte = (unsigned char)text.data[i];
    if (byte >= ' ' && byte <= '~' && byte != '\\') {
      *next++ = (char)byte;
    } else {
      next = kiln_write_words(next, "\\x", 2);
      *next++ = "0123456789abcdef"[byte / 16];
      *next++ = "0123456789abcdef"[byte % 16];
    }
  }
  return kiln_write_words(next, text.size > most ? "..." : "", 3);
}

void kiln_reject(struct kiln_job* job, const char* pattern, struct kiln_string text, int64_t first,
                 int64_t second) {
  const int longest_label = 160;  // With it, a pattern of 100 letters still fits.
  if (job->status != 0) {
    return;
  }
  job->status = KILN_ENTRY_DESCRIBED;
  char* next = kiln_write_words(job->message, job->label, longest_label);
  next = kiln_write_words(next, "element ", 8);
  next = kiln_write_words(kiln_write_number(next, job->first_element + job->element), ": ", 2);
  for (; *pattern != 0; ++pattern) {
    if (*pattern == '@') {
      next = kiln_write_escaped(next, text);
    } else if (*pattern == '#') {
      next = kiln_write_number(next, first);
      first = second;
    } else {
      *next++ = *pattern;
    }
  }
  *next = 0;
}

void kiln_reject_element(struct kiln_job* job, const char* pattern) {
  kiln_reject(job, pattern, kiln_element(job), 0, 0);
}

static void* kiln_job_memory(struct kiln_job* job, int64_t slot, int64_t bytes, int keeps_content) {
  if (job->status != 0) {
    return NULL;
  }
  void* memory = slot < KILN_TEXT_SLOTS
                     ? job->reserve(job->owner, job->first_slot + slot, bytes, keeps_content)
                     : NULL;
  job->status = memory == NULL ? KILN_ENTRY_OUT_OF_MEMORY : 0;
  return memory;
}

void* kiln_work_memory(struct kiln_job* job, int64_t slot, int64_t bytes) {
  return kiln_job_memory(job, slot, bytes, 1);
}

// Finished strings never move. Each chunk is at least twice the one before it.
int kiln_open_chunk(struct kiln_job* job, size_t more) {
  const size_t written = (size_t)(job->next - job->open);
  const int64_t needed = (int64_t)((2 * (uint64_t)written) + more + 64);
  const int64_t least = (int64_t)1024 << job->chunks_used;
  const int64_t bytes = needed > least ? needed : least;
  char* chunk = (char*)kiln_job_memory(job, KILN_FIRST_CHUNK + job->chunks_used, bytes, 0);
  if (chunk == NULL) {
    return 0;
  }
  memcpy(chunk, job->open, written);
  ++job->chunks_used;
  job->open = chunk;
  job->next = chunk + written;
  job->end = chunk + bytes;
  return 1;
}

struct kiln_string kiln_stripped(struct kiln_string text) {
  while (text.size > 0 && kiln_is_space(text.data[0])) {
    text = kiln_after(text, 1);
  }
  while (text.size > 0 && kiln_is_space(text.data[text.size - 1])) {
    --text.size;
  }
  return text;
}

int32_t kiln_read_utf8(struct kiln_string text, size_t* size) {
  const unsigned char* bytes = (const unsigned char*)text.data;
  const int lead = bytes[0];
  *size = 1;
  if (lead < 0xc2 || lead > 0xf4) {
    return lead < 0x80 ? lead : -1;
  }
  const size_t whole = 2 + (size_t)(lead >= 0xe0) + (size_t)(lead >= 0xf0);
  // The second byte rules out long forms, surrogates and what lies past the last plane.
  int lowest = lead == 0xe0 ? 0xa0 : (lead == 0xf0 ? 0x90 : 0x80);
  int highest = lead == 0xed ? 0x9f : (lead == 0xf4 ? 0x8f : 0xbf);
  int32_t point = lead & (0x7f >> whole);
  for (; *size < whole; ++*size) {
    if (*size == text.size || bytes[*size] < lowest || bytes[*size] > highest) {
      return -1;
    }
    point = (point << 6) | (bytes[*size] & 0x3f);
    lowest = 0x80;
    highest = 0xbf;
  }
  return point;
}

// (the Int64 splits of rows that a routine has made) -> Int64[values, 2] with each value's row and
// place there, and the length of the longest row.
KILN_DEFINE_ROUTINE(index_rows) {
  const int64_t* splits = KILN_IN(int64_t, 0);
  int64_t longest = 0;
  for (int64_t row = 0; row + 1 < job->inputs[0].count; ++row) {
    const int64_t length = splits[row + 1] - splits[row];
    longest = length > longest ? length : longest;
    for (int64_t place = 0; place < length; ++place) {
      KILN_OUT(int64_t, 0)[2 * (splits[row] + place)] = row;
      KILN_OUT(int64_t, 0)[(2 * (splits[row] + place)) + 1] = place;
    }
  }
  *KILN_OUT(int64_t, 1) = longest;
}

// (the caller's kiln_strings) -> their handles.
KILN_DEFINE_ROUTINE(take_strings) {
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string* given = KILN_IN(struct kiln_string, 0) + job->element;
    if (given->size > 0 && given->data == NULL) {
      kiln_reject(job, "the string has a size but no data", kiln_span("", 0), 0, 0);
    }
    KILN_OUT(uint64_t, 0)[job->element] = given->size == 0 ? 0 : (uintptr_t)given;
  }
}

// (strings) -> kiln_strings for the caller, in the session's memory, each with a NUL behind it.
KILN_DEFINE_ROUTINE(give_strings) {
  KILN_FOR_EACH_ELEMENT {
    const struct kiln_string text = kiln_element(job);
    kiln_append(job, text);
    kiln_append(job, kiln_span("", 1));
    KILN_OUT(struct kiln_string, 0)[job->element] = kiln_span(job->open, text.size);
    job->open = job->next;
  }
}
