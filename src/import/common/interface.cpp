#include "import/common/interface.h"

#include <fmt/format.h>

#include <algorithm>

#include "import/common/trace.h"
#include "support/integers.h"
#include "support/spelling.h"
#include "support/system/shell.h"

namespace kiln {
namespace {

/// As in "[?,224,224,3]".
std::string extents_string(const std::vector<Extent>& extents) {
  std::string text;
  for (const Extent& extent : extents) {
    text += text.empty() ? "" : ",";
    if (extent.size >= 0) {
      text += std::to_string(extent.size);
    } else {
      text += extent.name.empty() ? "?" : extent.name;
    }
  }
  return "[" + text + "]";
}

std::vector<Extent> to_extents(const std::vector<int64_t>& shape) {
  std::vector<Extent> extents;
  extents.reserve(shape.size());
  for (const int64_t size : shape) {
    extents.push_back({.size = std::max<int64_t>(size, -1)});
  }
  return extents;
}

void check_shape(const DeclaredTensor& declared, const std::vector<Extent>& requested) {
  if (!declared.shape) {
    return;
  }
  const auto suits = [](int64_t size, const Extent& extent) {
    return size < 0 || size == extent.size;
  };
  if (!std::ranges::equal(*declared.shape, requested, suits)) {
    fail("input '{}' must have shape {}, not {}", declared.name,
         extents_string(to_extents(*declared.shape)), extents_string(requested));
  }
}

std::string quoted_list(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) {
    text += (text.empty() ? "'" : ", '") + name + "'";
  }
  return text;
}

}  // namespace

Value InputMaker::make(const DeclaredTensor& declared) {
  try {
    return make_or_fail(declared);
  } catch (const Error&) {
    if (!keeps_going(options_.trace)) {
      throw;
    }
    return {};
  }
}

Value InputMaker::make_or_fail(const DeclaredTensor& declared) {
  if (!declared.dtype) {
    fail("input '{}' has an element type that Tensorkiln does not support", declared.name);
  }
  if (const auto bound = options_.bindings.find(declared.name); bound != options_.bindings.end()) {
    return make_constant(declared, bound->second);
  }

  std::vector<Extent> extents;
  if (const auto asked = options_.shapes.find(declared.name); asked != options_.shapes.end()) {
    extents = asked->second;
    if (!options_.overrides_shapes) {
      check_shape(declared, extents);
    }
  } else if (declared.shape) {
    extents = to_extents(*declared.shape);
  } else {
    const std::vector<int64_t> example =
        declared.suggested_shape.value_or(std::vector<int64_t>{1, 224, 224, 3});
    fail("the model does not give the rank of input '{}'\nhint: give its shape, as in --shape {}",
         declared.name, shell_word(fmt::format("{}={}", declared.name, fmt::join(example, ","))));
  }

  Type type{.dtype = *declared.dtype, .quantization = declared.quantization};
  std::vector<int64_t> smallest;
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    type.shape.push_back(make_extent(extents[axis], declared.name, axis));
    smallest.push_back(type.shape.back().bounds().lower);
  }
  element_count(smallest);  // Refuses a shape whose size overflows.
  return builder_.input(declared.name, std::move(type));
}

Value InputMaker::make_constant(const DeclaredTensor& declared, const Array& value) {
  if (value.dtype() != declared.dtype) {
    fail("input '{}' must have type {}, not {}", declared.name,
         name_of(declared.dtype.value_or(value.dtype())), name_of(value.dtype()));
  }
  builder_.set_name(declared.name);
  const Value constant = builder_.constant(value, declared.quantization);
  const auto is_fixed = [](int64_t size) { return size >= 0; };
  if (value.rank() == 0 && declared.shape && std::ranges::all_of(*declared.shape, is_fixed)) {
    return builder_.broadcast(constant, to_shape(*declared.shape));
  }
  check_shape(declared, to_extents(value.shape()));
  return constant;
}

Dim InputMaker::make_extent(const Extent& extent, const std::string& input, size_t axis) {
  if (extent.size >= 0) {
    return extent.size;
  }
  const Bounds bounds{extent.may_be_empty ? 0 : 1, extent.limit.value_or(Bounds::kNone)};
  if (bounds.upper < 1) {
    fail("the limit of axis {} of input '{}' must be at least 1", axis, input);
  }
  if (extent.name.empty()) {
    return builder_.new_symbol(fmt::format("{}.{}", input, axis), bounds);
  }
  if (const auto found = named_symbols_.find(extent.name); found != named_symbols_.end()) {
    return found->second;
  }
  // The limit may be given at any one of the name's uses; the tightest holds.
  Bounds shared = bounds;
  for (const auto& [name, extents] : options_.shapes) {
    for (const Extent& other : extents) {
      if (other.name == extent.name && other.limit > 0) {
        shared.upper = std::min(shared.upper, other.limit.value_or(Bounds::kNone));
      }
    }
  }
  return named_symbols_[extent.name] = builder_.new_symbol(extent.name, shared);
}

void OpCounter::add(const std::string& op, const std::string& node, bool supported) {
  OpUse& use = uses_[op];
  use.op = op;
  use.supported = use.supported && supported;
  use.nodes.push_back(node);
}

std::vector<OpUse> OpCounter::take() {
  std::vector<OpUse> uses;
  uses.reserve(uses_.size());
  for (auto& [op, use] : uses_) {
    uses.push_back(std::move(use));
  }
  uses_.clear();
  return uses;
}

void require_supported(const std::vector<OpUse>& ops, std::string_view model,
                       std::string_view hint) {
  size_t count = 0;
  size_t width = 0;
  for (const OpUse& use : ops) {
    if (!use.supported) {
      ++count;
      width = std::max(width, use.op.size());
    }
  }
  if (count == 0) {
    return;
  }
  std::string message =
      fmt::format("{} uses {} operation{} that Tensorkiln does not support:", model, count,
                  count == 1 ? "" : "s");
  for (const OpUse& use : ops) {
    if (!use.supported) {
      const bool several = use.nodes.size() > 1;
      message += fmt::format("\n  {:<{}} {:>3} {:<5}  '{}'{}", use.op, width, use.nodes.size(),
                             several ? "nodes" : "node", use.nodes.empty() ? "" : use.nodes[0],
                             several ? ", ..." : "");
    }
  }
  fail("{}{}{}", message, hint.empty() ? "" : "\nhint: ", hint);
}

void fail_unknown_name(std::string_view kind, std::string_view name,
                       const std::vector<std::string>& known) {
  constexpr size_t kListed = 16;
  constexpr size_t kSuggested = 5;
  const std::string start = fmt::format("the model has no {} named '{}'", kind, name);
  if (known.empty()) {
    fail("{}; it has none", start);
  }
  if (known.size() <= kListed) {
    fail("{}; it has {}{}", start, quoted_list(known), did_you_mean(name, known));
  }
  fail("{}; the closest of its {} are {}{}", start, known.size(),
       quoted_list(closest_names(name, known, kSuggested)), did_you_mean(name, known));
}

void rethrow_in_node(std::string_view node, std::string_view op) {
  const std::string context = fmt::format("node '{}' ({}): ", node, op);
  try {
    throw;
  } catch (const NeedsInputValues& error) {
    throw NeedsInputValues(context + error.what(), error.inputs);
  } catch (const InternalError& error) {
    throw InternalError(context + error.what());
  } catch (const Error& error) {
    throw Error(context + error.what());
  }
}

}  // namespace kiln
