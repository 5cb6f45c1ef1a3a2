// tensorkiln._native: the C++ API as the Python package needs it. It is not public.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "errors.h"
#include "kiln/info.h"
#include "model.h"
#include "native_call.h"
#include "options.h"
#include "quantize.h"
#include "session.h"
#include "tflite_file.h"
#include "verify.h"

NB_MODULE(_native, module) {
  using namespace kiln::python;
  watch_forks();
  define_arrays(module);
  define_errors(module);
  define_options(module);
  define_model(module);
  define_session(module);
  define_tflite_file(module);
  define_quantize(module);
  define_verify(module);
  module.def("version", &kiln::version);
  module.def("supported_tensorflow_ops", &kiln::supported_tensorflow_ops);
  module.def("supported_keras_layers", &kiln::supported_keras_layers);
  module.def("supported_tflite_ops", &kiln::supported_tflite_ops);
}
