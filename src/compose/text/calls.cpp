#include "compose/text/calls.h"

#include "support/strings.h"

namespace kiln {

Value text_constant(Builder& b, std::string_view text) {
  return b.constant(string_scalar(text));
}

Value require_strings(Value x, std::string_view what) {
  if (x.dtype() != DType::String) {
    fail("{} must be strings, not {}", what, name_of(x.dtype()));
  }
  return x;
}

Value require_one_string(Builder& b, Value x, std::string_view what) {
  b.require_equal(require_strings(x, what).type().size(), 1, fmt::format("the size of {}", what));
  return b.reshape(x, {});
}

std::string require_text(Builder& b, Value x, std::string_view what) {
  return std::string(b.require_constant(require_one_string(b, x, what), what).string_at(0));
}

Value map_strings(Builder& b, Routine routine, DType dtype, Values inputs,
                  std::vector<int64_t> settings) {
  const Type result{dtype, require_strings(inputs.at(0)).shape()};
  return b.call({routine, std::move(settings), {result}}, std::move(inputs))[0];
}

Value measure(Builder& b, Routine routine, const Dim& count, Values inputs,
              std::vector<int64_t> settings, int table) {
  return b.call({.routine = routine,
                 .settings = std::move(settings),
                 .results = {{DType::Int64, {count}}},
                 .measures = true,
                 .table = table},
                std::move(inputs))[0];
}

RaggedRows make_rows(Builder& b, Routine routine, const std::vector<DType>& dtypes, Values inputs,
                     std::vector<int64_t> settings) {
  const Dim count = inputs.at(0).type().size();
  const Value splits = b.pad(measure(b, routine, count, inputs, settings), {1}, {0});
  const Dim total = b.to_dim(b.slice_axis(splits, 0, count, 1), {.lower = 0});
  op::RuntimeCall call{routine, std::move(settings)};
  for (const DType dtype : dtypes) {
    call.results.push_back({dtype, {total}});
  }
  const Values results = b.call(std::move(call), std::move(inputs));
  return {results[0], splits, results.size() > 1 ? results[1] : Value{}};
}

Values to_sparse(Builder& b, const RaggedRows& rows) {
  const std::vector<Type> types{{DType::Int64, {rows.values.dim(0), 2}}, {DType::Int64, {1}}};
  const Values results = b.call({Routine::IndexRows, {}, types}, {rows.splits});
  const Value count = b.from_dims({rows.splits.dim(0) - 1}, DType::Int64);
  return {results[0], rows.values, b.concat({count, results[1]}, 0)};
}

Value to_padded(Builder& b, const RaggedRows& rows, Value fill, std::optional<Dim> width) {
  const Dim count = rows.splits.dim(0) - 1;
  const Value starts = b.expand_dims(b.slice_axis(rows.splits, 0, 0, count), 1);
  const Value ends = b.expand_dims(b.slice_axis(rows.splits, 0, 1, count), 1);
  if (!width) {
    width = b.to_dim(b.max(b.reduce_all(Combiner::Max, b.sub(ends, starts)), 0), {.lower = 0});
  }
  const Value positions = b.add(starts, b.iota(DType::Int64, *width));
  const Value last = b.from_dim(rows.values.dim(0), DType::Int64);
  return b.gather(b.pad(rows.values, {0}, {1}, fill),
                  b.select(b.less(positions, ends), positions, last));
}

}  // namespace kiln
