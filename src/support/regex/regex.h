#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace kiln {

/// A pattern in RE2 itself. Use this and never RE2 directly: TensorFlow exports another version of
/// it to the whole process, so ours is a private copy.
class Regex {
 public:
  enum class Anchor : uint8_t { None, Start, Both };

  /// Throws an Error with RE2's reason if the pattern is not valid.
  explicit Regex(std::string_view pattern);

  int group_count() const;

  /// Looks from `start` on. `groups` gets the whole match, and then as many groups as it holds.
  bool match(std::string_view text, Anchor anchor, std::span<std::string_view> groups = {},
             size_t start = 0) const;

  /// Throws an Error with RE2's reason unless `rewrite` suits the pattern.
  void check_rewrite(std::string_view rewrite) const;
  /// The highest group that a rewrite names.
  static int highest_group(std::string_view rewrite);
  std::string replace(std::string text, std::string_view rewrite, bool is_global) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

}  // namespace kiln
