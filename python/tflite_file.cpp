#include "tflite_file.h"

#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "front/front.h"
#include "text.h"

namespace kiln::python {
namespace {

namespace nb = nanobind;

template <typename T>
nb::object to_vector(DType dtype, const std::vector<T>& values) {
  return to_numpy(Array::copy(dtype, {std::ssize(values)}, values.data()));
}

nb::object to_vector(const TfliteFile::Indices& values) {
  return to_vector(DType::Int32, values);
}

nb::object numpy_type(const TfliteFile::Tensor& tensor) {
  if (tensor.dtype && tensor.dtype != DType::String) {
    return to_numpy(Array(*tensor.dtype, {0})).attr("dtype").attr("type");
  }
  const nb::module_ numpy = nb::module_::import_("numpy");
  switch (tensor.other_type) {
    case TfliteFile::Tensor::Other::String:
      return numpy.attr("bytes_");
    case TfliteFile::Tensor::Other::Complex128:
      return numpy.attr("complex128");
    default:
      return numpy.attr("object_");
  }
}

nb::dict describe_sparsity(const TfliteFile::Tensor& tensor) {
  nb::dict details;
  if (tensor.levels.empty()) {
    return details;
  }
  nb::list levels;
  for (const TfliteFile::SparseLevel& level : tensor.levels) {
    nb::dict entry;
    entry["format"] = level.is_compressed ? 1 : 0;
    if (level.is_compressed) {
      entry["array_segments"] = to_vector(level.segments);
      entry["array_indices"] = to_vector(level.indices);
    } else {
      entry["dense_size"] = level.extent;
    }
    levels.append(entry);
  }
  details["traversal_order"] = to_vector(tensor.traversal_order);
  if (!tensor.block_axes.empty()) {
    details["block_map"] = to_vector(tensor.block_axes);
  }
  details["dim_metadata"] = levels;
  return details;
}

nb::dict describe_entries(const TfliteFile::Signature::Entries& entries) {
  nb::dict indices;
  for (const auto& [key, tensor] : entries) {
    indices[to_text(key)] = tensor;
  }
  return indices;
}

/// For each subgraph: its number of tensors, its inputs and its outputs.
nb::list subgraphs(const TfliteFile& file) {
  nb::list list;
  for (const auto& [tensor_count, ports] : file.subgraphs()) {
    list.append(nb::make_tuple(tensor_count, ports.inputs, ports.outputs));
  }
  return list;
}

/// For each key: its subgraph, and the indices of its inputs and of its outputs by name.
nb::dict signatures(const TfliteFile& file) {
  nb::dict all;
  for (const auto& [key, subgraph, inputs, outputs] : file.signatures()) {
    all[to_text(key)] =
        nb::make_tuple(subgraph, describe_entries(inputs), describe_entries(outputs));
  }
  return all;
}

/// For each operator: its name, its inputs and its outputs.
nb::list operators(const TfliteFile& file, size_t subgraph) {
  nb::list list;
  for (const auto& [name, ports] : file.operators(subgraph)) {
    list.append(nb::make_tuple(to_text(name), to_vector(ports.inputs), to_vector(ports.outputs)));
  }
  return list;
}

/// As tf.lite.Interpreter describes a tensor that has not been resized.
nb::dict details(const TfliteFile& file, size_t subgraph, size_t index) {
  const TfliteFile::Tensor tensor = file.tensor(subgraph, index);
  const auto& [scales, zero_points, axis] = tensor.quantization;
  nb::dict parameters;
  parameters["scales"] = to_vector(DType::Float32, scales);
  parameters["zero_points"] =
      to_numpy(Array::from_integers(DType::Int32, {std::ssize(zero_points)}, zero_points));
  parameters["quantized_dimension"] = axis;

  nb::dict details;
  details["name"] = to_text(tensor.name);
  details["index"] = index;
  details["shape"] = to_vector(tensor.shape);
  details["shape_signature"] = to_vector(tensor.shape_signature);
  details["dtype"] = numpy_type(tensor);
  details["quantization"] =
      scales.size() == 1 ? nb::make_tuple(scales[0], zero_points[0]) : nb::make_tuple(0.0, 0);
  details["quantization_parameters"] = parameters;
  details["sparsity_parameters"] = describe_sparsity(tensor);
  return details;
}

nb::object constant(const TfliteFile& file, size_t subgraph, size_t index) {
  std::optional<Array> elements = file.constant(subgraph, index);
  return elements ? to_numpy(std::move(*elements)) : nb::none();
}

nb::tuple ports(const TfliteFile& file, const Model& model) {
  const auto [inputs, outputs] = file.ports(model);
  return nb::make_tuple(nb::tuple(nb::cast(inputs)), nb::tuple(nb::cast(outputs)));
}

}  // namespace

void define_tflite_file(nb::module_& module) {
  nb::class_<TfliteFile>(module, "TfliteFile")
      .def(nb::init<const Model&>())
      .def("subgraphs", &subgraphs)
      .def("signatures", &signatures)
      .def("operators", &operators)
      .def("details", &details)
      .def("constant", &constant)
      .def("ports", &ports);
}

}  // namespace kiln::python
