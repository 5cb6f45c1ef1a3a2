// The routines that parse what a model is fed, and the compiler of patterns. The first byte picks
// one, and the rest is its strings.

#include <cstdlib>

#include "compose/text/regex.h"
#include "compose/text/strings.h"
#include "compose/text/tables.h"
#include "compose/text/unicode.h"
#include "fuzzing.h"
#include "reference/interpreter.h"
#include "runtime/images/settings.h"
#include "support/strings.h"

namespace kiln::fuzzing {
namespace {

constexpr auto kString = static_cast<int64_t>(DType::String);

Value first_of(Builder& b, Value x) {
  return b.reshape(b.slice_axis(x, 0, 0, 1), {});
}

/// The sizes that a routine measures are those of its result, from `first` up to `end`.
void measure_and_call(Builder& b, Value x, Routine routine, const std::vector<int64_t>& settings,
                      int count, int first, int end, DType dtype) {
  const Shape sizes = b.to_dims(measure(b, routine, count, {x}, settings), {0, INT32_MAX});
  const Type type{dtype, {sizes.begin() + first, sizes.begin() + end}};
  b.call({routine, settings, {type}},
         routine == Routine::DecodeWav ? Values{x, b.from_dim(sizes[1], DType::Int64)} : Values{x});
}

void read_features(Builder& b, Value x, int choice) {
  const Value key = text_constant(b, "a");
  const Value table =
      lay_out_table(b, {DType::String, DType::Int64}, key, b.integer(DType::Int64, 0), true);
  const std::vector<Type> types{{DType::String, x.shape()}, {DType::Bool, x.shape()}};
  Value features = b.call({Routine::FindFeatures, {1 + (choice % 2)}, types}, {x, table})[0];
  if (choice % 2 == 1) {
    features = make_rows(b, Routine::ListFeatures, {DType::String}, {features}).values;
  }
  const DType dtype = std::array{DType::String, DType::Float32, DType::Int64}.at(choice % 3);
  to_sparse(b, make_rows(b, Routine::RaggedFeature, {dtype}, {features, key},
                         {static_cast<int64_t>(dtype), 1}));
  b.call({Routine::DenseFeature, {static_cast<int64_t>(dtype), 2}, {{dtype, {features.dim(0), 2}}}},
         {features, key, b.full(dtype, {2}, 0)});
}

void change_table(Builder& b, Value x) {
  const TableType type{DType::String, DType::String};
  const Table table(b, type, lay_out_table(b, type, x, x, true), add_table_state(b, "table"));
  const Value words = split_strings(b, x, text_constant(b, "")).values;
  table.insert(words, b.reverse(words, {0}));
  table.remove(x);
  table.insert(x, table.find(x, first_of(b, x)));
  table.entries();
}

void build(Builder& b, Value x, const std::vector<std::string>& texts, int kind, int choice) {
  const std::array kEncodings{"UTF-8", "UTF-16-BE", "UTF-32-LE"};
  switch (kind) {
    case 0: {
      const DType dtype = std::array{DType::UInt8, DType::UInt16, DType::Float32}.at(choice % 3);
      const std::vector<int64_t> settings{choice % 5, size_of(dtype), KILN_GIF_ALL_FRAMES, 1, 0, 1};
      return measure_and_call(b, first_of(b, x), Routine::DecodeImage, settings, 4, 0, 4, dtype);
    }
    case 1:
      return measure_and_call(b, first_of(b, x), Routine::DecodeWav, {}, 3, 0, 2, DType::Float32);
    case 2:
      return read_features(b, x, choice);
    case 3:
      return measure_and_call(
          b, first_of(b, x), Routine::ParseTensor,
          choice % 2 == 0 ? std::vector<int64_t>{1, 4, 5, 5} : std::vector<int64_t>{7, 0, 8, 2}, 10,
          0, 1, choice % 2 == 0 ? DType::Float32 : DType::String);
    case 4:
      b.call(
          {Routine::DecodeCsv,
           {',', choice % 2, choice / 2 % 2, 0, kString, 1, static_cast<int64_t>(DType::Float64)},
           {{DType::String, x.shape()}, {DType::Float64, x.shape()}}},
          {x, text_constant(b, "NA"), text_constant(b, "-"), b.scalar(DType::Float64, 0)});
      return;
    case 5:
      format_numbers(b, parse_numbers(b, x, choice % 2 == 0 ? DType::Float64 : DType::Int32),
                     {.width = choice, .flag = '0'});
      return;
    case 6:
      change_case(b, x, choice % 2 == 0, true);
      encode_unicode(b, decode_unicode(b, x, kEncodings.at(choice % 3)),
                     kEncodings.at(choice / 3 % 3));
      map_strings(b, Routine::Substring, DType::String,
                  {x, b.integer(DType::Int64, choice - 8), b.integer(DType::Int64, 3)},
                  {choice % 2});
      return;
    case 7:
      make_ngrams(b, split_strings(b, x, first_of(b, x), choice),
                  {.widths = {1, 3}, .pads = (choice % 3) - 1});
      map_strings(b, Routine::DecodeBase64, DType::String, {x});
      return;
    case 8:
      return change_table(b, x);
    default:
      regex_replace(b, x, texts[0].substr(0, 40), "<\\0>");
  }
}

}  // namespace
}  // namespace kiln::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln;
  using namespace kiln::fuzzing;
  if (size == 0) {
    return 0;
  }
  return read_or_refuse([&] {
    const std::vector<std::string> texts = split_files(as_text(data + 1, size - 1));
    Graph graph;
    Builder b(graph);
    build(b, b.input("x", {DType::String, {std::ssize(texts)}}), texts, data[0] % 16, data[0] / 16);
    reference::Interpreter(graph).run({string_vector(texts)});
  });
}
