#include "import/tflite/file/sparsity.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "support/error.h"

namespace kiln::tflite {
namespace {

/// How an index along one axis moves through the dense tensor.
struct Axis {
  int64_t extent;
  int64_t stride;
};

void require(bool holds, const Tensor& tensor, std::string_view fault) {
  if (!holds) {
    fail("sparse tensor '{}' has {}", tensor.name, fault);
  }
}

/// The tensor's axes, counted in blocks, and then the axes of a block.
std::vector<Axis> blocked_axes(const Tensor& tensor) {
  const Sparsity& sparsity = tensor.sparsity;
  const size_t rank = tensor.shape.size();
  std::vector<int32_t> all_axes(rank + sparsity.block_axes.size());
  std::iota(all_axes.begin(), all_axes.end(), 0);
  std::vector<int32_t> order(sparsity.traversal_order.begin(), sparsity.traversal_order.end());
  std::ranges::sort(order);
  require(order == all_axes && sparsity.levels.size() == order.size(), tensor,
          "a traversal order that does not match its axes");

  std::vector<Axis> axes(order.size());
  int64_t stride = 1;
  for (size_t axis = rank; axis-- > 0;) {
    axes[axis] = {.extent = tensor.shape[axis], .stride = stride};
    stride *= std::max(tensor.shape[axis], 1);
  }
  for (size_t level = 0; level < order.size(); ++level) {
    const auto axis = static_cast<size_t>(sparsity.traversal_order[level]);
    if (axis < rank) {
      continue;
    }
    const auto cut = static_cast<size_t>(sparsity.block_axes[axis - rank]);
    const int64_t block = sparsity.levels[level].extent;
    require(cut < rank && block > 0 && axes[cut].extent % block == 0, tensor,
            "blocks that do not divide its shape");
    axes[axis] = {.extent = block, .stride = axes[cut].stride};
    axes[cut] = {.extent = axes[cut].extent / block, .stride = axes[cut].stride * block};
  }
  return axes;
}

std::vector<int64_t> all_children(std::span<const int64_t> parents, const Axis& axis) {
  std::vector<int64_t> children;
  children.reserve(parents.size() * axis.extent);
  for (const int64_t parent : parents) {
    for (int64_t index = 0; index < axis.extent; ++index) {
      children.push_back(parent + (index * axis.stride));
    }
  }
  return children;
}

std::vector<int64_t> listed_children(std::span<const int64_t> parents, const Axis& axis,
                                     const SparseLevel& level, const Tensor& tensor) {
  require(level.segments.size() > parents.size(), tensor, "too few segments");
  std::vector<int64_t> children;
  for (size_t parent = 0; parent < parents.size(); ++parent) {
    const int64_t begin = level.segments[parent];
    const int64_t end = level.segments[parent + 1];
    require(begin <= end && end - begin <= axis.extent && end <= std::ssize(level.indices), tensor,
            "a segment out of range");
    for (int64_t entry = begin; entry < end; ++entry) {
      const int64_t index = level.indices[entry];
      require(index < axis.extent, tensor, "an index out of range");
      children.push_back(parents[parent] + (index * axis.stride));
    }
  }
  return children;
}

}  // namespace

std::vector<int64_t> sparse_positions(const Tensor& tensor) {
  if (std::ranges::find(tensor.shape, 0) != tensor.shape.end()) {
    return {};
  }
  const std::vector<Axis> axes = blocked_axes(tensor);
  std::vector<int64_t> positions{0};
  for (size_t depth = 0; depth < axes.size(); ++depth) {
    const SparseLevel& level = tensor.sparsity.levels[depth];
    const Axis& axis = axes[tensor.sparsity.traversal_order[depth]];
    positions = level.compressed ? listed_children(positions, axis, level, tensor)
                                 : all_children(positions, axis);
  }
  return positions;
}

void scatter_elements(const Array& values, std::span<const int64_t> positions, Array& dense) {
  const size_t size = size_of(dense.dtype());
  for (size_t i = 0; i < positions.size(); ++i) {
    std::memcpy(dense.data() + (positions[i] * size), values.data() + (i * size), size);
  }
}

}  // namespace kiln::tflite
