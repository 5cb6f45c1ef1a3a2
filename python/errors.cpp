#include "errors.h"

#include <new>

#include "front/front.h"
#include "kiln/error.h"
#include "text.h"

namespace kiln::python {
namespace {

namespace nb = nanobind;

// These live as long as the process.
PyObject* error_type = nullptr;
PyObject* internal_error_type = nullptr;
PyObject* conversion_warning_type = nullptr;

PyObject* define_type(nb::module_& module, const char* name, const char* help, PyObject* base) {
  const std::string full_name = std::string("tensorkiln.") + name;
  PyObject* type = PyErr_NewExceptionWithDoc(full_name.c_str(), help, base, nullptr);
  module.attr(name) = nb::handle(type);
  return type;
}

/// Passes on any exception that is not Tensorkiln's.
void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Interrupted&) {
    // The exception of the signal handler is set.
    return;
  } catch (const InternalError& error) {
    PyErr_SetObject(internal_error_type, to_text(error.what()).ptr());
  } catch (const Error& error) {
    PyErr_SetObject(error_type, to_text(error.what()).ptr());
  }
}

}  // namespace

void define_errors(nb::module_& module) {
  error_type =
      define_type(module, "Error", "A model, an input or an option was refused, or a run failed.",
                  PyExc_RuntimeError);
  internal_error_type =
      define_type(module, "InternalError", "A fault in Tensorkiln itself.", error_type);
  conversion_warning_type = define_type(
      module, "ConversionWarning",
      "An array was narrowed or quantised to suit its input, which costs a copy on every run.",
      PyExc_UserWarning);
  nb::register_exception_translator(&translate);
}

void set_python_error() noexcept {
  try {
    translate(std::current_exception(), nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetObject(internal_error_type, to_text(error.what()).ptr());
  }
}

void warn_of_conversion(const std::string& note, int level) {
  if (PyErr_WarnFormat(conversion_warning_type, level, "%s", note.c_str()) < 0) {
    throw nb::python_error();
  }
}

}  // namespace kiln::python
