#include "tflite_file.h"

#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "front/variants.h"
#include "import/tflite/file/tensors.h"
#include "import/tflite/flow/entry_point.h"
#include "model/loaded_model.h"
#include "model/tensors.h"
#include "text.h"

namespace kiln::python {
namespace {

namespace nb = nanobind;

template <typename T>
nb::object to_vector(DType dtype, std::span<const T> values) {
  return to_numpy(Array::copy(dtype, {std::ssize(values)}, values.data()));
}

nb::object to_vector(std::span<const int32_t> values) {
  return to_vector(DType::Int32, values);
}

nb::object to_vector(const tflite::PackedIntegers& packed) {
  std::vector<int32_t> values(packed.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<int32_t>(packed[i]);
  }
  return to_vector(values);
}

nb::object numpy_type(const tflite::Tensor& tensor) {
  if (const std::optional<DType> dtype = tflite::find_dtype(tensor)) {
    return to_numpy(Array(*dtype, {0})).attr("dtype").attr("type");
  }
  const nb::module_ numpy = nb::module_::import_("numpy");
  switch (tensor.type) {
    case tflite::ElementType::String:
      return numpy.attr("bytes_");
    case tflite::ElementType::Complex128:
      return numpy.attr("complex128");
    default:
      return numpy.attr("object_");
  }
}

nb::dict describe_sparsity(const tflite::Sparsity& sparsity) {
  nb::dict details;
  if (sparsity.levels.empty()) {
    return details;
  }
  nb::list levels;
  for (const tflite::SparseLevel& level : sparsity.levels) {
    nb::dict entry;
    entry["format"] = level.compressed ? 1 : 0;
    if (level.compressed) {
      entry["array_segments"] = to_vector(level.segments);
      entry["array_indices"] = to_vector(level.indices);
    } else {
      entry["dense_size"] = level.extent;
    }
    levels.append(entry);
  }
  details["traversal_order"] = to_vector(sparsity.traversal_order);
  if (!sparsity.block_axes.empty()) {
    details["block_map"] = to_vector(sparsity.block_axes);
  }
  details["dim_metadata"] = levels;
  return details;
}

nb::dict describe_entries(const std::vector<tflite::SignatureEntry>& entries) {
  nb::dict indices;
  for (const tflite::SignatureEntry& entry : entries) {
    indices[to_text(entry.key)] = entry.tensor;
  }
  return indices;
}

class TfliteFile {
 public:
  explicit TfliteFile(const Model& model) : file_(tflite::read_model(first_file(model))) {}

  /// For each subgraph: its number of tensors, its inputs and its outputs.
  nb::list subgraphs() const {
    nb::list list;
    for (const tflite::Subgraph& subgraph : file_.subgraphs) {
      list.append(nb::make_tuple(subgraph.tensors.size(),
                                 std::vector(subgraph.inputs.begin(), subgraph.inputs.end()),
                                 std::vector(subgraph.outputs.begin(), subgraph.outputs.end())));
    }
    return list;
  }

  /// For each key: its subgraph, and the indices of its inputs and of its outputs by name.
  nb::dict signatures() const {
    nb::dict all;
    for (const tflite::Signature& signature : file_.signatures) {
      all[to_text(signature.key)] =
          nb::make_tuple(signature.subgraph, describe_entries(signature.inputs),
                         describe_entries(signature.outputs));
    }
    return all;
  }

  /// For each operator: its name, its inputs and its outputs.
  nb::list operators(size_t subgraph) const {
    nb::list list;
    for (const tflite::Operator& entry : file_.subgraphs.at(subgraph).operators) {
      list.append(
          nb::make_tuple(to_text(entry.op), to_vector(entry.inputs), to_vector(entry.outputs)));
    }
    return list;
  }

  /// As tf.lite.Interpreter describes a tensor that has not been resized.
  nb::dict details(size_t subgraph, size_t index) const {
    const tflite::Tensor& tensor = at(subgraph, index);
    const bool is_quantized = !tensor.scales.empty() && tensor.zero_points.size() > 0;
    nb::dict parameters;
    parameters["scales"] =
        to_vector(DType::Float32, is_quantized ? tensor.scales : std::span<const float>());
    parameters["zero_points"] =
        to_vector(is_quantized ? tensor.zero_points : tflite::PackedIntegers());
    parameters["quantized_dimension"] = is_quantized ? tensor.quantized_axis : 0;

    nb::dict details;
    details["name"] = to_text(tensor.name);
    details["index"] = index;
    details["shape"] = to_vector(tensor.shape);
    details["shape_signature"] = to_vector(tensor.shape_signature);
    details["dtype"] = numpy_type(tensor);
    details["quantization"] = is_quantized && tensor.scales.size() == 1
                                  ? nb::make_tuple(tensor.scales[0], tensor.zero_points[0])
                                  : nb::make_tuple(0.0, 0);
    details["quantization_parameters"] = parameters;
    details["sparsity_parameters"] = describe_sparsity(tensor.sparsity);
    return details;
  }

  /// A copy of the tensor's elements, or None if the file does not give them.
  nb::object constant(size_t subgraph, size_t index) const {
    const tflite::Tensor& tensor = at(subgraph, index);
    return tensor.data.empty() ? nb::none()
                               : to_numpy(own_copy(tflite::constant_value(file_, tensor)));
  }

  /// The indices of the inputs and of the outputs of a model of this file, in the model's order.
  nb::tuple ports(const Model& model) const {
    const tflite::Part part =
        tflite::resolve(file_, loaded(model).main_cut()->request.selection).part;
    return nb::make_tuple(nb::tuple(nb::cast(part.inputs)), nb::tuple(nb::cast(part.outputs)));
  }

 private:
  const tflite::Tensor& at(size_t subgraph, size_t index) const {
    return file_.subgraphs.at(subgraph).tensors.at(index);
  }

  tflite::Model file_;
};

}  // namespace

void define_tflite_file(nb::module_& module) {
  nb::class_<TfliteFile>(module, "TfliteFile")
      .def(nb::init<const Model&>())
      .def("subgraphs", &TfliteFile::subgraphs)
      .def("signatures", &TfliteFile::signatures)
      .def("operators", &TfliteFile::operators)
      .def("details", &TfliteFile::details)
      .def("constant", &TfliteFile::constant)
      .def("ports", &TfliteFile::ports);
}

}  // namespace kiln::python
