#include "import/tflite/flow/entry_point.h"

#include <algorithm>
#include <map>
#include <set>

#include "import/common/interface.h"
#include "import/common/numbered_names.h"
#include "import/tflite/file/tensors.h"

namespace kiln::tflite {
namespace {

constexpr std::string_view kDefaultSignature = "serving_default";

struct Port {
  std::string name;
  int32_t tensor;
};
using Ports = std::vector<Port>;

const Signature* find_signature(const Model& model, std::string_view key) {
  const auto found = std::ranges::find(model.signatures, key, &Signature::key);
  return found == model.signatures.end() ? nullptr : &*found;
}

/// A file without signatures reads as if it had one without keys, for its first subgraph.
Signature choose_signature(const Model& model, const std::string& key) {
  if (const Signature* found = find_signature(model, key.empty() ? kDefaultSignature : key)) {
    return *found;
  }
  if (!key.empty() && !(key == kDefaultSignature && model.signatures.empty())) {
    fail_unknown_name("signature", key, signature_keys(model));
  }
  return model.signatures.empty() ? Signature{} : model.signatures.front();
}

/// The inputs or the outputs of a subgraph: the signature's, then any that it leaves out.
class Side {
 public:
  Side(const Subgraph& subgraph, const std::vector<SignatureEntry>& keyed,
       std::span<const int32_t> tensors, std::string_view word) {
    std::set<int32_t> covered;
    for (const SignatureEntry& entry : keyed) {
      ports_.push_back({std::string(entry.key), entry.tensor});
      covered.insert(entry.tensor);
    }
    for (const int32_t tensor : tensors) {
      if (!covered.contains(tensor)) {
        ports_.push_back({std::string(subgraph.tensors[tensor].name), tensor});
      }
    }
    std::map<std::string, int> uses;
    for (const Port& port : ports_) {
      ++uses[port.name];
    }
    for (size_t position = 0; position < ports_.size(); ++position) {
      Port& port = ports_[position];
      std::string numbered = fmt::format("{}_{}", word, position);
      aliases_.push_back({std::string(subgraph.tensors[port.tensor].name), port.tensor});
      numbers_.push_back({numbered, port.tensor});
      if (port.name.empty() || uses[port.name] > 1) {
        while (uses.contains(numbered)) {
          numbered += '_';
        }
        port.name = numbered;
      }
    }
  }

  const Ports& ports() const { return ports_; }
  const Ports& aliases() const { return aliases_; }
  const Ports& numbers() const { return numbers_; }

 private:
  Ports ports_;
  Ports aliases_;
  Ports numbers_;
};

/// Where both sides of a subgraph have a name, `near` wins.
Ports look_up(const std::vector<std::string>& names, const Subgraph& subgraph, const Side& near,
              const Side& far) {
  std::map<std::string_view, int32_t> known;
  const auto learn = [&](const Ports& ports) {
    for (const Port& port : ports) {
      known.emplace(port.name, port.tensor);
    }
  };
  if (!names.empty()) {
    for (const Ports* ports : {&near.ports(), &near.aliases(), &far.ports(), &far.aliases()}) {
      learn(*ports);
    }
    for (int32_t tensor = 0; tensor < std::ssize(subgraph.tensors); ++tensor) {
      known.emplace(subgraph.tensors[tensor].name, tensor);
    }
    learn(near.numbers());
    learn(far.numbers());
    known.erase("");
  }

  Ports ports;
  for (const std::string& name : names) {
    const auto found = known.find(name);
    if (found == known.end()) {
      std::vector<std::string> candidates;
      candidates.reserve(known.size());
      for (const auto& [candidate, tensor] : known) {
        candidates.emplace_back(candidate);
      }
      fail_unknown_name("tensor", name, candidates);
    }
    ports.push_back({name, found->second});
  }
  return ports;
}

/// The subgraph's inputs, under the first names by which they are fed, and then the other fed
/// tensors.
Ports merge_inputs(const Ports& own, const Ports& fed) {
  std::map<int32_t, std::string_view> spellings;
  for (const Port& port : fed) {
    spellings.emplace(port.tensor, port.name);
  }
  Ports merged;
  std::set<int32_t> listed;
  for (const Ports* ports : {&own, &fed}) {
    for (const Port& port : *ports) {
      if (listed.insert(port.tensor).second) {
        const auto spelled = spellings.find(port.tensor);
        merged.push_back(
            {spelled == spellings.end() ? port.name : std::string(spelled->second), port.tensor});
      }
    }
  }
  return merged;
}

/// The names that mean each input or fed tensor. A key hides a tensor's name, as in `look_up`.
std::multimap<int32_t, std::string> names_by_tensor(const Side& inputs, const Ports& fed) {
  std::set<std::string_view> taken = {""};
  std::multimap<int32_t, std::string> names;
  for (const Ports* ports : {&fed, &inputs.ports(), &inputs.aliases()}) {
    for (const Port& port : *ports) {
      if (taken.insert(port.name).second) {
        names.emplace(port.tensor, port.name);
      }
    }
  }
  return names;
}

/// The order of a subgraph's inputs is their author's, unless they have passed through the map of a
/// SavedModel's signature. TensorFlow's converter then sorts the keys, and lists the tensors in any
/// order. Only the keys that it makes up for unnamed arguments still tell their places.
std::vector<std::string> recorded_order(const Subgraph& subgraph, const Signature& signature,
                                        Ports inputs) {
  const auto is_from_signature = [](const Port& port) {
    return port.name.starts_with(kDefaultSignature);
  };
  if (signature.inputs.empty() && std::ranges::all_of(inputs, is_from_signature)) {
    return {};
  }
  if (!signature.inputs.empty() && !sort_by_number(inputs, "args_", &Port::name)) {
    if (std::ranges::is_sorted(inputs, {}, &Port::name) ||
        !std::ranges::equal(inputs, subgraph.inputs, {}, &Port::tensor)) {
      return {};
    }
  }
  std::vector<std::string> names;
  std::ranges::transform(inputs, std::back_inserter(names), &Port::name);
  return names;
}

std::vector<int32_t> tensors_of(const Ports& ports) {
  std::vector<int32_t> tensors;
  tensors.reserve(ports.size());
  for (const Port& port : ports) {
    tensors.push_back(port.tensor);
  }
  return tensors;
}

DeclaredTensor declare(const Model& model, const Subgraph& subgraph, const Port& port) {
  const Tensor& tensor = subgraph.tensors[port.tensor];
  DeclaredTensor declared{
      .name = port.name, .dtype = find_dtype(tensor), .quantization = quantization_of(tensor)};
  const std::vector<int64_t> stored = stored_shape(tensor);
  if (stored.empty() && !tensor.has_rank && model.marks_ranks) {
    declared.suggested_shape = stored;
    return declared;
  }
  std::vector<int64_t> shape = stored;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const bool is_open =
        tensor.shape_signature.size() == shape.size() && tensor.shape_signature[axis] < 0;
    shape[axis] = is_open ? -1 : std::max<int64_t>(shape[axis], -1);
  }
  if (shape != stored && std::ranges::min(stored) >= 0) {
    declared.suggested_shape = stored;
  }
  declared.shape = std::move(shape);
  return declared;
}

}  // namespace

bool is_ambiguous(const Model& model, const Selection& selection) {
  return selection.signature.empty() && model.signatures.size() > 1 &&
         find_signature(model, kDefaultSignature) == nullptr;
}

std::vector<std::string> signature_keys(const Model& model) {
  std::vector<std::string> keys;
  keys.reserve(model.signatures.size());
  for (const Signature& signature : model.signatures) {
    keys.emplace_back(signature.key);
  }
  return keys;
}

EntryPoint resolve(const Model& model, const Selection& selection) {
  Signature signature = choose_signature(model, selection.signature);
  sort_by_number(signature.outputs, "output_", &SignatureEntry::key);
  const Subgraph& subgraph = model.subgraphs[signature.subgraph];
  const Side own_inputs(subgraph, signature.inputs, subgraph.inputs, "input");
  const Side own_outputs(subgraph, signature.outputs, subgraph.outputs, "output");

  const Ports fed = look_up(selection.fed, subgraph, own_inputs, own_outputs);
  const Ports inputs = merge_inputs(own_inputs.ports(), fed);
  const std::multimap<int32_t, std::string> names = names_by_tensor(own_inputs, fed);
  const Ports outputs = selection.outputs.empty()
                            ? own_outputs.ports()
                            : look_up(selection.outputs, subgraph, own_outputs, own_inputs);
  EntryPoint entry{
      .signature = std::string(signature.key),
      .part = prune(model, signature.subgraph, tensors_of(inputs), tensors_of(outputs))};

  // An input that nothing reads stays only in the model's own, uncut, interface.
  const bool keeps_all = selection.outputs.empty() && inputs.size() <= own_inputs.ports().size();
  Ports kept;
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (keeps_all || entry.part.is_read[position]) {
      kept.push_back(inputs[position]);
      DeclaredTensor& input = entry.inputs.emplace_back(declare(model, subgraph, inputs[position]));
      for (auto [name, end] = names.equal_range(inputs[position].tensor); name != end; ++name) {
        input.aliases.push_back(name->second);
      }
    }
  }
  entry.part = prune(model, signature.subgraph, tensors_of(kept), tensors_of(outputs));
  entry.recorded_order = recorded_order(subgraph, signature, own_inputs.ports());
  for (const Port& port : outputs) {
    entry.outputs.push_back(declare(model, subgraph, port));
  }
  return entry;
}

}  // namespace kiln::tflite
