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

/// The stream of an op that keeps state. With seeds, it starts afresh with each session, and moves
/// on by `blocks` of 128 bits each time that it is reached. With two zeros, it is a new stream each
/// time, and follows from the session's own seed.
RandomStream session_stream(Builder& b, int64_t seed, int64_t seed2, const Dim& blocks);

/// The blocks that TensorFlow sets aside for drawing this many values.
Dim reserved_for_values(const Dim& count);
/// The blocks that TensorFlow and TFLite set aside for `random_classes`.
Dim reserved_for_classes(const Dim& batch, const Dim& samples);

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
/// finite is never drawn, and a row that has only such gives the number of classes.
Value random_classes(Builder& b, const RandomStream& stream, Value logits, const Dim& samples,
                     DType dtype);

/// `x` with its first axis in random order. It takes a word for each row but the last.
Value random_shuffle(Builder& b, const RandomStream& stream, Value x);

}  // namespace kiln
