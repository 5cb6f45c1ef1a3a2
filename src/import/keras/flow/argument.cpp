#include "import/keras/flow/argument.h"

#include <algorithm>

namespace kiln::keras {
namespace {

bool is_array(const Json& value) {
  return value["class_name"].is("__numpy__") || value["class_name"].is("__tensor__");
}

}  // namespace

TensorPtr make_tensor(Builder& b, Value value) {
  const bool is_half = is_float(value.dtype()) && size_of(value.dtype()) == 2;
  return std::make_shared<Tensor>(
      is_half ? Tensor{.value = b.cast(value, DType::Float32), .half = value.dtype()}
              : Tensor{.value = value});
}

Argument Argument::of(const Tensors& tensors) {
  Argument list{.kind = Kind::List};
  for (const TensorPtr& tensor : tensors) {
    list.items.push_back(of(tensor));
  }
  return list;
}

Tensors Argument::tensors() const {
  if (kind == Kind::Tensor) {
    return {tensor};
  }
  if (kind != Kind::List) {
    fail("expected a tensor, not {}", literal.brief());
  }
  Tensors all;
  for (const Argument& item : items) {
    std::ranges::move(item.tensors(), std::back_inserter(all));
  }
  return all;
}

void for_each_leaf(Argument& argument, FunctionRef<void(Argument&)> visit) {
  if (argument.items.empty()) {
    visit(argument);
    return;
  }
  for (Argument& item : argument.items) {
    for_each_leaf(item, visit);
  }
}

void for_each_leaf(Arguments& arguments, FunctionRef<void(Argument&)> visit) {
  for (Argument& argument : arguments.positional) {
    for_each_leaf(argument, visit);
  }
  for (auto& [keyword, argument] : arguments.keywords) {
    for_each_leaf(argument, visit);
  }
}

std::vector<Edge> edges_of(Arguments arguments) {
  std::vector<Edge> edges;
  for_each_leaf(arguments, [&](Argument& leaf) {
    if (leaf.kind == Argument::Kind::Edge) {
      edges.push_back(leaf.edge);
    }
  });
  return edges;
}

Json unwrapped(const Json& value) {
  const Json config = value["config"];
  if (value["class_name"].is("__tuple__")) {
    return value.has("items") ? value["items"] : config.is_list() ? config : config["value"];
  }
  if (is_array(value)) {
    return config["value"];
  }
  return value["type"].is("ndarray") ? value["value"] : value;
}

Argument to_argument(const Json& stored, FunctionRef<std::optional<Edge>(const Json&)> find_edge) {
  if (is_array(stored) && unwrapped(stored).is_list()) {
    return {.literal = stored};
  }
  const Json value = unwrapped(stored);
  if (const std::optional<Edge> edge = find_edge(value)) {
    return {.kind = Argument::Kind::Edge, .edge = *edge};
  }
  if (value["class_name"].is("__ellipsis__")) {
    return {.kind = Argument::Kind::Ellipsis};
  }
  Argument list{.kind = Argument::Kind::List};
  const Json slice = value["class_name"].is("__slice__") ? value["config"] : value;
  if (slice.has("start") && slice.has("stop") && slice.has("step")) {
    list.kind = Argument::Kind::Slice;
    for (const char* key : {"start", "stop", "step"}) {
      list.items.push_back(to_argument(slice[key], find_edge));
    }
  } else if (value.is_list()) {
    for (const Json& item : value.items()) {
      list.items.push_back(to_argument(item, find_edge));
    }
  } else if (value.is_object() && !value.has("class_name")) {
    for (const auto& [key, item] : value.entries()) {
      list.items.push_back(to_argument(item, find_edge));
    }
  } else {
    return {.literal = value};
  }
  return list;
}

Argument to_argument(const Json& value) {
  return to_argument(value, [](const Json&) { return std::optional<Edge>(); });
}

std::optional<DType> find_dtype(std::string_view name) {
  if (name == name_of(DType::String)) {
    return DType::String;
  }
  for (int number = 0; number < static_cast<int>(DType::Complex64); ++number) {
    if (name == name_of(static_cast<DType>(number))) {
      return static_cast<DType>(number);
    }
  }
  return name == "float" ? std::optional(DType::Float32) : std::nullopt;
}

}  // namespace kiln::keras
