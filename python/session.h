#pragma once

#include <nanobind/nanobind.h>

namespace kiln::python {

/// Defines Session, the base of tensorkiln.Model, so that a call needs no Python frame.
void define_session(nanobind::module_& module);

}  // namespace kiln::python
