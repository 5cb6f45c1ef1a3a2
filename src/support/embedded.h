#pragma once

// Declares the bounds of an embedded file. The assembler looks its path up.
#define KILN_EMBEDDED(label, path)                                              \
  asm(".pushsection .rodata\n.hidden " #label "_start, " #label "_end\n" #label \
      "_start:\n.incbin \"" path "\"\n" #label "_end:\n.popsection");           \
  extern "C" __attribute__((visibility("hidden"))) const char label##_start[], label##_end[]
