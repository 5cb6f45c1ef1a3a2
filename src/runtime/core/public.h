// The public types, which library/header.cpp writes out under the model's prefix. They may only
// grow in ways that keep existing programs working.

#ifndef KILN_RUNTIME_PUBLIC_H
#define KILN_RUNTIME_PUBLIC_H

#include <stddef.h>
#include <stdint.h>

enum { KILN_MAX_RANK = 8 };

enum kiln_status {
  KILN_OK = 0,
  KILN_INVALID_ARGUMENT = 1,
  KILN_OUT_OF_MEMORY = 2,
  KILN_UNSUPPORTED_CPU = 3,
  KILN_RUN_FAILED = 4,
};

struct kiln_string {
  const char* data;
  size_t size;
};

struct kiln_tensor {
  void* data;
  int32_t rank;
  int64_t shape[KILN_MAX_RANK];
};

struct kiln_tensor_info {
  const char* name;
  int32_t dtype;
  int32_t rank;
  int64_t shape[KILN_MAX_RANK];
  int32_t scale_count;
  int32_t quantized_axis;
  const float* scales;
  const int64_t* zero_points;
};

struct kiln_options {
  size_t size;
  int32_t threads;
  void* arena;
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void (*release)(void* context, void* memory);
  void (*parallel_for)(void* context, void (*task)(void* job, int32_t index), void* job,
                       int32_t count);
  uint64_t seed;
};

#endif
