// A regular expression as the compiler lays it out, in Int32 words: a kiln_pattern, then
// instructions of three words each, then classes.

#ifndef KILN_RUNTIME_REGEX_PROGRAM_H
#define KILN_RUNTIME_REGEX_PROGRAM_H

#include <stdint.h>

struct kiln_pattern {
  int32_t fork_count;
  // For each byte, whether a match may start with it.
  unsigned char may_start[256];
};

// A class is this, and then the first and last of each of its ranges beyond ASCII, ascending.
struct kiln_class {
  uint32_t ascii[4];
  // RE2 lets a class with all other characters match some long forms, and past the last plane.
  int32_t is_loose;
  int32_t range_count;
};

// An instruction is one of these, with up to two operands. Targets are relative, in instructions.
enum {
  KILN_REGEX_CLASS,  // The class's offset in words from the start of the pattern.
  KILN_REGEX_BYTE,
  KILN_REGEX_FORK,       // Tries the next instruction and then the target. Then the fork's number.
  KILN_REGEX_JUMP_FORK,  // The same in the other order.
  KILN_REGEX_JUMP,
  KILN_REGEX_SAVE,  // The number of a group's start or end.
  KILN_REGEX_TEXT_START,
  KILN_REGEX_TEXT_END,
  KILN_REGEX_LINE_START,
  KILN_REGEX_LINE_END,
  KILN_REGEX_BOUNDARY,
  KILN_REGEX_NO_BOUNDARY,
  KILN_REGEX_MATCH
};

// A replacement can name the groups from 0 to 9.
enum { KILN_REGEX_GROUPS = 10 };

#endif
