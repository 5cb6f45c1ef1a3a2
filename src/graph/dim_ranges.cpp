#include "graph/dim_ranges.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/fold_dims.h"

namespace kiln {
namespace {

constexpr int64_t kInt32Lowest = std::numeric_limits<int32_t>::min();
constexpr int64_t kInt32Highest = std::numeric_limits<int32_t>::max();
/// Paddings, strides and numbers of channels lie below this, and the factors of a hash above.
constexpr int64_t kModest = 1 << 16;

bool is_modest(int64_t number) {
  return number > -kModest && number < kModest;
}

/// An open dim, less its offset, as `times` a dim whose coefficients have no common factor.
struct Multiple {
  explicit Multiple(const Dim& dim) {
    for (const Term& term : dim.terms()) {
      times = std::gcd(times, std::max(term.coefficient, -Bounds::kNone));
    }
    times = dim.terms().front().coefficient < 0 ? -times : times;
    unit = floor_div(dim - dim.offset(), times);
  }

  int64_t times = 0;
  Dim unit;
};

bool bounds_fit_int32(const Dim& dim) {
  const Bounds bounds = dim.bounds();
  return bounds.lower >= kInt32Lowest && bounds.upper <= kInt32Highest;
}

/// Whether 64 bits hold the dim when its symbols are as large as `extent`.
bool fits_int64(const Dim& dim, int64_t extent = kInt32Highest) {
  try {
    dim.evaluate([&](const Atom& symbol) {
      return std::max(symbol.bounds.lower, std::min(extent, symbol.bounds.upper));
    });
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool is_worth_assuming(const Dim& dim) {
  return is_modest(dim.offset()) &&
         std::ranges::all_of(dim.terms(), is_modest, &Term::coefficient) && fits_int64(dim);
}

/// Whether the node's result is the same if its operands wrap as if only the result does.
bool commutes_with_wrapping(const Node& node) {
  if (const auto* binary = node.as<op::Binary>()) {
    return binary->kind == BinaryKind::Add || binary->kind == BinaryKind::Sub ||
           binary->kind == BinaryKind::Mul;
  }
  if (const auto* reduce = node.as<op::Reduce>()) {
    return reduce->combiner == Combiner::Sum || reduce->combiner == Combiner::Product;
  }
  if (const auto* cast = node.as<op::Cast>()) {
    return cast->dtype == DType::Int32;
  }
  return !node.is<op::Compare>();
}

}  // namespace

void DimRanges::add_size(const Dim& dim, double times) {
  if (!dim.is_constant()) {
    const Multiple multiple(dim);
    double& largest = regions_.back().multiples[multiple.unit];
    largest = std::max(largest, times * std::abs(static_cast<double>(multiple.times)));
  }
}

void DimRanges::add_tensor(const Type& type) {
  const Shape& shape = type.shape;
  if (is_static(shape)) {
    return;
  }
  uint64_t hash = size_of(type.dtype);
  for (const Dim& extent : shape) {
    hash = (hash * 31) + extent.hash();
  }
  if (!regions_.back().shapes_seen.insert(hash).second) {
    return;
  }
  Shape open;
  // A tensor of bytes may have twice as many elements as Int32 counts, though not along one axis.
  double fixed = size_of(type.dtype) == 1 ? 0.5 : 1;
  for (const Dim& extent : shape) {
    if (extent.is_constant()) {
      fixed *= static_cast<double>(extent.value());
    } else {
      open.push_back(extent);
    }
  }
  // Models multiply neighbouring extents, and only a few of them.
  constexpr size_t kMostTerms = 16;
  constexpr size_t kMostFactors = 5;
  for (size_t first = 0; first < open.size(); ++first) {
    add_size(open[first], std::max(fixed, 1.0));
    Dim size = open[first];
    for (size_t next = first + 1; next < std::min(open.size(), first + kMostFactors); ++next) {
      const auto is_short = [](const Dim& dim) {
        return dim.terms().size() <= kMostTerms && std::in_range<int32_t>(dim.offset()) &&
               std::ranges::all_of(dim.terms(), is_modest, &Term::coefficient);
      };
      if (!is_short(size) || !is_short(open[next])) {
        break;
      }
      size = size * open[next];
      add_size(size, fixed);
    }
  }
}

bool DimRanges::is_size(const Dim& dim) const {
  if (dim.is_constant() || !is_modest(dim.offset())) {
    return false;
  }
  const Multiple multiple(dim);
  return std::ranges::any_of(regions_, [&](const Facts& facts) {
    const auto found = facts.multiples.find(multiple.unit);
    return found != facts.multiples.end() &&
           std::abs(static_cast<double>(multiple.times)) <= found->second;
  });
}

bool DimRanges::fits_int32(const Dim& dim) const {
  const auto knows = [&](const Facts& facts) { return facts.unwrapped.contains(dim); };
  return bounds_fit_int32(dim) || std::ranges::any_of(regions_, knows) || is_size(dim);
}

void DimRanges::assume_unwrapped(Builder& b, const Dim& dim) {
  if (fits_int32(dim)) {
    return;
  }
  const std::string message = fmt::format(
      "int32 arithmetic on open dimensions overflows in {}; fix the shapes of the inputs with "
      "--shape",
      dim.to_string());
  const Value wide = b.from_dim(dim, DType::Int64);
  b.assume_all(b.less_equal(wide, b.integer(DType::Int64, kInt32Highest)), message);
  b.assume_all(b.less_equal(b.integer(DType::Int64, kInt32Lowest), wide), message);
  regions_.back().unwrapped.insert(dim);
}

bool DimRanges::admit_fold(Builder& b, const Node& node, const std::vector<Dim>& results) {
  if (commutes_with_wrapping(node)) {
    // A run computes a dim in 64 bits, and fails if they overflow.
    return !(node.is<op::Binary>() || node.is<op::Reduce>()) ||
           std::ranges::all_of(
               results, [&](const Dim& dim) { return fits_int64(dim, kModest) || is_size(dim); });
  }
  std::vector<Dim> operands;
  for (const Value input : node.inputs) {
    std::ranges::copy(known_dims(input).value_or(Shape()), std::back_inserter(operands));
  }
  const bool are_sizes = std::ranges::all_of(operands, [&](const Dim& dim) {
    return dim.is_constant() ? is_modest(dim.value()) : is_size(dim);
  });
  if (node.inputs[0].dtype() == DType::Int64) {
    if (!std::ranges::all_of(operands,
                             [&](const Dim& dim) { return is_size(dim) || fits_int64(dim); })) {
      return false;
    }
  } else {
    std::erase_if(operands, [&](const Dim& dim) { return fits_int32(dim); });
    if (!std::ranges::all_of(operands, is_worth_assuming)) {
      return false;
    }
    for (const Dim& dim : operands) {
      assume_unwrapped(b, dim);
    }
    regions_.back().unwrapped.insert(results.begin(), results.end());
  }
  // A quotient, a remainder, a minimum or a maximum is no larger than its largest operand.
  for (const Dim& result : are_sizes ? results : Shape()) {
    add_size(result, 1);
  }
  return true;
}

}  // namespace kiln
