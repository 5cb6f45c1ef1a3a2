#include "compose/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <map>

#include "support/ascii.h"
#include "support/strings.h"

namespace kiln {
namespace {

/// Past these planes lie only tags, selectors and private characters.
constexpr int32_t kEndOfScripts = 0xf0000;

/// See runtime/text/unicode.c. Names are compared as ICU does, by their letters and digits.
int64_t encoding_setting(const std::string& name, bool is_for_output) {
  static const std::map<std::string, int64_t> kSettings = {
      {"utf8", 1},     {"utf16le", 2}, {"utf16be", -2}, {"utf32le", 4},
      {"utf32be", -4}, {"latin1", 0},  {"iso88591", 0}};
  std::string plain = to_lower(name);
  std::erase_if(plain, [](char c) { return c == '-' || c == '_' || c == ' '; });
  const auto found = kSettings.find(plain);
  if (found == kSettings.end() || (is_for_output && found->second == 0)) {
    fail("the encoding {} is not UTF-8, UTF-16 or UTF-32 with its byte order, or Latin-1",
         quoted(name));
  }
  return found->second;
}

int64_t errors_setting(const UnicodeOptions& options) {
  constexpr std::array<std::string_view, 3> kPolicies{"strict", "replace", "ignore"};
  const auto* found = std::ranges::find(kPolicies, options.errors);
  if (found == kPolicies.end() || options.replacement < 0 || options.replacement > 0x10ffff) {
    fail("errors must be strict, replace or ignore, and their replacement a code point");
  }
  return found - kPolicies.begin();
}

Array to_rows(const std::vector<int32_t>& words) {
  return Array::copy(DType::Int32, {std::ssize(words)}, words.data());
}

/// utf8proc has only the mappings to one character. One to several capitals is that of the folded
/// letters, and only the dotted I becomes several small ones.
std::array<int32_t, 3> full_mapping(int32_t point, bool to_capitals) {
  constexpr int32_t kDottedI = 0x130;
  std::array<int32_t, 3> folded{};
  const auto count =
      utf8proc_decompose_char(point, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  if (!to_capitals) {
    return point == kDottedI ? folded : std::array{utf8proc_tolower(point), 0, 0};
  }
  if (count < 2 || utf8proc_category(point) == UTF8PROC_CATEGORY_LU) {
    return {utf8proc_toupper(point), 0, 0};
  }
  std::ranges::transform(folded, folded.begin(), utf8proc_toupper);
  return folded;
}

/// TensorFlow has Unicode 13, in which these have no other case.
bool is_newer(int32_t point) {
  return point == 0x2c2f || point == 0x2c5f || point == 0xa7c0 || point == 0xa7c1 ||
         (point >= 0xa7d0 && point <= 0xa7d9) || (point >= 0x10570 && point <= 0x105bc);
}

Array make_mappings(bool to_capitals) {
  std::vector<int32_t> words(4, 0);
  for (int32_t point = 1; point < kEndOfScripts; ++point) {
    if (const auto mapping = full_mapping(point, to_capitals);
        mapping != std::array{point, 0, 0} && !is_newer(point)) {
      words.insert(words.end(), {point, mapping[0], mapping[1], mapping[2]});
    }
  }
  return to_rows(words);
}

/// Unicode's properties Case_Ignorable, as 2, and Cased, as 1.
int32_t casing_of(int32_t point) {
  constexpr std::array kWithinWords = {0x27,   0x2e,   0x3a,   0xb7,   0x387,  0x55f,
                                       0x5f4,  0x2018, 0x2019, 0x2024, 0x2027, 0xfe13,
                                       0xfe52, 0xfe55, 0xff07, 0xff0e, 0xff1a};
  constexpr std::array kIgnorable = {UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME,
                                     UTF8PROC_CATEGORY_CF, UTF8PROC_CATEGORY_LM,
                                     UTF8PROC_CATEGORY_SK};
  const utf8proc_category_t category = utf8proc_category(point);
  if (std::ranges::count(kIgnorable, category) > 0 ||
      std::ranges::binary_search(kWithinWords, point)) {
    return 2;
  }
  // Ordinal indicators, and three alphabets in squares and circles.
  const bool is_other = point == 0xaa || point == 0xba ||
                        (point >= 0x1f130 && point < 0x1f190 && (point - 0x1f130) % 32 < 26);
  const bool is_letter = category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LT;
  return is_letter || is_other || utf8proc_tolower(point) != utf8proc_toupper(point) ? 1 : 0;
}

Array make_casings() {
  std::vector<int32_t> words(2, 0);
  for (int32_t point = 1; point < kEndOfScripts; ++point) {
    if (const int32_t casing = casing_of(point); casing != words.back()) {
      words.insert(words.end(), {point, casing});
    }
  }
  return to_rows(words);
}

}  // namespace

RaggedRows decode_unicode(Builder& b, Value x, const std::string& encoding,
                          const UnicodeOptions& options) {
  return make_rows(b, Routine::DecodeUnicode, {DType::Int32, DType::Int64}, {require_strings(x)},
                   {encoding_setting(encoding, false), errors_setting(options), options.replacement,
                    options.replaces_controls ? 1 : 0});
}

Value encode_unicode(Builder& b, const RaggedRows& points, const std::string& encoding,
                     const UnicodeOptions& options, bool keeps_noncharacters) {
  const std::vector<int64_t> settings{encoding_setting(encoding, true), errors_setting(options),
                                      options.replacement, keeps_noncharacters ? 0 : 1};
  return b.call({Routine::EncodeUnicode, settings, {{DType::String, {points.splits.dim(0) - 1}}}},
                {b.cast(points.values, DType::Int32), b.cast(points.splits, DType::Int64)})[0];
}

RaggedRows split_characters(Builder& b, Value x) {
  const RaggedRows points = decode_unicode(b, x, "UTF-8");
  const Dim count = points.values.dim(0);
  const Value characters =
      encode_unicode(b, {points.values, b.iota(DType::Int64, count + 1)}, "UTF-8");
  return {characters, points.splits};
}

Value change_case(Builder& b, Value x, bool to_capitals, bool is_unicode) {
  if (!is_unicode) {
    return map_strings(b, Routine::AsciiCase, DType::String, {x}, {to_capitals ? 1 : 0});
  }
  if (to_capitals) {
    static const Array kCapitals = make_mappings(true);
    return map_strings(b, Routine::UnicodeCase, DType::String,
                       {x, b.constant(kCapitals), b.constant(to_rows({}))});
  }
  static const Array kSmall = make_mappings(false);
  static const Array kCasings = make_casings();
  return map_strings(b, Routine::UnicodeCase, DType::String,
                     {x, b.constant(kSmall), b.constant(kCasings)});
}

}  // namespace kiln
