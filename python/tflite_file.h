#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Defines TfliteFile, which tells tensorkiln.Interpreter what a file holds under each index.
void define_tflite_file(nanobind::module_& module);

}  // namespace kiln::python
