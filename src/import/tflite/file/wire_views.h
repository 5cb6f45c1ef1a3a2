#pragma once

// Views of FlatBuffers' vectors and strings, any of which a file may leave out.

#include <flatbuffers/flatbuffers.h>

#include <span>
#include <string_view>
#include <vector>

namespace kiln::tflite {

template <typename T>
std::span<const T> span_of(const flatbuffers::Vector<T>* vector) {
  static_assert(alignof(T) <= sizeof(flatbuffers::uoffset_t), "the verifier checks no more");
  return vector == nullptr ? std::span<const T>() : std::span(vector->data(), vector->size());
}

template <typename T>
std::string_view bytes_of(const flatbuffers::Vector<T>* vector) {
  if (vector == nullptr) {
    return {};
  }
  return {reinterpret_cast<const char*>(vector->Data()), vector->size() * sizeof(T)};
}

template <typename T>
std::vector<const T*> tables_of(const flatbuffers::Vector<flatbuffers::Offset<T>>* vector) {
  if (vector == nullptr) {
    return {};
  }
  return {vector->begin(), vector->end()};
}

}  // namespace kiln::tflite
