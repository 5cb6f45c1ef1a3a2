#include "compose/text/regex_compiler.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <optional>

#include "compose/text/regex_classes.h"
#include "runtime/text/regex_program.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/regex/regex.h"

namespace kiln {
namespace {

/// RE2 is asked about each distinct class, which takes some milliseconds.
constexpr size_t kMostClasses = 500;
constexpr int kDeepest = 200;
constexpr int kUnlimited = -1;

struct Instruction {
  int32_t kind;
  int32_t operand = 0;
  int32_t fork = 0;
};

/// Its targets are relative, so it can be copied.
struct Fragment {
  std::vector<Instruction> code;
  bool may_be_empty = true;

  int32_t size() const { return static_cast<int32_t>(code.size()); }
  Fragment& operator+=(const Fragment& next) {
    code.insert(code.end(), next.code.begin(), next.code.end());
    may_be_empty = may_be_empty && next.may_be_empty;
    return *this;
  }
};

Fragment step(int32_t kind, int32_t operand = 0) {
  return {{{kind, operand}}, kind != KILN_REGEX_CLASS && kind != KILN_REGEX_BYTE};
}

Fragment optional(const Fragment& body, bool is_greedy) {
  Fragment result = step(is_greedy ? KILN_REGEX_FORK : KILN_REGEX_JUMP_FORK, body.size() + 1);
  result += body;
  result.may_be_empty = true;
  return result;
}

Fragment at_least_once(Fragment body, bool is_greedy) {
  return body += step(is_greedy ? KILN_REGEX_JUMP_FORK : KILN_REGEX_FORK, -body.size());
}

/// Spelled out as RE2 does, which decides among ways to match nothing.
Fragment repeated(const Fragment& body, int least, int most, bool is_greedy) {
  Fragment result;
  if (most == kUnlimited && least == 0) {
    if (body.may_be_empty) {
      return optional(at_least_once(body, is_greedy), is_greedy);
    }
    result += body;
    return optional(result += step(KILN_REGEX_JUMP, -body.size() - 1), is_greedy);
  }
  for (int count = 1; count <= least; ++count) {
    result += most == kUnlimited && count == least ? at_least_once(body, is_greedy) : body;
  }
  const bool may_be_empty = result.may_be_empty;
  for (int left = most - least; left > 0; --left) {
    result += step(is_greedy ? KILN_REGEX_FORK : KILN_REGEX_JUMP_FORK, left * (body.size() + 1));
    result += body;
  }
  result.may_be_empty = may_be_empty;
  return result;
}

class Compiler {
 public:
  explicit Compiler(std::string_view pattern) : rest_(pattern) {}

  Array run(bool is_whole) {
    Fragment all = alternatives({}, 0);
    if (is_whole) {
      all += step(KILN_REGEX_TEXT_END);
    }
    all += step(KILN_REGEX_MATCH);
    kiln_pattern head{};
    mark_starts(all, head);
    std::vector<int32_t> words(sizeof(head) / sizeof(int32_t));
    const auto first_class = static_cast<int32_t>(words.size() + (3 * all.code.size()));
    for (auto& [kind, operand, fork] : all.code) {
      fork = kind == KILN_REGEX_FORK || kind == KILN_REGEX_JUMP_FORK ? head.fork_count++ : 0;
      words.insert(words.end(),
                   {kind, operand + (kind == KILN_REGEX_CLASS ? first_class : 0), fork});
    }
    words.insert(words.end(), classes_.begin(), classes_.end());
    std::memcpy(words.data(), &head, sizeof(head));
    return Array::copy(DType::Int32, {std::ssize(words)}, words.data());
  }

 private:
  struct Flags {
    bool folds = false;
    bool has_lines = false;
    bool dot_takes_newline = false;
    bool is_lazy = false;
  };

  bool accept(std::string_view token) {
    const bool is_next = rest_.starts_with(token);
    rest_.remove_prefix(is_next ? token.size() : 0);
    return is_next;
  }

  std::string_view take(size_t count) {
    const std::string_view front = rest_.substr(0, count);
    rest_.remove_prefix(front.size());
    return front;
  }

  /// Up to the parenthesis that ends the group, or the pattern's end.
  Fragment alternatives(Flags flags, int depth) {
    if (depth > kDeepest) {
      fail("its groups nest more than {} deep", kDeepest);
    }
    std::vector<Fragment> choices{sequence(flags, depth)};
    int32_t left = choices[0].size();
    while (accept("|")) {
      left += choices.emplace_back(sequence(flags, depth)).size() + 2;
    }
    Fragment result;
    for (const Fragment& choice : std::span(choices).first(choices.size() - 1)) {
      left -= choice.size() + 2;
      result += step(KILN_REGEX_FORK, choice.size() + 2);
      result += choice;
      result += step(KILN_REGEX_JUMP, left + 1);
    }
    result += choices.back();
    result.may_be_empty = std::ranges::any_of(choices, &Fragment::may_be_empty);
    return result;
  }

  Fragment sequence(Flags& flags, int depth) {
    Fragment result;
    Fragment last;
    while (!rest_.empty() && (is_quoting_ || (rest_[0] != '|' && rest_[0] != ')'))) {
      if (!is_quoting_ && repeat(last, flags)) {
        continue;
      }
      if (std::optional<Fragment> next = atom(flags, depth)) {
        result += last;
        last = std::move(*next);
      }
    }
    return result += last;
  }

  /// Applies the repetition that comes next, if one does.
  bool repeat(Fragment& body, const Flags& flags) {
    static const Regex kCounts(R"(\{(0|[1-9]\d{0,7})(,(0|[1-9]\d{0,7})?)?\})");
    int least = 0;
    int most = kUnlimited;
    if (std::array<std::string_view, 4> parts; kCounts.match(rest_, Regex::Anchor::Start, parts)) {
      const auto& [whole, lowest, comma, highest] = parts;
      take(whole.size());
      least = std::stoi(std::string(lowest));
      most =
          comma.empty() ? least : (highest.empty() ? kUnlimited : std::stoi(std::string(highest)));
    } else if (accept("+")) {
      least = 1;
    } else if (accept("?")) {
      most = 1;
    } else if (!accept("*")) {
      return false;
    }
    body = repeated(body, least, most, accept("?") == flags.is_lazy);
    return true;
  }

  /// Nothing for what only changes how the rest is read.
  std::optional<Fragment> atom(Flags& flags, int depth) {
    if (accept(is_quoting_ ? "\\E" : "\\Q")) {
      is_quoting_ = !is_quoting_;
      return std::nullopt;
    }
    if (is_quoting_ || std::string_view("(^$.[\\").find(rest_[0]) == std::string_view::npos) {
      return literal(flags);
    }
    if (accept("(")) {
      return group(flags, depth);
    }
    const std::array<std::pair<std::string_view, int32_t>, 7> marks{{
        {"^", flags.has_lines ? KILN_REGEX_LINE_START : KILN_REGEX_TEXT_START},
        {"$", flags.has_lines ? KILN_REGEX_LINE_END : KILN_REGEX_TEXT_END},
        {"\\A", KILN_REGEX_TEXT_START},
        {"\\z", KILN_REGEX_TEXT_END},
        {"\\b", KILN_REGEX_BOUNDARY},
        {"\\B", KILN_REGEX_NO_BOUNDARY},
        {"\\C", KILN_REGEX_BYTE},
    }};
    for (const auto& [spelling, kind] : marks) {
      if (accept(spelling)) {
        return step(kind);
      }
    }
    if (accept(".")) {
      return asked_class(flags.dot_takes_newline ? "(?s:.)" : ".", {});
    }
    static const Regex kClass(
        R"((?s)\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.))");
    std::string_view spelling;
    expect(kClass.match(rest_, Regex::Anchor::Start, {&spelling, 1}),
           "a class or an escape is next");
    take(spelling.size());
    const bool is_plain = spelling.size() == 2 && std::ispunct(spelling[1]) != 0;
    return is_plain ? one_character(spelling[1]) : asked_class(spelling, flags);
  }

  std::optional<Fragment> group(Flags& outer, int depth) {
    Flags flags = outer;
    int number = 0;
    if (accept("?P<") || accept("?<")) {
      take(rest_.find('>') + 1);
      number = ++group_count_;
    } else if (!accept("?")) {
      number = ++group_count_;
    }
    for (bool value = true; number == 0 && !accept(":");) {
      const char letter = take(1).at(0);
      if (letter == ')') {
        outer = flags;
        return std::nullopt;
      }
      value = value && letter != '-';
      flags.folds = letter == 'i' ? value : flags.folds;
      flags.has_lines = letter == 'm' ? value : flags.has_lines;
      flags.dot_takes_newline = letter == 's' ? value : flags.dot_takes_newline;
      flags.is_lazy = letter == 'U' ? value : flags.is_lazy;
    }
    Fragment body = alternatives(flags, depth + 1);
    accept(")");
    if (number == 0 || number >= KILN_REGEX_GROUPS) {
      return body;
    }
    Fragment result = step(KILN_REGEX_SAVE, 2 * number);
    result += body;
    return result += step(KILN_REGEX_SAVE, (2 * number) + 1);
  }

  Fragment literal(const Flags& flags) {
    int32_t point = 0;
    const auto size =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(rest_.data()), std::ssize(rest_), &point);
    if (size <= 0) {
      fail("it is not UTF-8");
    }
    take(size);
    const bool has_cases = point >= 0x80 || std::isalpha(point) != 0;
    return flags.folds && has_cases ? asked_class(fmt::format("\\x{{{:x}}}", point), flags)
                                    : one_character(point);
  }

  Fragment one_character(int32_t point) {
    const auto [entry, is_new] = places_of_points_.try_emplace(point, classes_.size());
    if (is_new) {
      std::ranges::copy(class_of(point), std::back_inserter(classes_));
    }
    return step(KILN_REGEX_CLASS, entry->second);
  }

  Fragment asked_class(std::string_view spelling, const Flags& flags) {
    const std::string pattern = (flags.folds ? "(?i)" : "") + std::string(spelling);
    const auto [entry, is_new] = places_of_patterns_.try_emplace(pattern, classes_.size());
    if (places_of_patterns_.size() > kMostClasses) {
      fail("it has more than {} different classes of characters", kMostClasses);
    }
    if (is_new) {
      stop_if_interrupted();
      std::ranges::copy(find_class(pattern), std::back_inserter(classes_));
    }
    return step(KILN_REGEX_CLASS, entry->second);
  }

  void mark_starts(const Fragment& all, kiln_pattern& head) const {
    std::vector<bool> is_seen(all.code.size());
    for (std::vector<int32_t> waiting{0}; !waiting.empty();) {
      const int32_t place = waiting.back();
      const auto [kind, operand, fork] = all.code[place];
      waiting.pop_back();
      if (is_seen[place]) {
        continue;
      }
      is_seen[place] = true;
      if (kind == KILN_REGEX_CLASS) {
        kiln_class set{};
        std::memcpy(&set, &classes_[operand], sizeof(set));
        for (int byte = 0; byte < std::ssize(head.may_start); ++byte) {
          head.may_start[byte] |= byte < 0x80 ? (set.ascii[byte / 32] >> (byte % 32)) & 1
                                              : static_cast<unsigned>(set.range_count > 0);
        }
      } else if (kind == KILN_REGEX_BYTE || kind == KILN_REGEX_MATCH) {
        std::ranges::fill(head.may_start, 1);
      } else {
        const bool has_target = kind >= KILN_REGEX_FORK && kind <= KILN_REGEX_JUMP;
        waiting.insert(waiting.end(), {place + (kind == KILN_REGEX_JUMP ? operand : 1),
                                       place + (has_target ? operand : 1)});
      }
    }
  }

  std::string_view rest_;
  /// Between \Q and \E.
  bool is_quoting_ = false;
  int group_count_ = 0;
  std::vector<int32_t> classes_;
  std::map<int32_t, int32_t> places_of_points_;
  std::map<std::string, int32_t> places_of_patterns_;
};

}  // namespace

Array compile_regex(const std::string& pattern, bool is_whole) {
  return Compiler(pattern).run(is_whole);
}

}  // namespace kiln
