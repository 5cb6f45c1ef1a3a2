#include "import/keras/flow/bind_weights.h"

#include <algorithm>
#include <functional>
#include <set>

#include "import/keras/layers/layer_table.h"

namespace kiln::keras {
namespace {

/// None for a layer that is not supported.
Roles roles_of(const Layer& layer) {
  const LayerRow* row = find_layer_row(layer);
  return row != nullptr && row->roles != nullptr ? row->roles(layer.config) : Roles();
}

/// Visits a layer and those within it, each once.
void for_each_layer(Layer& root, FunctionRef<void(Layer&)> visit) {
  std::set<const Layer*> seen = {&root};
  for (std::vector<Layer*> waiting = {&root}; !waiting.empty();) {
    Layer& layer = *waiting.back();
    waiting.pop_back();
    visit(layer);
    for (const Layer::Part& part : layer.parts) {
      if (seen.insert(part.layer.get()).second) {
        waiting.push_back(part.layer.get());
      }
    }
  }
}

void try_to_bind(Layer& layer, FunctionRef<void()> bind) {
  try {
    bind();
  } catch (const Error& error) {
    for_each_layer(layer, [&](Layer& inner) { inner.fault = error.what(); });
  }
}

// Lists in the order of an .h5 file.

struct Slot {
  Layer* layer;
  std::string role;
  bool is_trained;
};

void collect_slots(Layer& layer, const Release& release, std::set<const Layer*>& seen,
                   std::vector<Slot>& slots) {
  if (!seen.insert(&layer).second) {
    return;
  }
  const auto first = std::ssize(slots);
  const Roles roles = roles_of(layer);
  const bool has_adapter = !layer.config["lora_rank"].is_null() && !roles.empty();
  for (const Role& role : roles) {
    slots.push_back(
        {&layer, role.name, role.is_trained && !(has_adapter && &role == roles.data())});
  }
  if (has_adapter) {
    slots.insert(slots.end(), {{&layer, "adapter_a", true}, {&layer, "adapter_b", true}});
  }
  for (const Layer::Part& part : layer.parts) {
    collect_slots(*part.layer, release, seen, slots);
  }
  if (layer.config["trainable"].is_flag() && !layer.config["trainable"].flag()) {
    // Keras 2 keeps what would have been trained in front.
    if (!release.is_keras3()) {
      std::stable_partition(slots.begin() + first, slots.end(), std::mem_fn(&Slot::is_trained));
    }
    std::for_each(slots.begin() + first, slots.end(), [](Slot& slot) { slot.is_trained = false; });
  }
}

std::vector<Slot> slots_of(Layer& layer, const Release& release) {
  std::vector<Slot> slots;
  std::set<const Layer*> seen;
  collect_slots(layer, release, seen, slots);
  std::ranges::stable_partition(slots, &Slot::is_trained);
  return slots;
}

/// "kernel" for "dense/kernel:0" and "dense/kernel_1".
std::string_view last_word(std::string_view name) {
  name = name.substr(name.rfind('/') + 1);
  return name.substr(0, name.find_last_not_of("0123456789_:") + 1);
}

void bind_list(Layer& layer, NamedArrays weights, const Release& release) {
  std::erase_if(weights, [](const NamedArray& weight) {
    return last_word(weight.name) == "StateVar";  // Of a generator of random numbers.
  });
  const std::vector<Slot> slots = slots_of(layer, release);
  if (slots.size() != weights.size()) {
    fail("the file has {} weights for '{}', whose config calls for {}", weights.size(), layer.name,
         slots.size());
  }
  // Equal shapes would hide a wrong order.
  static const std::vector<std::string_view> kTelling =
      words_of("bias gamma beta moving_mean moving_variance recurrent_kernel");
  for (size_t i = 0; i < slots.size(); ++i) {
    const std::string_view word = last_word(weights[i].name);
    if (std::ranges::count(kTelling, word) > 0 && word != last_word(slots[i].role)) {
      fail("the file has '{}' where the {} of '{}' belongs", weights[i].name, slots[i].role,
           slots[i].layer->name);
    }
    slots[i].layer->weights[slots[i].role] = weights[i].array;
  }
}

/// By name if the names agree, and otherwise in order, as Keras does.
void bind(Layer& model, const WeightsByLayer& stored, const Release& release) {
  std::map<std::string, NamedArrays> lists(stored.layers.begin(), stored.layers.end());
  std::vector<Layer*> wanting;
  size_t named = 0;
  for (const Layer::Part& part : model.parts) {
    named += lists.contains(part.layer->name) ? 1 : 0;
    try_to_bind(*part.layer, [&] {
      if (!slots_of(*part.layer, release).empty()) {
        wanting.push_back(part.layer.get());
      }
    });
  }
  const bool by_name = named == lists.size();
  if (!by_name && wanting.size() != stored.layers.size()) {
    fail("the file has weights for {} layers, but the model has {} that need some",
         stored.layers.size(), wanting.size());
  }
  for (size_t i = 0; i < wanting.size(); ++i) {
    Layer& layer = *wanting[i];
    try_to_bind(layer, [&] {
      bind_list(layer, by_name ? lists[layer.name] : stored.layers[i].second, release);
    });
  }
}

// Names, as TensorFlow.js has them.

/// The outermost layers that are not models.
void collect_units(Layer& layer, std::vector<Layer*>& units, std::set<const Layer*>& seen) {
  for (const Layer::Part& part : layer.parts) {
    if (!seen.insert(part.layer.get()).second) {
      continue;
    }
    if (part.layer->program) {
      collect_units(*part.layer, units, seen);
    } else {
      units.push_back(part.layer.get());
    }
  }
}

/// The layer whose name, which may have slashes, comes first in a weight's and is longest.
Layer* find_owner(const std::map<std::string, Layer*, std::less<>>& owners, std::string_view name) {
  constexpr int kMostLookUps = 256;
  int look_ups = 0;
  // TensorFlow 1 adds a number to a name that its graph has already.
  for (const bool drops_number : {false, true}) {
    for (std::string_view rest = name; rest.find('/') != std::string_view::npos;
         rest.remove_prefix(rest.find('/') + 1)) {
      for (std::string_view folder = rest;
           folder.find('/') != std::string_view::npos && ++look_ups < kMostLookUps;) {
        folder = folder.substr(0, folder.rfind('/'));
        const size_t stem = folder.find_last_not_of("0123456789");
        const bool drops = drops_number && stem < folder.size() && folder[stem] == '_';
        if (const auto found = owners.find(drops ? folder.substr(0, stem) : folder);
            found != owners.end()) {
          return found->second;
        }
      }
    }
  }
  return nullptr;
}

void bind(Layer& model, const WeightsByName& stored, const Release& release) {
  std::vector<Layer*> units;
  std::set<const Layer*> seen;
  collect_units(model, units, seen);
  std::map<std::string, Layer*, std::less<>> owners;
  for (Layer* unit : units) {
    for_each_layer(*unit, [&](Layer& inner) { owners.emplace(inner.name, unit); });
  }
  for (Layer* unit : units) {
    owners[unit->name] = unit;
  }
  std::map<Layer*, NamedArrays> lists;
  for (const NamedArray& weight : stored.weights) {
    lists[find_owner(owners, weight.name)].push_back(weight);
  }
  for (Layer* unit : units) {
    try_to_bind(*unit, [&] { bind_list(*unit, lists[unit], release); });
  }
}

// Paths, as a .keras file has them.

/// "conv_lstm2d" for "ConvLSTM2D".
std::string snake_case(std::string_view type) {
  const auto is_lower = [&](size_t i) {
    return i < type.size() && type[i] >= 'a' && type[i] <= 'z';
  };
  std::string name;
  for (size_t i = 0; i < type.size(); ++i) {
    const bool is_upper = type[i] >= 'A' && type[i] <= 'Z';
    name += is_upper && i > 0 && (is_lower(i - 1) || is_lower(i + 1)) ? "_" : "";
    name += static_cast<char>(is_upper ? type[i] - 'A' + 'a' : type[i]);
  }
  return name;
}

class PathBinder {
 public:
  PathBinder(const WeightsByPath& stored, const Release& release)
      : lists_(stored.lists), named_(stored.named), release_(release) {}

  void bind(Layer& layer, const std::string& path) {
    if (!seen_.insert(&layer).second) {
      return;
    }
    try_to_bind(layer, [&] { bind_own(layer, path); });
    std::map<std::string, int> counts;
    for (const auto& [holder, part] : layer.parts) {
      std::string inner = (path.empty() ? path : path + "/") + holder;
      if (holder == "layers" || holder == "cells") {
        // Functions take no number. In Keras 2, nor does a layer that was met before.
        if (part->origin == Layer::Origin::KerasOps ||
            (!release_.is_keras3() && seen_.contains(part.get()))) {
          continue;
        }
        const std::string name = snake_case(part->type);
        const int number = counts[name]++;
        inner += number == 0 ? "/" + name : fmt::format("/{}_{}", name, number);
      }
      bind(*part, inner);
    }
  }

 private:
  /// Whether the folder's name has an underscore before it varies with the release.
  const std::vector<Array>* find_list(const std::string& path, const std::string& folder) const {
    for (const std::string& spelling :
         {folder.empty() ? path : path + "/" + folder, path + "/_" + folder}) {
      if (const auto found = lists_.find(spelling); found != lists_.end()) {
        return &found->second;
      }
    }
    return nullptr;
  }

  void bind_own(Layer& layer, const std::string& path) {
    std::map<std::string, std::vector<std::string>> folders;
    for (const Role& role : roles_of(layer)) {
      folders[role.folder].push_back(role.name);
    }
    for (const std::string& folder : {path, path + "/_lookup_layer"}) {
      if (const auto found = named_.find(folder); found != named_.end()) {
        layer.weights.insert(found->second.begin(), found->second.end());
      }
    }
    const Layer*& namesake = by_name_[{layer.name, layer.type}];
    if (folders.empty() && namesake != nullptr && namesake->config == layer.config) {
      layer.weights.insert(namesake->weights.begin(), namesake->weights.end());
    }
    for (const auto& [folder, roles] : folders) {
      const std::vector<Array>* list = find_list(path, folder);
      // A layer that two models share has its weights only where it comes first.
      if (list == nullptr && namesake != nullptr && namesake->config == layer.config &&
          release_.is_keras3()) {
        layer.weights = namesake->weights;
        return;
      }
      const size_t count = list != nullptr ? list->size() : 0;
      // SpectralNormalization may repeat the kernel of the layer within.
      if (count != roles.size() && (count < roles.size() || layer.parts.empty())) {
        fail("the file has {} weights for '{}', whose config calls for {}", count, layer.name,
             roles.size());
      }
      for (size_t i = 0; i < roles.size(); ++i) {
        layer.weights[roles[i]] = (*list)[i];
      }
    }
    namesake = &layer;
  }

  const std::map<std::string, std::vector<Array>>& lists_;
  const std::map<std::string, std::map<std::string, Array>>& named_;
  const Release& release_;
  std::set<const Layer*> seen_;
  std::map<std::pair<std::string, std::string>, const Layer*> by_name_;
};

void bind(Layer& model, const WeightsByPath& stored, const Release& release) {
  PathBinder(stored, release).bind(model, "");
}

}  // namespace

void bind_weights(Layer& model, const StoredWeights& stored, const Release& release) {
  try_to_bind(model, [&] {
    std::visit([&](const auto& weights) { keras::bind(model, weights, release); }, stored);
  });
}

}  // namespace kiln::keras
