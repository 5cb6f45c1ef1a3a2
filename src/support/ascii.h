#pragma once

#include <string>
#include <string_view>

namespace kiln {

/// Changes A to Z alone, whatever the locale.
inline std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return lower;
}

}  // namespace kiln
