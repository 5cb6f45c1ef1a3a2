#include "options.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "front/front.h"
#include "kiln/options.h"

namespace kiln::python {
namespace {

namespace nb = nanobind;

void set_shape(Options& options, const std::string& name, const std::vector<std::string>& shape) {
  std::vector<Dimension>& dimensions = options.shapes[name];
  for (const std::string& dimension : shape) {
    dimensions.push_back(Dimension::parse(dimension));
  }
}

void bind(Options& options, const std::string& name, nb::handle value) {
  const Array view = view_array(value);
  options.bindings[name] = Array::copy(view.dtype(), view.shape(), view.data());
}

void change_limit(Options& options, const std::string& name, int64_t value) {
  set_limit(options.limits, name, value);
}

}  // namespace

void define_options(nb::module_& module) {
  nb::enum_<Backend>(module, "Backend")
      .value("native", Backend::Native)
      .value("reference", Backend::Reference)
      .value("c", Backend::C);
  nb::enum_<Optimize>(module, "Optimize")
      .value("default", Optimize::Default)
      .value("speed", Optimize::Speed)
      .value("size", Optimize::Size);
  nb::enum_<Precision>(module, "Precision")
      .value("float32", Precision::Float32)
      .value("bfloat16", Precision::BFloat16);
  module.def("read_tuning", [](const nb::bytes& path) {
    const std::string content = read_tuning({path.c_str(), path.size()});
    return nb::bytes(content.data(), content.size());
  });
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("signature", &Options::signature)
      .def_rw("more_signatures", &Options::more_signatures)
      .def_rw("tags", &Options::tags)
      .def_rw("inputs", &Options::inputs)
      .def_rw("outputs", &Options::outputs)
      .def_rw("backend", &Options::backend)
      .def_rw("target", &Options::target)
      .def_rw("optimize", &Options::optimize)
      .def_rw("precision", &Options::precision)
      .def_rw("runner", &Options::runner)
      .def_rw("no_heap", &Options::no_heap)
      .def_rw("max_arena_bytes", &Options::max_arena_bytes)
      .def_rw("exact", &Options::exact)
      .def_rw("threads", &Options::threads)
      .def_rw("seed", &Options::seed)
      .def_rw("dump_ir", &Options::dump_ir)
      .def_rw("choices", &Options::choices)
      .def("set_tuning",
           [](Options& options, const nb::bytes& content) {
             options.tuning.assign(content.c_str(), content.size());
           })
      .def("set_shape", &set_shape)
      .def("set_limit", &change_limit)
      .def("bind", &bind);
}

}  // namespace kiln::python
