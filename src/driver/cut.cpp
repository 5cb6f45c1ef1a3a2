#include "driver/cut.h"

#include <algorithm>

#include "driver/tensors.h"
#include "support/error.h"

namespace kiln {
namespace {

template <typename Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) {
    keys.push_back(entry.first);
  }
  return keys;
}

template <typename Map>
const typename Map::mapped_type* find_option(const Map& map, const std::string& name) {
  const std::vector<std::string> keys = keys_of(map);
  const std::optional<size_t> index = find_tensor(keys, name);
  return index ? &map.at(keys[*index]) : nullptr;
}

Selection make_selection(const Options& options, const std::vector<std::string>& fed) {
  Selection selection{.signature = options.signature, .tags = options.tags};
  for (const std::string& name : options.outputs) {
    if (std::ranges::find(selection.outputs, name) == selection.outputs.end()) {
      selection.outputs.push_back(name);
    }
  }
  for (const auto& names :
       {options.inputs, keys_of(options.shapes), keys_of(options.bindings), fed}) {
    const std::vector<std::string> earlier = selection.fed;
    for (const std::string& name : names) {
      if (!find_tensor(earlier, name)) {
        selection.fed.push_back(name);
      }
    }
  }
  return selection;
}

TensorInfo describe(const DeclaredTensor& tensor) {
  TensorInfo info{.name = tensor.name, .dtype = tensor.dtype, .shape = tensor.shape};
  info.aliases = tensor.aliases;
  if (tensor.quantization) {
    info.quantization = *tensor.quantization;
  }
  return info;
}

void apply_shape(const std::vector<Dimension>& shape, TensorInfo& input, ImportOptions& request) {
  std::vector<Extent>& extents = request.shapes[input.name];
  std::vector<int64_t> sizes;
  for (const Dimension& dimension : shape) {
    if (dimension.size < Dimension::kOpen || dimension.limit.value_or(1) < 1) {
      fail("the shape given for '{}' has a negative size or a limit below 1", input.name);
    }
    extents.push_back({dimension.size, dimension.name, dimension.limit});
    sizes.push_back(dimension.size);
  }
  input.shape = std::move(sizes);
}

}  // namespace

Cut make_cut(const Source& source, const Options& options, const std::vector<std::string>& fed) {
  Cut cut;
  cut.request.selection = make_selection(options, fed);
  cut.request.exact = options.exact || options.backend == Backend::Reference;
  cut.request.repeats_faults = options.exact;

  Summary summary = source.summarize(cut.request.selection);
  cut.info.format = std::move(summary.format);
  cut.info.signatures = std::move(summary.signatures);
  cut.info.signature = std::move(summary.signature);
  for (const DeclaredTensor& declared : summary.inputs) {
    TensorInfo input = describe(declared);
    if (const auto* shape = find_option(options.shapes, input.name)) {
      apply_shape(*shape, input, cut.request);
    }
    if (const Array* value = find_option(options.bindings, input.name)) {
      cut.request.bindings[input.name] = convert_binding(*value, input);
      cut.request.shapes.erase(input.name);
    } else {
      cut.info.inputs.push_back(std::move(input));
    }
  }
  for (const DeclaredTensor& declared : summary.outputs) {
    cut.info.outputs.push_back(describe(declared));
  }
  for (OpUse& use : summary.ops) {
    cut.info.ops.push_back({std::move(use.op), use.supported, std::move(use.nodes)});
  }
  return cut;
}

std::optional<size_t> find_tensor(const std::vector<std::string>& names, const std::string& name) {
  auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    found = std::ranges::find(names,
                              name.ends_with(":0") ? name.substr(0, name.size() - 2) : name + ":0");
  }
  return found != names.end() ? std::optional<size_t>(found - names.begin()) : std::nullopt;
}

}  // namespace kiln
