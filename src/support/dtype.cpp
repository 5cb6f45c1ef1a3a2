#include "kiln/dtype.h"

#include <array>

namespace kiln {
namespace {

struct Facts {
  std::string_view name;
  int size;
};

constexpr std::array<Facts, 15> kFacts = {{
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex64", 8},
    {"string", 8},
}};

}  // namespace

int size_of(DType dtype) {
  return kFacts.at(static_cast<size_t>(dtype)).size;
}

std::string_view name_of(DType dtype) {
  return kFacts.at(static_cast<size_t>(dtype)).name;
}

}  // namespace kiln
