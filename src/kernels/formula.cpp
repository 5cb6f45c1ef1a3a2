#include "kernels/formula.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/arithmetic.h"
#include "kernels/generators.h"

namespace kiln::kernels {

using Kind = plan::Expression::Term::Kind;

/// The cost of the longest epilogue that is worth repeating for each row of a tile.
constexpr int kLongestUnrolled = 5;

Formula::Formula(Frame& frame, const plan::Expression& expression)
    : frame_(&frame),
      expression_(&expression),
      steps_(std::make_shared<std::vector<Step>>(find_steps(expression, frame.target))) {
  for (const plan::View& load : expression.loads) {
    loads_.push_back(frame.bind(load));
  }
  for (const plan::View& table : expression.tables) {
    tables_.push_back(frame.bind(table));
  }
}

std::vector<Formula::Step> Formula::find_steps(const plan::Expression& expression,
                                               const Target& target) {
  enum class Need : uint8_t { None, Any, Narrow };
  // Other readers would only widen the value again.
  std::vector<Need> needs(expression.terms.size());
  std::vector<Step> steps;
  for (int number = static_cast<int>(needs.size()) - 1; number >= 0; --number) {
    const plan::Expression::Term& term = expression.terms[number];
    const Need need = steps.empty() ? Need::Narrow : needs[number];
    if (need == Need::None) {
      continue;
    }
    const bool may_narrow = need == Need::Narrow && !target.is_small;
    const Step& step =
        steps.emplace_back(number, may_narrow ? find_narrowing(expression, number) : std::nullopt);
    const bool is_lookup = term.kind == Kind::Apply && term.node->is<op::Lookup>();
    for (const int operand : step.narrowing ? std::vector{step.narrowing->source} : term.operands) {
      needs[operand] = std::max(needs[operand], is_lookup ? Need::Narrow : Need::Any);
    }
  }
  std::ranges::reverse(steps);
  return steps;
}

bool Formula::narrows() const {
  return std::ranges::any_of(*steps_, [](const Step& step) { return step.narrowing.has_value(); });
}

void Formula::leave_out_addend() {
  const std::vector<plan::Expression::Term>& terms = expression_->terms;
  const auto is_anchor = [&](int term) { return terms[term].kind == Kind::Anchor; };
  const auto reads_anchor = [&](const auto& term) {
    return std::ranges::any_of(term.operands, is_anchor);
  };
  if (std::ranges::count_if(terms, reads_anchor) != 1) {
    return;
  }
  const auto sum = std::ranges::find_if(terms, reads_anchor);
  const auto* binary = sum->node->as<op::Binary>();
  if (binary == nullptr || binary->kind != BinaryKind::Add) {
    return;
  }
  const plan::Expression::Term& other = terms[sum->operands[is_anchor(sum->operands[0]) ? 1 : 0]];
  if (other.kind != Kind::Load) {
    return;
  }
  const plan::View& addend = expression_->loads[other.source];
  for (int axis = 0; axis + 1 < addend.rank(); ++axis) {
    // A convolution's bias has a stride along its one group. Looking past that saves an instruction
    // for each vector, unless the addition reads memory by itself.
    const bool is_lone = frame_->target.has_lane_operands && addend.shape[axis] == 1;
    if (addend.strides[axis] != 0 && !is_lone) {
      return;
    }
  }
  skipped_term_ = static_cast<int>(sum - terms.begin());
  addend_ = other.source;
}

Formula Formula::from(const Exprs& index) const {
  Formula moved = *this;
  for (Tensor& load : moved.loads_) {
    load = load.from(index);
  }
  return moved;
}

Expr Formula::evaluate(const Exprs& index, const Lanes& lanes, Expr anchor) const {
  return evaluate(lanes.count, anchor, [&](const auto& term) { return load(term, index, lanes); });
}

Expr Formula::load(const plan::Expression::Term& term, const Exprs& index,
                   const Lanes& lanes) const {
  const Tensor data = loads_[term.source].from(index);
  if (term.kind == Kind::Load) {
    return data.load({}, lanes);
  }
  const Tensor indices = loads_[term.source + 1].from(index);
  const Tensor& axis = tables_[term.table];
  const auto picked = [&](const Exprs& position) {
    Tensor row = data.from(position);
    const Expr number = load_checked_index(*frame_, *term.node, indices, position, axis.shape[0]);
    row.base = offset(row.base, number * axis.strides[0]);
    return row;
  };
  if (lanes.count == 1 || indices.strides.end()[lanes.axis].constant() == 0) {
    return picked({}).load({}, lanes);
  }
  loops::Builder& b = frame_->b;
  Expr result = b.make({storage_type(term.dtype), lanes.count}, 0);
  Exprs position(data.strides.size(), b.index(0));
  for (int lane = 0; lane < lanes.count; ++lane) {
    position.end()[lanes.axis] = lanes.active ? minimum(lane, lanes.active - 1) : b.index(lane);
    result = insert(result, lane, picked(position).load({}));
  }
  return result;
}

Expr Formula::evaluate(int lanes, Expr anchor,
                       FunctionRef<Expr(const plan::Expression::Term&)> load) const {
  loops::Builder& b = frame_->b;
  Exprs values(expression_->terms.size());
  for (const auto& [number, narrowing] : *steps_) {
    const plan::Expression::Term& term = expression_->terms[number];
    Exprs operands;
    for (const int operand : term.operands) {
      operands.push_back(values[operand]);
    }
    Expr& value = values[number];
    if (narrowing) {
      value = narrowing->apply(values[narrowing->source]);
    } else if (term.kind == Kind::Anchor || number == skipped_term_) {
      value = splat(anchor, lanes);
    } else if (term.kind == Kind::Load || term.kind == Kind::Gathered) {
      value = load(term);
    } else if (term.kind == Kind::Scalar) {
      value = make_constant(b, term.node->as<op::Constant>()->value, lanes);
    } else if (term.node->is<op::Lookup>()) {
      value = b.append(loops::Opcode::Lookup, {storage_type(term.dtype), lanes},
                       {tables_[term.source].base, bitcast(operands[0], DType::UInt8)});
    } else {
      value = apply_elementwise(*term.node, std::move(operands));
    }
  }
  return values.back();
}

int Formula::cost() const {
  int total = 0;
  for (const auto& [number, narrowing] : *steps_) {
    const plan::Expression::Term& term = expression_->terms[number];
    if (term.kind == Kind::Apply && number != skipped_term_) {
      total += narrowing ? 2 : elementwise_cost(*term.node);
    }
  }
  return total;
}

int Formula::best_lanes() const {
  int lanes = frame_->target.vector_bytes;
  for (const plan::Expression::Term& term : expression_->terms) {
    // The 16-bit floats compute in float32.
    const bool is_widened = is_float(term.dtype) && term.dtype != DType::Float64;
    lanes = std::min(lanes, frame_->lanes_of(is_widened ? DType::Float32 : term.dtype));
    if (term.kind == Kind::Apply && elementwise_cost(*term.node) >= kCallCost) {
      return 1;
    }
  }
  // A strided load is an instruction for each lane, so long vectors only make more code.
  constexpr int kMostGathered = 8;
  const auto is_gathered = [](const Tensor& load) {
    return !load.strides.empty() && load.strides.back().constant() != 0 && !load.is_dense();
  };
  return std::ranges::any_of(loads_, is_gathered) ? std::min(lanes, kMostGathered) : lanes;
}

Sink::Sink(Frame& frame, const plan::Kernel& kernel, Start start)
    : formula_(frame, kernel.epilogue), output_(frame.bind(kernel.outputs[0])) {
  if (start == Start::Bias) {
    formula_.leave_out_addend();
  }
}

Expr Sink::start(const Lanes& lanes) const {
  return formula_.addend_ >= 0 ? formula_.loads_[formula_.addend_].load({}, lanes) : Expr{};
}

Sink Sink::from(const Exprs& index) const {
  Sink moved = *this;
  moved.formula_ = formula_.from(index);
  moved.output_ = output_.from(index);
  return moved;
}

void Sink::store(const Exprs& index, const Lanes& lanes, Expr anchor) const {
  output_.store(index, formula_.evaluate(index, lanes, anchor), lanes);
}

int Sink::best_lanes() const {
  return output_.is_dense() ? formula_.best_lanes() : 1;
}

size_t Sink::group_size() const {
  // Four vectors of sums narrow to one of bytes. With long vectors, nothing else gains from groups.
  // A target with lane operands loads and stores registers in pairs.
  constexpr size_t kGroup = 4;
  const Target& target = formula_.frame_->target;
  const bool can_group =
      !target.is_small && !target.groups_registers && best_lanes() == target.vector_bytes / 4;
  const bool has_latency = formula_.cost() > kLongestUnrolled && target.vector_bytes < kCacheLine;
  return can_group && (formula_.narrows() || has_latency || target.has_lane_operands) ? kGroup : 1;
}

Expr Sink::evaluate_group(std::span<const Store> group) const {
  const int lanes = group[0].lanes.count;
  const auto joined_over_group = [&](FunctionRef<Expr(const Store&)> get) {
    Exprs vectors;
    for (const Store& each : group) {
      vectors.push_back(get(each));
    }
    return join(vectors);
  };
  const Expr anchor =
      group[0].anchor
          ? joined_over_group([&](const Store& each) { return splat(each.anchor, lanes); })
          : Expr{};
  return formula_.evaluate(lanes * static_cast<int>(group.size()), anchor, [&](const auto& term) {
    return joined_over_group(
        [&](const Store& each) { return each.sink.formula_.load(term, {}, each.lanes); });
  });
}

void Sink::store_group(std::span<const Store> group, Expr values) {
  const int lanes = group[0].lanes.count;
  for (size_t i = 0; i < group.size(); ++i) {
    group[i].sink.output_.store({}, part(values, static_cast<int>(i) * lanes, lanes),
                                group[i].lanes);
  }
}

Sink::Stores Sink::join_neighbours(const Stores& stores) {
  constexpr size_t kMost = 4;
  Stores joined;
  for (std::span rest(stores); !rest.empty();) {
    Store whole = rest[0];
    size_t count = 1;
    while (count < std::min(kMost, rest.size()) && rest[count].follows &&
           !rest[count].lanes.active && rest[count].lanes.count == whole.lanes.count) {
      ++count;
    }
    count = std::bit_floor(count);
    if (whole.anchor) {
      Exprs anchors;
      for (const Store& each : rest.first(count)) {
        anchors.push_back(splat(each.anchor, each.lanes.count));
      }
      whole.anchor = join(anchors);
    }
    whole.lanes.count *= static_cast<int>(count);
    joined.push_back(std::move(whole));
    rest = rest.subspan(count);
  }
  return joined;
}

void Sink::store(const Stores& stores) const {
  const Target& target = formula_.frame_->target;
  const bool joins = target.has_lane_operands && formula_.narrows() && group_size() > 1;
  const Stores& whole = joins ? join_neighbours(stores) : stores;
  const size_t most = group_size();
  // A store would make the next group load its constants again, which is free only from memory.
  const bool stores_last =
      target.has_lane_operands ||
      (target.is_small && std::ranges::count(stores, false, &Store::follows) > 1);
  std::vector<std::pair<std::span<const Store>, Expr>> waiting;
  for (std::span rest(whole); !rest.empty();) {
    const int lanes = rest[0].lanes.count;
    size_t count = 1;
    // A vector of several registers counts as that many.
    const size_t room = target.has_lane_operands ? most * (target.vector_bytes / 4) / lanes : most;
    while (lanes >= 4 && count < std::min(room, rest.size()) && rest[count].lanes.count == lanes) {
      ++count;
    }
    count = std::bit_floor(count);
    const std::span group = rest.first(count);
    if (const Expr values = evaluate_group(group); stores_last) {
      waiting.emplace_back(group, values);
    } else {
      store_group(group, values);
    }
    rest = rest.subspan(count);
  }
  for (const auto& [group, values] : waiting) {
    store_group(group, values);
  }
}

void Sink::finish_tile(const std::vector<Exprs>& tile,
                       FunctionRef<Stores(Expr, const Exprs&)> place_row) const {
  loops::Builder& b = *output_.base.builder;
  const auto store_rows = [&](Expr first, int64_t count, FunctionRef<Exprs(Expr)> values_of) {
    Stores stores;
    for (int64_t i = 0; i < count; ++i) {
      const Expr row = first + i;
      std::ranges::move(place_row(row, values_of(row)), std::back_inserter(stores));
    }
    store(stores);
  };
  const int64_t height = std::ssize(tile);
  // A small processor's tiles are small too, and parking would cost it as much as a rescaling.
  const int longest = kLongestUnrolled * (formula_.frame_->target.is_small ? 3 : 1);
  if (formula_.cost() <= longest || height == 1) {
    store_rows(b.index(0), height, [&](Expr row) { return tile[*row.constant()]; });
    return;
  }
  const loops::Type type = tile[0][0].type();
  const int64_t vector_bytes = int64_t{type.lanes} * size_of(type.dtype);
  const int64_t row_bytes = vector_bytes * tile[0].size();
  const Expr parked = b.stack(row_bytes * height);
  for (int64_t row = 0; row < height; ++row) {
    for (size_t column = 0; column < tile[row].size(); ++column) {
      b.store(offset(parked, (row * row_bytes) + (column * vector_bytes)), tile[row][column]);
    }
  }
  const auto parked_row = [&](Expr row) {
    const Expr start = offset(parked, row * row_bytes);
    Exprs values;
    for (size_t column = 0; column < tile[0].size(); ++column) {
      values.push_back(b.load(type, offset(start, column * vector_bytes)));
    }
    return values;
  };
  // Packing needs whole groups. Otherwise about one group is enough to hide latencies.
  const int64_t group = group_size();
  const int64_t step = formula_.narrows() ? group / std::gcd(group, std::ssize(tile[0]))
                                          : std::max<int64_t>(group / tile[0].size(), 1);
  const int64_t whole = height / step * step;
  b.loop(0, whole, step, [&](Expr row) { store_rows(row, step, parked_row); });
  store_rows(b.index(whole), height - whole, parked_row);
}

}  // namespace kiln::kernels
