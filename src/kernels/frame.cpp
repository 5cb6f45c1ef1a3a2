#include "kernels/frame.h"

#include <algorithm>
#include <bit>

#include "loops/math.h"
#include "support/error.h"
#include "support/integers.h"

namespace kiln::kernels {

DType storage_type(DType dtype) {
  if (dtype == DType::Float16 || dtype == DType::BFloat16) {
    return DType::UInt16;
  }
  return dtype == DType::Complex64 || dtype == DType::String ? DType::UInt64 : dtype;
}

Expr load_decoded(loops::Type type, const plan::Encoding& encoding, Expr address, Expr count) {
  using Kind = plan::Encoding::Kind;
  loops::Builder& b = *address.builder;
  if (encoding.kind == Kind::Plain) {
    return b.load(type, address, count);
  }
  if (encoding.kind == Kind::Half) {
    return from_float16(b.load(type.with(DType::UInt16), address, count));
  }
  if (encoding.kind == Kind::SignedByte) {
    return convert(b.load(type.with(DType::Int8), address, count), type.dtype);
  }
  Expr bytes;
  if (encoding.kind == Kind::Byte) {
    bytes = b.load(type.with(DType::UInt8), address, count);
  } else {
    const Expr pairs = convert(b.load({DType::UInt8, type.lanes / 2}, address), DType::UInt16);
    bytes = bitcast((pairs | (pairs << 4)) & 0x0F0F, DType::UInt8);
  }
  const DType whole = is_float(type.dtype) ? DType::Int32 : type.dtype;
  return convert(convert(bytes, whole) + encoding.lowest, type.dtype);
}

bool Tensor::is_dense(int axis) const {
  return !strides.empty() && strides.end()[axis].constant() == encoding.bits(dtype) / 8;
}

Tensor Tensor::from(const Exprs& index) const {
  // One step for each axis lets LLVM hoist the outer ones out of inner loops.
  Tensor moved = *this;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    moved.base = offset(moved.base, index[axis] * strides.at(axis));
  }
  return moved;
}

Tensor Tensor::matrix_from(const Exprs& index) const {
  Tensor matrix = from(index);
  matrix.shape.erase(matrix.shape.begin(), matrix.shape.end() - 2);
  matrix.strides.erase(matrix.strides.begin(), matrix.strides.end() - 2);
  return matrix;
}

Expr Tensor::load(const Exprs& index, const Lanes& lanes) const {
  loops::Builder& b = *base.builder;
  const Expr address = from(index).base;
  const DType element = storage_type(dtype);
  const auto read = [&](int count, Expr place, Expr active) {
    return load_decoded({element, count}, encoding, place, active);
  };
  if (lanes.count == 1 || strides.end()[lanes.axis].constant() == 0) {
    return splat(read(1, address, {}), lanes.count);
  }
  const Expr stride = strides.end()[lanes.axis];
  if (is_dense(lanes.axis)) {
    return read(lanes.count, address, lanes.active);
  }
  const Expr active = lanes.active ? lanes.active : b.index(lanes.count);
  const auto gathered = [&] {
    Expr result = b.make({element, lanes.count}, 0);
    for (int lane = 0; lane < active.constant().value_or(lanes.count); ++lane) {
      const Expr place = offset(address, minimum(lane, active - 1) * stride);
      result = insert(result, lane, read(1, place, {}));
    }
    return result;
  };
  if (stride.constant()) {
    return gathered();
  }
  // A stride that is open nearly always turns out to be one element.
  const loops::Variable result = b.variable({element, lanes.count});
  b.branch(
      equal(stride, encoding.bits(dtype) / 8),
      [&] { result.set(read(lanes.count, address, lanes.active)); },
      [&] { result.set(gathered()); });
  return result.get();
}

void Tensor::store(const Exprs& index, Expr value, const Lanes& lanes) const {
  const bool is_single = lanes.count == 1 || (lanes.active && lanes.active.constant() == 1);
  expect(is_single || is_dense(lanes.axis), "vectors are stored to dense rows");
  base.builder->store(from(index).base, splat(value, lanes.count),
                      lanes.count == 1 ? Expr{} : lanes.active);
}

Frame::Frame(loops::Function& function, const Target& target, std::vector<std::string>& messages)
    : b(function, target.has_estimates, target.converts_halves),
      target(target),
      first_task_(b.parameter(loops::kIndex)),
      end_task_(b.parameter(loops::kIndex)),
      scratch_(b.parameter(loops::kPointer)),
      messages_(messages) {}

Expr Frame::dim(const Dim& dim) {
  if (dim.is_constant()) {
    return b.index(dim.value());
  }
  const auto known = std::ranges::find(dims_, dim, &std::pair<Dim, Expr>::first);
  if (known != dims_.end()) {
    return known->second;
  }
  arguments_.push_back({std::nullopt, dim});
  return dims_.emplace_back(dim, b.parameter(loops::kIndex)).second;
}

Tensor Frame::bind(const plan::View& view) {
  arguments_.push_back({view});
  Tensor tensor{b.parameter(loops::kPointer), view.dtype, {}, {}, view.encoding};
  for (int axis = 0; axis < view.rank(); ++axis) {
    tensor.shape.push_back(dim(view.shape[axis]));
    tensor.strides.push_back(
        dim(floor_div(view.strides[axis] * view.encoding.bits(view.dtype), 8)));
  }
  return tensor;
}

Expr Frame::session() {
  arguments_.push_back({.is_session = true});
  return b.parameter(loops::kPointer);
}

Expr Frame::scratch(int64_t bytes) {
  const Expr start = offset(scratch_, scratch_bytes_);
  scratch_bytes_ += round_up(bytes, 64);
  return start;
}

void Frame::fail_if(Expr condition, std::string message) {
  messages_.push_back(std::move(message));
  arguments_.push_back({std::nullopt, static_cast<int64_t>(messages_.size())});
  const Expr status = b.parameter(loops::kIndex);
  b.return_if(condition, convert(status, DType::Int32));
}

void Frame::for_each_task(const Shape& extents, FunctionRef<void(const Exprs&)> body) {
  tasks_ = product(extents);
  Exprs limits;
  for (const Dim& extent : extents) {
    limits.push_back(dim(extent));
  }
  if (tasks_ == 1) {
    body(Exprs(extents.size(), b.index(0)));
  } else {
    b.loop(first_task_, end_task_, 1, [&](Expr task) { body(unflatten(task, limits)); });
  }
}

void Frame::for_each_vector(Expr begin, Expr end, int lanes, FunctionRef<void(Expr, Lanes)> body) {
  const Expr whole_end = begin + (quotient(end - begin, lanes) * lanes);
  b.loop(begin, whole_end, lanes, [&](Expr i) { body(i, {lanes}); });
  const Expr rest = end - whole_end;
  if (const std::optional<int64_t> known = rest.constant()) {
    const auto count = static_cast<int>(std::bit_ceil(static_cast<uint64_t>(*known)));
    if (*known > 0) {
      body(whole_end, {count, count == *known ? Expr{} : rest});
    }
  } else if (lanes > 1) {
    b.when(rest > 0, [&] { body(whole_end, {lanes, rest}); });
  }
}

void Frame::for_each_whole_vector(Expr end, int lanes, FunctionRef<void(Expr, Expr)> body) {
  for_each_vector(b.index(0), end, lanes, [&](Expr i, const Lanes& vector) {
    body(i, vector.count == lanes && !vector.active ? Expr{} : end - i);
  });
}

void Frame::for_each_run(const Tensor& tensor, int axes, FunctionRef<void(Expr, Expr)> body) {
  const auto runs = std::span(tensor.shape).last(axes).first(axes - 1);
  for_each_index(runs, [&](const Exprs& index) {
    Expr number = b.index(0);
    for (size_t axis = 0; axis < index.size(); ++axis) {
      number = (number * runs[axis]) + index[axis];
    }
    const Expr start =
        tensor.from(joined(Exprs(tensor.shape.size() - axes, b.index(0)), index)).base;
    body(start, number * tensor.shape.back());
  });
}

void Frame::for_each_index(std::span<const Expr> extents, FunctionRef<void(const Exprs&)> body) {
  if (extents.empty()) {
    body({});
    return;
  }
  b.loop(extents[0], [&](Expr i) {
    for_each_index(extents.subspan(1), [&](const Exprs& inner) { body(joined({i}, inner)); });
  });
}

Expr load_index(Expr table, const loops::Operand& number) {
  loops::Builder& b = *table.builder;
  const Expr place = offset(table, b.make(loops::kIndex, number) * sizeof(int32_t));
  return convert(b.load({DType::Int32}, place), DType::Int64);
}

Exprs unflatten(Expr flat, std::span<const Expr> extents) {
  Exprs index(extents.size(), flat.builder->index(0));
  size_t outermost = 0;
  while (outermost < extents.size() && extents[outermost].constant() == 1) {
    ++outermost;
  }
  for (size_t axis = extents.size(); axis-- > outermost;) {
    if (axis == outermost) {
      index[axis] = flat;
    } else if (extents[axis].constant() != 1) {
      const Expr outer = quotient(flat, extents[axis]);
      index[axis] = flat - (outer * extents[axis]);
      flat = outer;
    }
  }
  return index;
}

Exprs joined(Exprs first, const Exprs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace kiln::kernels
