// tensorkiln._native: the C++ API as the Python package needs it. It is not public.

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "errors.h"
#include "kiln/kiln.h"
#include "native_call.h"
#include "session.h"
#include "text.h"

namespace kiln::python {
namespace {

namespace nb = nanobind;

nb::list describe(const std::vector<TensorInfo>& tensors) {
  nb::list list;
  for (const TensorInfo& tensor : tensors) {
    nb::object quantization = nb::none();
    if (const std::optional<Quantization>& given = tensor.quantization) {
      quantization = nb::make_tuple(given->scales, given->zero_points, given->axis);
    }
    const auto dtype = tensor.dtype ? std::optional(name_of(*tensor.dtype)) : std::nullopt;
    list.append(nb::make_tuple(to_text(tensor.name), dtype, tensor.shape, quantization));
  }
  return list;
}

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

void define_options(nb::module_& module) {
  nb::enum_<Backend>(module, "Backend")
      .value("native", Backend::Native)
      .value("reference", Backend::Reference)
      .value("c", Backend::C);
  nb::enum_<Optimize>(module, "Optimize")
      .value("default", Optimize::Default)
      .value("speed", Optimize::Speed)
      .value("size", Optimize::Size);
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("signature", &Options::signature)
      .def_rw("tags", &Options::tags)
      .def_rw("inputs", &Options::inputs)
      .def_rw("outputs", &Options::outputs)
      .def_rw("backend", &Options::backend)
      .def_rw("target", &Options::target)
      .def_rw("optimize", &Options::optimize)
      .def_rw("runner", &Options::runner)
      .def_rw("no_heap", &Options::no_heap)
      .def_rw("max_arena_bytes", &Options::max_arena_bytes)
      .def_rw("exact", &Options::exact)
      .def_rw("threads", &Options::threads)
      .def_rw("dump_ir", &Options::dump_ir)
      .def_rw("choices", &Options::choices)
      .def("set_shape", &set_shape)
      .def("bind", &bind);
}

Model load(const nb::bytes& path, const Options& options) {
  const std::string file = from_bytes(path);
  const NativeCall call;
  return Model(file, options);
}

nb::tuple compile(const Model& model, const nb::bytes& path) {
  const std::string file = from_bytes(path);
  const CompileReport report = [&] {
    const NativeCall call;
    return model.compile(file);
  }();
  return nb::make_tuple(nb::bytes(report.header_path.c_str()), report.code_bytes,
                        report.weight_bytes, report.arena_bytes);
}

nb::dict count_ops(const Model& model) {
  nb::dict counts;
  for (const OpInfo& op : model.info().ops) {
    counts[to_text(op.name)] = op.nodes.size();
  }
  return counts;
}

void define_model(nb::module_& module) {
  module.def("load", &load);
  nb::class_<Model>(module, "Model")
      .def("inputs", [](const Model& model) { return describe(model.info().inputs); })
      .def("outputs", [](const Model& model) { return describe(model.info().outputs); })
      .def("signatures", [](const Model& model) { return model.info().signatures; })
      .def("ops", &count_ops)
      .def("compile", &compile);
}

void define_module(nb::module_& module) {
  watch_forks();
  define_arrays(module);
  define_errors(module);
  define_options(module);
  define_model(module);
  define_session(module);
  module.def("version", &version);
  module.def("supported_tensorflow_ops", &supported_tensorflow_ops);
  module.def("supported_tflite_ops", &supported_tflite_ops);
}

}  // namespace
}  // namespace kiln::python

NB_MODULE(_native, module) {
  kiln::python::define_module(module);
}
