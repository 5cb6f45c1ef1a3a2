#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "kiln/array.h"
#include "kiln/named_arrays.h"

namespace kiln::python {

/// Loads NumPy, which the functions below need, and binds `assign` and `copy`.
void define_arrays(nanobind::module_& module);

/// Views a NumPy array, which the caller must keep alive. Nothing for any other object, or for an
/// array that is not C-contiguous, has a foreign byte order or has a type that no model takes.
/// An array of objects that are all bytes or str is copied, as strings.
std::optional<Array> try_view(nanobind::handle object);

/// The same, but nothing for an array that is read-only or misaligned either.
std::optional<Array> try_view_to_write(nanobind::handle object);

/// Views an object that the Python package has prepared.
Array view_array(nanobind::handle object);

/// The same for each value, under its key.
NamedArrays view_all(const nanobind::dict& arrays);

/// A NumPy array that takes over the elements. NumPy has no bfloat16 of its own, so that type comes
/// from ml_dtypes, and without that package is widened to float32. Strings become objects of bytes.
nanobind::object to_numpy(Array array);

}  // namespace kiln::python
