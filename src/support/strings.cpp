#include "support/strings.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include "support/error.h"

namespace kiln {

Array string_scalar(std::string_view text) {
  return Array::from_strings({}, {&text, 1});
}

Array string_vector(const std::vector<std::string>& texts) {
  return Array::from_strings({std::ssize(texts)},
                             std::vector<std::string_view>(texts.begin(), texts.end()));
}

std::vector<std::string_view> strings_of(const Array& array) {
  std::vector<std::string_view> strings(array.size());
  for (int64_t i = 0; i < array.size(); ++i) {
    strings[i] = array.string_at(i);
  }
  return strings;
}

namespace {

/// Takes a character, or one byte and gives -1.
int32_t take_character(std::string_view& text) {
  int32_t point = -1;
  const auto size =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &point);
  text.remove_prefix(size > 0 ? size : 1);
  return point;
}

}  // namespace

std::string to_utf8(uint32_t point) {
  if (!utf8proc_codepoint_valid(static_cast<int32_t>(point))) {
    fail("{:#x} is not the code point of a character", point);
  }
  std::string text(4, ' ');
  text.resize(
      utf8proc_encode_char(static_cast<int32_t>(point), reinterpret_cast<uint8_t*>(text.data())));
  return text;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text) < 0) {
      return false;
    }
  }
  return true;
}

std::string quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  std::string result = "\"";
  while (!text.empty() && result.size() < kLongest) {
    const std::string_view before = text;
    const int32_t point = take_character(text);
    const utf8proc_category_t category = utf8proc_category(point);
    if (point == '"' || point == '\\') {
      result += {'\\', before[0]};
    } else if (point < ' ' || point == 0x7f) {
      result += fmt::format("\\x{:02x}", static_cast<uint8_t>(before[0]));
    } else if (category >= UTF8PROC_CATEGORY_ZL && category <= UTF8PROC_CATEGORY_CF) {
      result += fmt::format("\\u{{{:x}}}", point);
    } else {
      result += before.substr(0, before.size() - text.size());
    }
  }
  return result + (text.empty() ? "\"" : "\"...");
}

}  // namespace kiln
