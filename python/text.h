#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>

namespace kiln::python {

/// Names from a model need not be valid UTF-8.
inline nanobind::object to_text(std::string_view text) {
  return nanobind::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

inline nanobind::bytes to_bytes(std::string_view bytes) {
  return nanobind::bytes(bytes.data(), bytes.size());
}

inline std::string from_bytes(const nanobind::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

}  // namespace kiln::python
