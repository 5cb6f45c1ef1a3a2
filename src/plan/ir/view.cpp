#include "plan/ir/view.h"

#include <algorithm>
#include <numeric>

namespace kiln::plan {

int Encoding::bits(DType dtype) const {
  switch (kind) {
    case Kind::Half:
      return 16;
    case Kind::SignedByte:
    case Kind::Byte:
      return 8;
    case Kind::Nibble:
      return 4;
    default:
      return 8 * size_of(dtype);
  }
}

bool View::is_dense() const {
  Dim expected = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) {
      return size() == 0;
    }
    expected = expected * shape[axis];
  }
  return true;
}

bool View::has_dense_rows() const {
  return shape.empty() || shape.back() == 1 || strides.back() == 1;
}

View dense_view(int buffer, DType dtype, const Shape& shape) {
  View view{buffer, dtype, shape, std::vector<Dim>(shape.size(), 1)};
  for (int axis = view.rank() - 2; axis >= 0; --axis) {
    view.strides[axis] = view.strides[axis + 1] * shape[axis + 1];
  }
  return view;
}

View transposed(const View& view, const std::vector<int>& permutation) {
  View result = view;
  for (int axis = 0; axis < view.rank(); ++axis) {
    result.shape[axis] = view.shape[permutation[axis]];
    result.strides[axis] = view.strides[permutation[axis]];
  }
  return result;
}

View with_axis_moved(const View& view, int from, int to) {
  std::vector<int> permutation(view.rank());
  std::iota(permutation.begin(), permutation.end(), 0);
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transposed(view, permutation);
}

View sliced(View view, const std::vector<Dim>& starts, const Shape& shape) {
  for (int axis = 0; axis < view.rank(); ++axis) {
    view.offset = view.offset + starts[axis] * view.strides[axis] * size_of(view.dtype);
  }
  view.shape = shape;
  return view;
}

View broadcast(const View& view, const Shape& shape) {
  View result{view.buffer, view.dtype, shape, std::vector<Dim>(shape.size(), 0), view.offset};
  for (int i = 1; i <= view.rank(); ++i) {
    const Dim& extent = view.shape.end()[-i];
    const bool is_kept = extent == shape.end()[-i] && extent != 1;
    result.strides.end()[-i] = view.strides.end()[-i] * (is_kept ? 1 : is_less(1, extent));
  }
  return result;
}

std::optional<View> reshaped(const View& view, const Shape& shape) {
  View result = dense_view(view.buffer, view.dtype, shape);
  result.offset = view.offset;
  if (view.is_dense()) {
    return result;
  }
  // Each evenly strided run of the old axes must be made of whole new axes.
  View runs = view;
  int run = merge_axes({&runs}, 0, runs.rank()) - 1;
  Dim covered = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) {
      continue;
    }
    if (run < 0) {
      return std::nullopt;
    }
    result.strides[axis] = runs.strides[run] * covered;
    covered = covered * shape[axis];
    if (covered == runs.shape[run]) {
      covered = 1;
      --run;
    }
  }
  return run < 0 ? std::optional(result) : std::nullopt;
}

View with_axis_split(View view, int axis, const Dim& outer, const Dim& inner) {
  view.shape[axis] = inner;
  view.shape.insert(view.shape.begin() + axis, outer);
  view.strides.insert(view.strides.begin() + axis, view.strides[axis] * inner);
  return view;
}

int merge_axes(const std::vector<View*>& views, int first, int count) {
  const auto erase = [&](int axis) {
    for (View* view : views) {
      view->shape.erase(view->shape.begin() + axis);
      view->strides.erase(view->strides.begin() + axis);
    }
    --count;
  };
  for (int axis = first + count - 1; axis >= first; --axis) {
    const auto continues = [&](const View* view) {
      return view->strides[axis] == view->strides[axis + 1] * view->shape[axis + 1];
    };
    if (views[0]->shape[axis] == 1) {
      erase(axis);
    } else if (axis + 1 < first + count && std::ranges::all_of(views, continues)) {
      for (View* view : views) {
        view->shape[axis + 1] = view->shape[axis] * view->shape[axis + 1];
      }
      erase(axis);
    }
  }
  for (View* view : count == 0 ? views : std::vector<View*>{}) {
    view->shape.insert(view->shape.begin() + first, 1);
    view->strides.insert(view->strides.begin() + first, 1);
  }
  return std::max(count, 1);
}

}  // namespace kiln::plan
