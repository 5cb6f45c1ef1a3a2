#include "serve/run/batches.h"

#include <algorithm>
#include <cmath>

#include "serve/run/rows.h"
#include "support/integers.h"

namespace kiln::serve {
namespace {

bool agree(const Array& a, const Array& b) {
  // Code for another number of rows may add in another order.
  constexpr double kTolerance = 1e-3;
  if (!is_float(a.dtype()) || a.dtype() != b.dtype() || a.shape() != b.shape()) {
    return a == b;
  }
  double peak = 0;
  for (int64_t i = 0; i < a.size(); ++i) {
    peak = std::isfinite(a.double_at(i)) ? std::max(peak, std::abs(a.double_at(i))) : peak;
  }
  for (int64_t i = 0; i < a.size(); ++i) {
    const double x = a.double_at(i);
    const double y = b.double_at(i);
    if (!(x == y || std::abs(x - y) <= kTolerance * peak || (std::isnan(x) && std::isnan(y)))) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool agree(const NamedArrays& a, const NamedArrays& b) {
  return std::ranges::equal(a, b,
                            [](const auto& x, const auto& y) { return agree(x.array, y.array); });
}

NamedArrays Batch::join_inputs() const {
  NamedArrays joined = calls.front()->next_run().inputs;
  for (size_t i = 0; i < joined.size(); ++i) {
    std::vector<Array> parts;
    parts.reserve(calls.size());
    for (const std::shared_ptr<Call>& call : calls) {
      parts.push_back(call->next_run().inputs[i].array);
    }
    joined[i].array = join_rows(parts);
  }
  return joined;
}

std::optional<std::vector<NamedArrays>> Batch::split(const NamedArrays& outputs) const {
  if (count_rows(outputs) != rows) {
    return std::nullopt;
  }
  std::vector<NamedArrays> parts;
  int64_t first = 0;
  for (const std::shared_ptr<Call>& call : calls) {
    const int64_t count = *count_rows(call->next_run().inputs);
    NamedArrays& part = parts.emplace_back();
    for (const auto& [name, array] : outputs) {
      part.push_back({name, copy_rows(array, first, count)});
    }
    first += count;
  }
  return parts;
}

bool Batches::takes(const Call& call) const {
  const auto& [signature, inputs] = call.next_run();
  const int64_t rows = count_rows(inputs).value_or(0);
  return rows > 0 && rows < most_rows_ && !call.work.servable->has_state() &&
         call.work.servable->batch_record(*signature) >= 0;
}

Batches::Outcome Batches::add(std::shared_ptr<Call> call) {
  const auto& [signature, inputs] = call->next_run();
  const int64_t rows = *count_rows(inputs);
  Key key(signature, "");
  for (const auto& [name, array] : inputs) {
    key.second += fmt::format("{} {}{}\n", name, name_of(array.dtype()),
                              list_string(std::span(array.shape()).subspan(1)));
  }
  Outcome outcome;
  const std::scoped_lock lock(mutex_);
  Open& open = open_[key];
  if (open.batch.rows + rows > most_rows_) {
    outcome.full.push_back(std::exchange(open.batch, {}));
  }
  open.batch.calls.push_back(std::move(call));
  open.batch.rows += rows;
  if (open.batch.rows == most_rows_) {
    outcome.full.push_back(std::move(open_.extract(key).mapped().batch));
  } else if (open.batch.calls.size() == 1) {
    open.number = ++count_;
    outcome.close = [this, key, number = open.number] {
      const std::scoped_lock lock(mutex_);
      const auto found = open_.find(key);
      const bool is_open = found != open_.end() && found->second.number == number;
      return is_open ? std::move(open_.extract(found).mapped().batch) : Batch();
    };
  }
  return outcome;
}

void Batches::clear() {
  const std::scoped_lock lock(mutex_);
  open_.clear();
}

}  // namespace kiln::serve
