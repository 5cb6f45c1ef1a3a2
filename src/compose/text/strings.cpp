#include "compose/text/strings.h"

#include <algorithm>

#include "support/strings.h"

namespace kiln {

RaggedRows split_strings(Builder& b, Value x, Value separator, int64_t most_splits) {
  return make_rows(b, Routine::Split, {DType::String},
                   {require_strings(x), require_one_string(b, separator, "the separator")},
                   {most_splits});
}

Value join_strings(Builder& b, Value x, std::string_view separator) {
  const Shape rows(x.shape().begin(), x.shape().begin() + normalize_axis(-1, x.rank()));
  return b.call({Routine::Join, {}, {{DType::String, rows}}},
                {require_strings(x), text_constant(b, separator)})[0];
}

Value concatenate_strings(Builder& b, Values parts, std::string_view separator) {
  const Shape shape = Builder::common_shape(parts);
  std::ranges::transform(parts, parts.begin(), [&](Value x) { return b.broadcast(x, shape); });
  return join_strings(b, b.stack(parts, -1), separator);
}

RaggedRows make_ngrams(Builder& b, const RaggedRows& words, const NgramOptions& options) {
  constexpr int64_t kWidest = 1 << 16;
  const auto is_odd = [](int64_t width) { return width < 1 || width > kWidest; };
  if (std::ranges::any_of(options.widths, is_odd) || options.pads > kWidest) {
    fail("the widths of n-grams and of their padding must be from 1 to {}", kWidest);
  }
  std::vector<int64_t> settings{options.pads, options.keeps_short_rows ? 1 : 0,
                                std::ssize(options.widths)};
  settings.insert(settings.end(), options.widths.begin(), options.widths.end());
  const Value splits = b.cast(words.splits, DType::Int64);
  const Dim count = splits.dim(0) - 1;
  const Value texts =
      b.constant(string_vector({options.separator, options.left_pad, options.right_pad}));
  return make_rows(b, Routine::Ngrams, {DType::String},
                   {b.slice_axis(splits, 0, 0, count), require_strings(words.values), texts,
                    b.slice_axis(splits, 0, 1, count)},
                   std::move(settings));
}

Value parse_numbers(Builder& b, Value x, DType dtype) {
  if (size_of(dtype) < 4 || !(is_float(dtype) || is_integer(dtype))) {
    fail("strings do not convert to {}", name_of(dtype));
  }
  return map_strings(b, Routine::ParseNumber, dtype, {x}, {static_cast<int64_t>(dtype)});
}

Value format_numbers(Builder& b, Value x, const NumberFormat& format) {
  constexpr int64_t kLongest = 1 << 16;
  if (x.dtype() == DType::Bool) {
    return b.select(x, text_constant(b, "true"), text_constant(b, "false"));
  }
  if (!is_float(x.dtype()) && !is_integer(x.dtype())) {
    fail("Tensorkiln does not turn {} into text", name_of(x.dtype()));
  }
  if (std::max(format.width, format.precision) > kLongest) {
    fail("a number's width and precision may be at most {}", kLongest);
  }
  if (format.flag != 0 && std::string_view(" +-0#").find(format.flag) == std::string_view::npos) {
    fail("{} is none of printf's flags", quoted({&format.flag, 1}));
  }
  DType wide = is_signed_integer(x.dtype()) ? DType::Int64 : DType::UInt64;
  std::string conversion = wide == DType::Int64 ? "lld" : "llu";
  if (is_float(x.dtype())) {
    wide = DType::Float64;
    conversion =
        (format.precision < 0 ? "" : fmt::format(".{}", format.precision)) + format.conversion;
  }
  // The routine pads, since it must first shorten the locale's decimal point.
  const bool is_printed = format.flag == ' ' || format.flag == '+' || format.flag == '#';
  const std::string pattern =
      "%" + std::string(is_printed ? 1 : 0, format.flag) + conversion + '\0';
  return b.call({Routine::FormatNumber,
                 {static_cast<int64_t>(wide), std::max<int64_t>(format.width, 0), format.flag},
                 {{DType::String, x.shape()}}},
                {b.cast(x, wide), text_constant(b, pattern)})[0];
}

}  // namespace kiln
