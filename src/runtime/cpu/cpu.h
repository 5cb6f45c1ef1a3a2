// The processor's features and its floating-point mode. Each architecture has a file here.

#ifndef KILN_RUNTIME_CPU_H
#define KILN_RUNTIME_CPU_H

#include "runtime/core/abi.h"

int kiln_cpu_meets(const struct kiln_cpu_needs* needs);

// Rounds to nearest and, as TensorFlow does, flushes subnormals, which would stall the loops.
// Returns the mode to restore.
uint64_t kiln_enter_float_mode(void);
void kiln_restore_float_mode(uint64_t mode);

// Tells the processor that this thread is spinning.
void kiln_pause(void);

#endif
