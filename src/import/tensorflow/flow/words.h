#pragma once

#include <algorithm>
#include <string_view>

namespace kiln::tf {

/// Removes the text up to the first `separator`, and the separator, and returns the former.
inline std::string_view take_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

/// Whether `word` is one of `words`, which spaces separate.
inline bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    if (take_word(words, ' ') == word) {
      return true;
    }
  }
  return false;
}

}  // namespace kiln::tf
