// What the compiler, its generated code and the runtime agree on. The runtime is freestanding C,
// and is linked into every compiled library.

#ifndef KILN_RUNTIME_ABI_H
#define KILN_RUNTIME_ABI_H

#include "runtime/core/public.h"

// The description starts the library's read-only data. It refers to the rest of that data by
// offsets, so that nothing needs relocating.

struct kiln_port {
  int64_t name;
  int64_t dtype;
  int64_t rank;
  int64_t shape[KILN_MAX_RANK];  // -1 where open.
  int64_t limit[KILN_MAX_RANK];  // The largest that an open extent of an input may be.
  int64_t empty_axes;            // A bit for each open extent that may be 0.
  int64_t scale_count;
  int64_t quantized_axis;
  int64_t scales;
  int64_t zero_points;
  int64_t updated_input;
};

struct kiln_signature {
  int64_t input_count;
  int64_t output_count;
  int64_t ports;  // The inputs, then the outputs.
};

struct kiln_variable {
  int64_t name;
  int64_t type;
  int64_t place;  // In the arena.
  int64_t bytes;
  int64_t kind;  // A StateKind.
};

struct kiln_kernel_info {
  int64_t name;
  int64_t kind;
  int64_t operands;      // A dtype.
  double multiply_adds;  // For one call.
};

// x86 features, as the bits that CPUID must report.
struct kiln_cpu_needs {
  uint32_t leaf1_ecx;
  uint32_t leaf7_ebx;
  uint32_t leaf7_ecx;
  uint32_t leaf7_edx;
  uint32_t leaf7_1_eax;
  uint32_t saved_registers;    // XCR0
  uint32_t granted_state;      // The number of a part of that which must be asked for, or zero.
  uint32_t arm_capabilities;   // AT_HWCAP
  uint32_t arm_capabilities2;  // AT_HWCAP2
  uint32_t riscv_extensions;   // AT_HWCAP
};

// The code for one kind of processor.
struct kiln_level {
  struct kiln_cpu_needs cpu;
  int64_t kernel_count;  // Zero unless kernels are timed.
  int64_t kernels;
};

// Its sizes cover every signature and level. Generated C lists no levels and no variables.
struct kiln_description {
  struct kiln_signature first;
  int64_t signature_count;
  int64_t other_signatures;
  int64_t arena_bytes;
  int64_t state_bytes;  // State starts the arena.
  int64_t initial_state;
  int64_t seed_place;     // That of the session's seed in the state, or -1 if no op needs one.
  int64_t scratch_bytes;  // For each thread.
  int64_t slot_count;
  int64_t uses_threads;
  int64_t needs_allocator;  // Generated C has no heap of its own for a second session.
  int64_t messages;         // The offset of the text for each positive status of the entry, from 1.
  int64_t level_count;
  int64_t levels;  // The most demanding first.
  int64_t variable_count;
  int64_t variables;
  int64_t lent_count;  // Weights that the host must lend it.
  int64_t lent_names;
};

// Describes the call of a routine. Its settings follow, and then the label of its messages.
struct kiln_routine_call {
  int64_t first_slot;  // Of the KILN_TEXT_SLOTS in which routines keep a run's strings.
  int64_t table_slot;  // Or -1. Mutable tables have the first slots, in the order of the state.
  int64_t input_count;
  int64_t output_count;
  int64_t measures;
  int64_t setting_count;
};

enum { KILN_TEXT_SLOTS = 32 };

// What a session takes of the arena, where there is no operating system.
enum { KILN_SESSION_BYTES = 304 };

// The entry gives zero, the number of a message, or one of these. The second says that the
// session's message is set.
enum { KILN_ENTRY_OUT_OF_MEMORY = -1, KILN_ENTRY_DESCRIBED = -2 };

#endif
