#pragma once

// Hashes and crosses that equal TensorFlow's bit for bit.

#include "compose/text/calls.h"

namespace kiln {

/// The UInt64 hash of each string: FarmHash's, or with a key of two integers SipHash's.
Value hash_strings(Builder& b, Value x, Value key = {});

/// The Int64 bucket of each UInt64 hash. With a count of 0, there are as many as Int64 has.
Value to_buckets(Builder& b, Value hashes, int64_t count);

/// Mixes a second hash into the first.
Value mix_hashes(Builder& b, Value first, Value second);

/// The hashes of a feature for a cross: those of its strings, or its integers themselves.
Value feature_hashes(Builder& b, Value x);

/// The key with which TensorFlow's crosses start, unless they are given another.
constexpr int64_t kCrossKey = 0xdecafcaffe;

/// Every way to take one value from the same row of each column, the last column's changing
/// fastest. Gives the values that each column contributes, all with the same splits.
std::vector<RaggedRows> cross_rows(Builder& b, const std::vector<RaggedRows>& columns);

}  // namespace kiln
