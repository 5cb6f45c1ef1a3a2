// The conversions of numbers that runtime/text asks of the C library, for Windows. A static library
// may be linked with msvcrt.dll, which reads no "inf" and writes three digits of exponent. So these
// look up the Universal C Runtime's, which is part of every Windows from 10 on.

#include <stdarg.h>
#include <stdatomic.h>

#include "runtime/text/text.h"

typedef void (*function)(void);

// NOLINTBEGIN(readability-identifier-naming)
void* LoadLibraryExA(const char* name, void* reserved, uint32_t flags);
function GetProcAddress(void* library, const char* name);
// NOLINTEND(readability-identifier-naming)

enum {
  SEARCH_ONLY_SYSTEM_FOLDER = 0x800,
  COUNT_AS_C99 = 0x02,
  ROUND_TO_EVEN = 0x20,
};

static function find(_Atomic function* found, const char* name) {
  if (*found == NULL) {
    *found = GetProcAddress(LoadLibraryExA("ucrtbase.dll", NULL, SEARCH_ONLY_SYSTEM_FOLDER), name);
  }
  return *found;
}

float strtof(const char* text, char** end) {
  static _Atomic function found;
  return ((float (*)(const char*, char**))find(&found, "strtof"))(text, end);
}

double strtod(const char* text, char** end) {
  static _Atomic function found;
  return ((double (*)(const char*, char**))find(&found, "strtod"))(text, end);
}

int snprintf(char* to, size_t room, const char* format, ...) {
  typedef int (*printer)(uint64_t, char*, size_t, const char*, void* locale, va_list);
  static _Atomic function found;
  va_list numbers;
  va_start(numbers, format);
  const int size = ((printer)find(&found, "__stdio_common_vsprintf"))(
      COUNT_AS_C99 | ROUND_TO_EVEN, to, room, format, NULL, numbers);
  va_end(numbers);
  // Some NaNs are followed by their kind, as in "-nan(ind)".
  for (int i = 0; i < size && (size_t)i < room; ++i) {
    if (to[i] == '(') {
      to[i] = 0;
      return i;
    }
  }
  return size;
}
