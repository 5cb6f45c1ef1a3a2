// What LLVM calls for the arithmetic that ARMv7 lacks, under the names of Arm's run-time ABI. They
// belong to a compiler's own library, which a model must do without. All take and give their
// numbers in the core registers, and none is called to divide by zero.

#include "runtime/os/os.h"

#ifdef __arm__

#define HELPER __attribute__((pcs("aapcs")))

// A quotient and its remainder. Unlike a struct, a vector is returned in registers.
typedef uint32_t narrow_pair __attribute__((vector_size(8)));
typedef uint64_t wide_pair __attribute__((vector_size(16)));

// A quotient that is not whole lies further from the next whole one than its rounding moves it.
HELPER uint32_t __aeabi_uidiv(uint32_t a, uint32_t b) {
  return (uint32_t)((double)a / b);
}

HELPER int32_t __aeabi_idiv(int32_t a, int32_t b) {
  return (int32_t)((double)a / b);
}

HELPER narrow_pair __aeabi_uidivmod(uint32_t a, uint32_t b) {
  const uint32_t quotient = __aeabi_uidiv(a, b);
  return (narrow_pair){quotient, a - (quotient * b)};
}

HELPER narrow_pair __aeabi_idivmod(int32_t a, int32_t b) {
  const uint32_t quotient = __aeabi_idiv(a, b);
  return (narrow_pair){quotient, a - (quotient * b)};
}

HELPER wide_pair __aeabi_uldivmod(uint64_t a, uint64_t b) {
  if ((a | b) <= UINT32_MAX) {
    const narrow_pair result = __aeabi_uidivmod((uint32_t)a, (uint32_t)b);
    return (wide_pair){result[0], result[1]};
  }
  uint64_t quotient = 0;
  for (int place = a < b ? -1 : __builtin_clzll(b) - __builtin_clzll(a); place >= 0; --place) {
    const int fits = a >> place >= b;
    a -= fits ? b << place : 0;
    quotient = (2 * quotient) + fits;
  }
  return (wide_pair){quotient, a};
}

static uint64_t negated_if(int condition, uint64_t x) {
  return condition ? 0 - x : x;
}

HELPER wide_pair __aeabi_ldivmod(int64_t a, int64_t b) {
  const wide_pair sizes = __aeabi_uldivmod(negated_if(a < 0, a), negated_if(b < 0, b));
  return (wide_pair){negated_if((a < 0) != (b < 0), sizes[0]), negated_if(a < 0, sizes[1])};
}

// Only the sum is rounded.
HELPER double __aeabi_ul2d(uint64_t x) {
  return ((uint32_t)(x >> 32) * 0x1p32) + (uint32_t)x;
}

HELPER double __aeabi_l2d(int64_t x) {
  return ((int32_t)(x >> 32) * 0x1p32) + (uint32_t)x;
}

// Rounding twice could break a tie that is none. So the bits that a double would lose are kept as
// one bit above them.
HELPER float __aeabi_ul2f(uint64_t x) {
  const uint64_t lost = x >> 53 != 0 ? 0x7FF : 0;
  return (float)__aeabi_ul2d((x | ((x & lost) + lost)) & ~lost);
}

HELPER float __aeabi_l2f(int64_t x) {
  const float size = __aeabi_ul2f(negated_if(x < 0, x));
  return x < 0 ? -size : size;
}

HELPER uint64_t __aeabi_d2ulz(double x) {
  const uint32_t upper = (uint32_t)(x * 0x1p-32);
  return (uint64_t)upper << 32 | (uint32_t)(x - (upper * 0x1p32));
}

HELPER int64_t __aeabi_d2lz(double x) {
  return (int64_t)negated_if(x < 0, __aeabi_d2ulz(__builtin_fabs(x)));
}

HELPER uint64_t __aeabi_f2ulz(float x) {
  return __aeabi_d2ulz(x);
}

HELPER int64_t __aeabi_f2lz(float x) {
  return __aeabi_d2lz(x);
}

#endif
