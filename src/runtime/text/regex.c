// Regular expressions, with RE2's answers. The matcher backtracks, but tries each fork only once at
// each place of a string, so its time is linear in the string.

#include "runtime/text/regex_program.h"
#include "runtime/text/text.h"

// What to go back to: an instruction and a place, or for -1 - n, the earlier value of save n.
struct kiln_retreat {
  int64_t instruction;
  int64_t place;
};

struct kiln_matcher {
  struct kiln_job* job;
  const struct kiln_pattern* pattern;
  struct kiln_string text;
  // A bit for each fork at each place.
  unsigned char* tried;
  struct kiln_retreat* stack;
  int64_t depth;
  int64_t room;
  int64_t saves[2 * KILN_REGEX_GROUPS];
};

// The character at the start of a text as RE2 reads it, which lets surrogates pass. It is -2 for a
// form that only a loose class matches, and -1 for none.
static int32_t kiln_read_rune(struct kiln_string text, size_t* size) {
  const unsigned char* bytes = (const unsigned char*)text.data;
  *size = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
  if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || *size > text.size) {
    return -1;
  }
  int32_t point = bytes[0] & (0x7f >> *size);
  for (size_t i = 1; i < *size; ++i) {
    if ((bytes[i] & 0xc0) != 0x80) {
      return -1;
    }
    point = (point << 6) | (bytes[i] & 0x3f);
  }
  const int32_t least = *size == 4 ? 0x10000 : (*size == 3 ? 0x800 : 0x80);
  return point < least || point > 0x10ffff ? -2 : point;
}

// The size of the character that starts a text if the class has it, and else 0.
static size_t kiln_match_class(const struct kiln_class* set, struct kiln_string text) {
  const unsigned char lead = (unsigned char)text.data[0];
  if (lead < 0x80) {
    return (set->ascii[lead / 32] >> (lead % 32)) & 1;
  }
  size_t size = 0;
  const int32_t point = kiln_read_rune(text, &size);
  const int32_t* ranges = (const int32_t*)(set + 1);
  int64_t low = 0;
  for (int64_t high = set->range_count; low < high;) {
    const int64_t middle = (low + high) / 2;
    if (ranges[(2 * middle) + 1] < point) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  const int is_member = low < set->range_count && ranges[2 * low] <= point;
  return is_member || (point == -2 && set->is_loose) ? size : 0;
}

static int kiln_is_word_at(struct kiln_string text, size_t place) {
  const int c = place < text.size ? text.data[place] : 0;
  return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

static int kiln_holds_at(int32_t assertion, struct kiln_string text, size_t place) {
  switch (assertion) {
    case KILN_REGEX_TEXT_START:
      return place == 0;
    case KILN_REGEX_TEXT_END:
      return place == text.size;
    case KILN_REGEX_LINE_START:
      return place == 0 || text.data[place - 1] == '\n';
    case KILN_REGEX_LINE_END:
      return place == text.size || text.data[place] == '\n';
    default:
      return (kiln_is_word_at(text, place - 1) != kiln_is_word_at(text, place)) ==
             (assertion == KILN_REGEX_BOUNDARY);
  }
}

static int kiln_push_retreat(struct kiln_matcher* m, int64_t instruction, int64_t place) {
  if (m->depth == m->room) {
    m->room = (2 * m->room) + 64;
    m->stack = (struct kiln_retreat*)kiln_work_memory(m->job, KILN_STACK_SLOT,
                                                      m->room * (int64_t)sizeof(*m->stack));
  }
  if (m->stack == NULL) {
    m->depth = m->room = 0;
    return 0;
  }
  m->stack[m->depth].instruction = instruction;
  m->stack[m->depth++].place = place;
  return 1;
}

// Follows one path. Gives the end of its match, or -1.
static int64_t kiln_follow_path(struct kiln_matcher* m, int64_t next, size_t place) {
  const int32_t* words = (const int32_t*)m->pattern;
  for (int is_alive = 1; is_alive; ++next) {
    const int32_t* step = (const int32_t*)(m->pattern + 1) + (3 * next);
    size_t size = 0;
    if (step[0] == KILN_REGEX_CLASS || step[0] == KILN_REGEX_BYTE) {
      if (place < m->text.size) {
        size = step[0] == KILN_REGEX_BYTE
                   ? 1
                   : kiln_match_class((const struct kiln_class*)(words + step[1]),
                                      kiln_after(m->text, place));
      }
      place += size;
      is_alive = size > 0;
    } else if (step[0] == KILN_REGEX_FORK || step[0] == KILN_REGEX_JUMP_FORK) {
      const uint64_t bit = ((uint64_t)place * (uint64_t)m->pattern->fork_count) + (uint64_t)step[2];
      const int jumps = step[0] == KILN_REGEX_JUMP_FORK;
      is_alive = ((m->tried[bit / 8] >> (bit % 8)) & 1) == 0 &&
                 kiln_push_retreat(m, next + (jumps ? 1 : step[1]), (int64_t)place);
      m->tried[bit / 8] |= (unsigned char)(1 << (bit % 8));
      next += jumps ? step[1] - 1 : 0;
    } else if (step[0] == KILN_REGEX_JUMP) {
      next += step[1] - 1;
    } else if (step[0] == KILN_REGEX_SAVE) {
      is_alive = kiln_push_retreat(m, -1 - step[1], m->saves[step[1]]);
      m->saves[step[1]] = (int64_t)place;
    } else if (step[0] == KILN_REGEX_MATCH) {
      return (int64_t)place;
    } else {
      is_alive = kiln_holds_at(step[0], m->text, place);
    }
  }
  return -1;
}

// Whether the pattern matches from `start`. If so, the saves have its groups.
static int kiln_match_from(struct kiln_matcher* m, size_t start) {
  m->depth = 0;
  int64_t end = kiln_follow_path(m, 0, start);
  while (end < 0 && m->depth > 0) {
    const struct kiln_retreat retreat = m->stack[--m->depth];
    if (retreat.instruction < 0) {
      m->saves[-1 - retreat.instruction] = retreat.place;
    } else {
      end = kiln_follow_path(m, retreat.instruction, (size_t)retreat.place);
    }
  }
  m->saves[0] = (int64_t)start;
  m->saves[1] = end;
  return end >= 0;
}

static int kiln_start_matching(struct kiln_matcher* m, struct kiln_job* job) {
  m->job = job;
  m->pattern = KILN_IN(struct kiln_pattern, 1);
  m->text = kiln_element(job);
  const int64_t bytes = ((((int64_t)m->text.size + 1) * m->pattern->fork_count) + 7) / 8;
  m->tried = bytes > 0 ? (unsigned char*)kiln_work_memory(job, KILN_WORK_SLOT, bytes) : NULL;
  if (m->tried != NULL) {
    memset(m->tried, 0, (size_t)bytes);
  }
  return job->status == 0;
}

// Finds the first match from `start` on. A fork that has failed fails again, so those stay tried,
// except where the last match has ended.
static int kiln_find_match(struct kiln_matcher* m, size_t start) {
  const uint64_t forks = (uint64_t)m->pattern->fork_count;
  for (uint64_t bit = start * forks; bit < (start + 1) * forks; ++bit) {
    m->tried[bit / 8] &= (unsigned char)~(1 << (bit % 8));
  }
  memset(m->saves, 0xff, sizeof(m->saves));
  for (; start <= m->text.size && m->job->status == 0; ++start) {
    while (start < m->text.size && !m->pattern->may_start[(unsigned char)m->text.data[start]]) {
      ++start;
    }
    if (kiln_match_from(m, start)) {
      return 1;
    }
  }
  return 0;
}

// (strings, a program that ends with the text's end, its source) -> whether each matches.
KILN_DEFINE_ROUTINE(regex_match) {
  struct kiln_matcher m;
  memset(&m, 0, sizeof(m));
  KILN_FOR_EACH_ELEMENT {
    KILN_OUT(char, 0)
    [job->element] = (char)(kiln_start_matching(&m, job) && kiln_match_from(&m, 0));
  }
}

static void kiln_append_rewrite(const struct kiln_matcher* m, struct kiln_string rewrite) {
  for (size_t i = 0; i < rewrite.size; ++i) {
    const int is_escaped = rewrite.data[i] == '\\';
    i += (size_t)is_escaped;
    if (!is_escaped || rewrite.data[i] == '\\') {
      kiln_append(m->job, kiln_span(rewrite.data + i, 1));
    } else {
      const int64_t* group = &m->saves[2 * (rewrite.data[i] - '0')];
      if (group[0] >= 0) {
        kiln_append(m->job, kiln_span(m->text.data + group[0], (size_t)(group[1] - group[0])));
      }
    }
  }
}

// (strings, a program, its source, a valid rewrite) -> strings. Settings: whether every match is
// replaced, or only the first.
KILN_DEFINE_ROUTINE(regex_replace) {
  const struct kiln_string rewrite = kiln_string_at(job, 3, 0);
  struct kiln_matcher m;
  memset(&m, 0, sizeof(m));
  KILN_FOR_EACH_ELEMENT {
    size_t copied = 0;
    int64_t last_end = -1;
    int goes_on = kiln_start_matching(&m, job);
    for (size_t place = 0; goes_on && place <= m.text.size && kiln_find_match(&m, place);) {
      if (m.saves[1] == last_end) {
        // An empty match may not touch the last one.
        size_t size = 1;
        const int is_rune =
            place < m.text.size && kiln_read_rune(kiln_after(m.text, place), &size) >= 0;
        place += is_rune ? size : 1;
        continue;
      }
      kiln_append(job, kiln_span(m.text.data + copied, (size_t)m.saves[0] - copied));
      kiln_append_rewrite(&m, rewrite);
      last_end = m.saves[1];
      place = copied = (size_t)last_end;
      goes_on = job->settings[0] != 0;
    }
    if (last_end < 0) {
      KILN_OUT(uint64_t, 0)[job->element] = KILN_IN(uint64_t, 0)[job->element];
    } else {
      kiln_append(job, kiln_after(m.text, copied));
      KILN_OUT(uint64_t, 0)[job->element] = kiln_close_string(job);
    }
  }
}
