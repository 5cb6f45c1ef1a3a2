#include "model/cut.h"

#include <algorithm>
#include <utility>

#include "model/input_order.h"
#include "model/tensors.h"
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

/// For each input, its entry in `map`, or null.
template <typename Map>
auto entries_by_input(const ModelInfo& info, const Map& map) {
  const std::vector<std::string> keys = keys_of(map);
  std::vector<const typename Map::mapped_type*> entries;
  for (const std::optional<size_t> index : match_inputs(info, keys)) {
    entries.push_back(index ? &map.at(keys[*index]) : nullptr);
  }
  return entries;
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
    extents.push_back({dimension.size, dimension.name, dimension.limit, dimension.may_be_empty});
    sizes.push_back(dimension.size);
  }
  input.shape = std::move(sizes);
}

/// Saying at one use of a name that it may be empty says so for all.
void spread_emptiness(ImportOptions& request) {
  std::set<std::string> names;
  for (const auto& [input, extents] : request.shapes) {
    for (const Extent& extent : extents) {
      names.insert(extent.may_be_empty ? extent.name : "");
    }
  }
  names.erase("");
  for (auto& [input, extents] : request.shapes) {
    for (Extent& extent : extents) {
      extent.may_be_empty = extent.may_be_empty || names.contains(extent.name);
    }
  }
}

void apply_shapes_and_bindings(const Options& options, Cut& cut) {
  const auto shapes = entries_by_input(cut.info, options.shapes);
  const auto bindings = entries_by_input(cut.info, options.bindings);
  std::vector<TensorInfo> inputs = std::exchange(cut.info.inputs, {});
  for (size_t i = 0; i < inputs.size(); ++i) {
    TensorInfo& input = inputs[i];
    if (shapes[i] != nullptr) {
      apply_shape(*shapes[i], input, cut.request);
    }
    if (bindings[i] != nullptr) {
      cut.request.bindings[input.name] = convert_binding(*bindings[i], input);
      cut.request.shapes.erase(input.name);
    } else {
      cut.info.inputs.push_back(std::move(input));
    }
  }
  spread_emptiness(cut.request);
}

/// "node" for "node:0", and the other way round.
std::string other_spelling(std::string_view name) {
  return name.ends_with(":0") ? std::string(name.substr(0, name.size() - 2))
                              : std::string(name) + ":0";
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
  std::ranges::transform(summary.inputs, std::back_inserter(cut.info.inputs), &describe);
  apply_shapes_and_bindings(options, cut);
  InputOrder order = judge_order(cut.info, summary.recorded_order, options.inputs);
  cut.is_order_stated = order.is_stated;
  cut.info.why_names_are_needed = std::move(order.why_names_are_needed);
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
    found = std::ranges::find(names, other_spelling(name));
  }
  return found != names.end() ? std::optional<size_t>(found - names.begin()) : std::nullopt;
}

std::optional<size_t> ModelInfo::find_input(std::string_view name) const {
  for (const std::string& word : {std::string(name), other_spelling(name)}) {
    auto found = std::ranges::find(inputs, word, &TensorInfo::name);
    if (found == inputs.end()) {
      found = std::ranges::find_if(inputs, [&](const TensorInfo& input) {
        return std::ranges::count(input.aliases, word) > 0;
      });
    }
    if (found != inputs.end()) {
      return found - inputs.begin();
    }
  }
  return std::nullopt;
}

std::vector<std::optional<size_t>> match_inputs(const ModelInfo& info,
                                                const std::vector<std::string>& names) {
  std::vector<std::optional<size_t>> places(info.inputs.size());
  for (size_t i = 0; i < names.size(); ++i) {
    const std::optional<size_t> input = info.find_input(names[i]);
    if (const std::optional<size_t> earlier = input ? std::exchange(places[*input], i) : input) {
      fail("the input '{}' is given twice{}", names[*earlier],
           names[*earlier] == names[i] ? "" : fmt::format(", the second time as '{}'", names[i]));
    }
  }
  return places;
}

}  // namespace kiln
