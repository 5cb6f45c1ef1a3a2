#pragma once

// Random numbers from the Philox4x32-10 generator, drawn as TensorFlow draws them on a CPU, so that
// a seeded op gives TensorFlow's values.

#include "graph/builder.h"

namespace kiln {

/// Where a draw starts. All three are UInt64 scalars.
struct RandomStream {
  Value key;
  Value counter_low;
  Value counter_high;
};

/// A stream that moves on by `count` values each time that it is reached, and starts afresh with
/// each session. Without seeds, each call gives another stream.
RandomStream session_stream(Builder& b, int64_t seed, int64_t seed2, const Dim& count);

/// The stream that a stateless op derives from its vector of two integer seeds.
RandomStream stateless_stream(Builder& b, Value seeds);

/// Integers of 32 or 64 bits, with all values equally likely.
Value random_bits(Builder& b, const RandomStream& stream, DType dtype, const Shape& shape);
/// Integers from the scalar `lowest` up to but without `limit`, in their type.
Value random_integers(Builder& b, const RandomStream& stream, Value lowest, Value limit,
                      const Shape& shape);

/// Floats in [0, 1) that are multiples of their type's epsilon, so that adding 1 is exact.
Value random_uniform(Builder& b, const RandomStream& stream, DType dtype, const Shape& shape);
Value random_normal(Builder& b, const RandomStream& stream, DType dtype, const Shape& shape);
/// Normal values whose magnitude is below 2.
Value random_truncated_normal(Builder& b, const RandomStream& stream, DType dtype,
                              const Shape& shape);

/// [batch, samples] classes, drawn by softmax(logits[batch, classes]). A class whose logit is not
/// finite is never drawn.
Value random_classes(Builder& b, const RandomStream& stream, Value logits, const Dim& samples,
                     DType dtype);

/// `x` with its first axis in random order.
Value random_shuffle(Builder& b, const RandomStream& stream, Value x);

}  // namespace kiln
