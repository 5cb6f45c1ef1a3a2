#include "import/tensorflow/file/source_node.h"

#include "import/tensorflow/file/messages.h"

namespace kiln::tf {
namespace {

using Attribute = proto::AttrValue;

/// Null if the attribute is missing. Throws Error if it is not of the kind that `what` describes.
const Attribute* find_attribute(const proto::NodeDef& node, std::string_view name,
                                Attribute::ValueCase kind, std::string_view what) {
  const Attribute* attribute = find_entry(node.attr(), name);
  if (attribute == nullptr || attribute->value_case() == Attribute::VALUE_NOT_SET) {
    return nullptr;
  }
  if (attribute->value_case() != kind) {
    fail("the attribute '{}' must be {}", name, what);
  }
  return attribute;
}

[[noreturn]] void fail_missing(std::string_view name) {
  fail("the attribute '{}' is missing", name);
}

template <typename T>
T require_fallback(const std::optional<T>& fallback, std::string_view name) {
  if (!fallback) {
    fail_missing(name);
  }
  return *fallback;
}

const Attribute::List& list_of(const proto::NodeDef& node, std::string_view name) {
  const Attribute* attribute = find_attribute(node, name, Attribute::kList, "a list");
  return attribute != nullptr ? attribute->list() : Attribute::List::default_instance();
}

}  // namespace

const std::string& SourceNode::name() const {
  return definition_->name();
}

const std::string& SourceNode::op() const {
  return definition_->op();
}

Value SourceNode::input(int64_t index) const {
  return inputs(index < 0 ? index + input_count() : index, 1)[0];
}

Values SourceNode::inputs(int64_t first, int64_t count) const {
  if (first < 0 || count < 0 || first > input_count() || count > input_count() - first) {
    fail("too few inputs: it has {}", input_count());
  }
  return {inputs_.begin() + first, inputs_.begin() + first + count};
}

bool SourceNode::has(std::string_view attribute) const {
  return find_entry(definition_->attr(), attribute) != nullptr;
}

int64_t SourceNode::integer(std::string_view attribute, std::optional<int64_t> fallback) const {
  const Attribute* found = find_attribute(*definition_, attribute, Attribute::kI, "an integer");
  return found != nullptr ? found->i() : require_fallback(fallback, attribute);
}

float SourceNode::real(std::string_view attribute, std::optional<float> fallback) const {
  const Attribute* found = find_attribute(*definition_, attribute, Attribute::kF, "a float");
  return found != nullptr ? found->f() : require_fallback(fallback, attribute);
}

bool SourceNode::flag(std::string_view attribute, std::optional<bool> fallback) const {
  const Attribute* found = find_attribute(*definition_, attribute, Attribute::kB, "a bool");
  return found != nullptr ? found->b() : require_fallback(fallback, attribute);
}

std::string SourceNode::text(std::string_view attribute,
                             std::optional<std::string_view> fallback) const {
  const Attribute* found = find_attribute(*definition_, attribute, Attribute::kS, "a string");
  return found != nullptr ? found->s() : std::string(require_fallback(fallback, attribute));
}

DType SourceNode::dtype(std::string_view attribute, std::optional<DType> fallback) const {
  const Attribute* found = find_attribute(*definition_, attribute, Attribute::kType, "a type");
  return found != nullptr ? require_dtype(found->type()) : require_fallback(fallback, attribute);
}

PartialShape SourceNode::shape(std::string_view attribute) const {
  const Attribute* found = find_attribute(*definition_, attribute, Attribute::kShape, "a shape");
  return found != nullptr ? to_partial_shape(found->shape()) : std::nullopt;
}

Array SourceNode::tensor(std::string_view attribute) const {
  const Attribute* found = find_attribute(*definition_, attribute, Attribute::kTensor, "a tensor");
  if (found == nullptr) {
    fail_missing(attribute);
  }
  return to_array(found->tensor());
}

const std::string& SourceNode::function(std::string_view attribute) const {
  const Attribute* found = find_attribute(*definition_, attribute, Attribute::kFunc, "a function");
  if (found == nullptr) {
    fail_missing(attribute);
  }
  return found->func().name();
}

std::vector<int64_t> SourceNode::integers(std::string_view attribute,
                                          std::vector<int64_t> fallback) const {
  if (!has(attribute)) {
    return fallback;
  }
  const auto& values = list_of(*definition_, attribute).i();
  return {values.begin(), values.end()};
}

std::vector<float> SourceNode::reals(std::string_view attribute) const {
  const auto& values = list_of(*definition_, attribute).f();
  return {values.begin(), values.end()};
}

std::vector<std::string> SourceNode::texts(std::string_view attribute) const {
  const auto& values = list_of(*definition_, attribute).s();
  return {values.begin(), values.end()};
}

std::vector<DType> SourceNode::dtypes(std::string_view attribute) const {
  std::vector<DType> dtypes;
  for (const int type : list_of(*definition_, attribute).type()) {
    dtypes.push_back(require_dtype(static_cast<proto::DataType>(type)));
  }
  return dtypes;
}

std::vector<PartialShape> SourceNode::shapes(std::string_view attribute) const {
  std::vector<PartialShape> shapes;
  for (const proto::TensorShape& shape : list_of(*definition_, attribute).shape()) {
    shapes.push_back(to_partial_shape(shape));
  }
  return shapes;
}

std::vector<std::string> SourceNode::functions(std::string_view attribute) const {
  std::vector<std::string> names;
  for (const proto::Named& function : list_of(*definition_, attribute).func()) {
    names.push_back(function.name());
  }
  return names;
}

}  // namespace kiln::tf
