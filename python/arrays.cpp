#include "arrays.h"

#include <nanobind/stl/string.h>

// A call of a small model is quicker than the buffer protocol or DLPack, hence NumPy's own API.
#define NPY_NO_DEPRECATED_API NPY_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "kiln/error.h"

namespace kiln::python {
namespace {

namespace nb = nanobind;

/// Up to this size, copying an array is quicker than sharing it.
constexpr size_t kCopiedBytes = 512;

/// NumPy's number for each DType of numbers.
constexpr std::array kTypeNumbers = std::to_array<int>(
    {NPY_BOOL, NPY_INT8, NPY_INT16, NPY_INT32, NPY_INT64, NPY_UINT8, NPY_UINT16, NPY_UINT32,
     NPY_UINT64, NPY_FLOAT16, NPY_NOTYPE, NPY_FLOAT32, NPY_FLOAT64, NPY_COMPLEX64});
static_assert(kTypeNumbers.size() == static_cast<size_t>(DType::Complex64) + 1);

/// Null unless the object is an array whose memory is laid out as that of an Array.
PyArrayObject* as_dense(nb::handle object) {
  auto* array = reinterpret_cast<PyArrayObject*>(object.ptr());
  const bool is_dense =
      PyArray_Check(object.ptr()) && PyArray_IS_C_CONTIGUOUS(array) && PyArray_ISNOTSWAPPED(array);
  return is_dense ? array : nullptr;
}

std::span<const npy_intp> shape_of(PyArrayObject* array) {
  return {PyArray_DIMS(array), static_cast<size_t>(PyArray_NDIM(array))};
}

std::optional<DType> find_dtype(PyArrayObject* array) {
  int number = PyArray_TYPE(array);
  if (PyTypeNum_ISUSERDEF(number)) {
    const nb::handle dtype(reinterpret_cast<PyObject*>(PyArray_DESCR(array)));
    return nb::str("bfloat16").equal(dtype.attr("name")) ? std::optional(DType::BFloat16)
                                                         : std::nullopt;
  }
  if (number == NPY_LONGLONG || number == NPY_ULONGLONG) {
    number = number == NPY_LONGLONG ? NPY_INT64 : NPY_UINT64;
  }
  const auto* found = std::ranges::find(kTypeNumbers, number);
  return found == kTypeNumbers.end()
             ? std::nullopt
             : std::optional(static_cast<DType>(found - kTypeNumbers.begin()));
}

/// Nothing for bfloat16 without ml_dtypes.
std::optional<int> find_type_number(DType dtype) {
  if (dtype != DType::BFloat16) {
    return kTypeNumbers[static_cast<size_t>(dtype)];
  }
  try {
    const nb::object type = nb::module_::import_("ml_dtypes").attr("bfloat16");
    return nb::cast<int>(nb::module_::import_("numpy").attr("dtype")(type).attr("num"));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ImportError)) {
      throw;
    }
    return std::nullopt;
  }
}

Array widen(const Array& array) {
  Array result(DType::Float32, array.shape());
  for (int64_t i = 0; i < array.size(); ++i) {
    result.set_double(i, array.double_at(i));
  }
  return result;
}

PyArrayObject* new_array(int rank, const npy_intp* shape, int type, const void* elements) {
  auto* array = reinterpret_cast<PyArrayObject*>(PyArray_SimpleNew(rank, shape, type));
  if (array == nullptr) {
    throw nb::python_error();
  }
  std::copy_n(static_cast<const char*>(elements), PyArray_NBYTES(array), PyArray_BYTES(array));
  return array;
}

std::string_view bytes_of(PyObject* element) {
  Py_ssize_t size = 0;
  const char* data = nullptr;
  if (element != nullptr && PyBytes_Check(element)) {
    data = PyBytes_AsString(element);
    size = PyBytes_Size(element);
  } else if (element != nullptr && PyUnicode_Check(element)) {
    data = PyUnicode_AsUTF8AndSize(element, &size);
  }
  return data == nullptr ? std::string_view() : std::string_view(data, size);
}

/// Nothing unless each object is bytes, or a str that UTF-8 can encode.
std::optional<Array> copy_strings(PyArrayObject* array) {
  std::vector<std::string_view> strings(PyArray_SIZE(array));
  for (size_t i = 0; i < strings.size(); ++i) {
    strings[i] = bytes_of(static_cast<PyObject**>(PyArray_DATA(array))[i]);
    if (strings[i].data() == nullptr) {
      PyErr_Clear();
      return std::nullopt;
    }
  }
  const std::span<const npy_intp> shape = shape_of(array);
  return Array::from_strings({shape.begin(), shape.end()}, strings);
}

nb::object to_objects(const Array& strings) {
  nb::object result =
      nb::steal(PyArray_SimpleNew(strings.rank(), strings.shape().data(), NPY_OBJECT));
  if (!result.is_valid()) {
    throw nb::python_error();
  }
  auto** elements = static_cast<PyObject**>(PyArray_DATA(as_dense(result)));
  for (int64_t i = 0; i < strings.size(); ++i) {
    const std::string_view text = strings.string_at(i);
    elements[i] = nb::bytes(text.data(), text.size()).release().ptr();
  }
  return result;
}

/// A copy of a dense array, or a NumPy scalar for one of rank 0.
nb::object copy(nb::handle source) {
  PyArrayObject* from = as_dense(source);
  if (from != nullptr && PyArray_ISOBJECT(from)) {
    return source.attr("copy")();
  }
  if (from == nullptr || !find_dtype(from)) {
    throw nb::type_error("expected a dense array of numbers");
  }
  return nb::steal(PyArray_Return(
      new_array(PyArray_NDIM(from), PyArray_DIMS(from), PyArray_TYPE(from), PyArray_DATA(from))));
}

/// Copies a dense array over the table's array of the same type and shape, or else returns false.
bool assign(const nb::dict& table, nb::handle key, nb::handle source) {
  PyObject* target = PyDict_GetItem(table.ptr(), key.ptr());
  PyArrayObject* to = target != nullptr ? as_dense(target) : nullptr;
  PyArrayObject* from = as_dense(source);
  if (to == nullptr || from == nullptr || PyArray_TYPE(to) != PyArray_TYPE(from) ||
      !std::ranges::equal(shape_of(to), shape_of(from)) || !PyArray_ISWRITEABLE(to) ||
      PyArray_ISOBJECT(to)) {
    return false;
  }
  std::memmove(PyArray_DATA(to), PyArray_DATA(from), PyArray_NBYTES(to));
  return true;
}

}  // namespace

void define_arrays(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) {
    throw nb::python_error();
  }
  module.def("assign", &assign);
  module.def("copy", &copy);
}

std::optional<Array> try_view(nb::handle object) {
  PyArrayObject* array = as_dense(object);
  if (array != nullptr && PyArray_ISOBJECT(array)) {
    return copy_strings(array);
  }
  const std::optional<DType> dtype = array != nullptr ? find_dtype(array) : std::nullopt;
  if (!dtype) {
    return std::nullopt;
  }
  const std::span<const npy_intp> shape = shape_of(array);
  return Array::view(*dtype, {shape.begin(), shape.end()}, PyArray_DATA(array), nullptr);
}

std::optional<Array> try_view_to_write(nb::handle object) {
  PyArrayObject* array = as_dense(object);
  return array != nullptr && PyArray_ISBEHAVED(array) ? try_view(object) : std::nullopt;
}

Array view_array(nb::handle object) {
  if (std::optional<Array> array = try_view(object)) {
    return std::move(*array);
  }
  throw InternalError("expected a dense NumPy array");
}

nb::object to_numpy(Array array) {
  if (array.dtype() == DType::String) {
    return to_objects(array);
  }
  const std::optional<int> type = find_type_number(array.dtype());
  if (!type) {
    return to_numpy(widen(array));
  }
  if (array.byte_size() <= kCopiedBytes) {
    return nb::steal(reinterpret_cast<PyObject*>(
        new_array(array.rank(), array.shape().data(), *type, array.data())));
  }
  auto owned = std::make_unique<Array>(std::move(array));
  nb::capsule owner(owned.get(), [](void* held) noexcept {
    std::default_delete<Array>()(static_cast<Array*>(held));
  });
  Array& held = *owned.release();
  nb::object result =
      nb::steal(PyArray_SimpleNewFromData(held.rank(), held.shape().data(), *type, held.data()));
  if (!result.is_valid() || PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(result.ptr()),
                                                  owner.release().ptr()) < 0) {
    throw nb::python_error();
  }
  return result;
}

NamedArrays view_all(const nb::dict& arrays) {
  NamedArrays views;
  for (const auto [name, array] : arrays) {
    views.push_back({nb::cast<std::string>(name), view_array(array)});
  }
  return views;
}

}  // namespace kiln::python
