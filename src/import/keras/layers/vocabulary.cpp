#include "import/keras/layers/vocabulary.h"

#include "support/numbers.h"
#include "support/strings.h"

namespace kiln::keras {
namespace {

/// An integer as its digits.
std::string text_of(const Json& stored) {
  const Json token = unwrapped(stored);
  if (token["class_name"].is("__bytes__")) {
    return token["config"]["value"].text();
  }
  return token.is_text() ? token.text() : std::to_string(token.integer());
}

/// Keras has written it in Python's text mode, so on Windows with carriage returns.
std::vector<std::string> lines_of(std::string_view text) {
  if (!is_utf8(text)) {
    fail("its vocabulary.txt is not UTF-8\nhint: save the model again, with PYTHONUTF8=1");
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  text.remove_prefix(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  const size_t first_break = text.find('\n');
  const bool has_returns = first_break != text.npos && text.substr(0, first_break).ends_with('\r');
  const std::string_view ending = has_returns ? "\r\n" : "\n";
  std::vector<std::string> lines;
  for (size_t end = 0; end != text.npos;
       text.remove_prefix(std::min(end + ending.size(), text.size()))) {
    end = text.find(ending);
    lines.emplace_back(text.substr(0, end));
  }
  return lines;
}

Array to_tokens(const std::vector<std::string>& texts, DType dtype) {
  if (dtype == DType::String) {
    return string_vector(texts);
  }
  Array numbers(DType::Int64, {std::ssize(texts)});
  for (int64_t i = 0; i < numbers.size(); ++i) {
    const std::optional<int64_t> number = try_parse<int64_t>(texts[i]);
    if (!number) {
      fail("the token {} is not an integer", quoted(texts[i]));
    }
    numbers.set_integer(i, *number);
  }
  return numbers;
}

std::vector<std::string> listed_tokens(Call& call) {
  const Json given = unwrapped(call.config.json("vocabulary"));
  if (given.is_text()) {
    fail(
        "its vocabulary is the file {}, which is not part of the model\n"
        "hint: give the layer a list of tokens, or export the model as a SavedModel",
        given.brief());
  }
  if (given.is_list()) {
    std::vector<std::string> tokens;
    for (const Json& token : given.items()) {
      tokens.push_back(text_of(token));
    }
    return tokens;
  }
  if (!call.has_weight("vocabulary")) {
    fail("its file lacks the vocabulary that adapt() found\nhint: save the model as a .keras file");
  }
  return lines_of(call.layer.weights.at("vocabulary").string_at(0));
}

}  // namespace

Array to_token(const Json& token, DType dtype) {
  return to_tokens({text_of(token)}, dtype).reshaped({});
}

Vocabulary read_vocabulary(Call& call, const LookupSettings& settings) {
  std::vector<std::string> tokens = listed_tokens(call);
  bool has_special = std::ssize(tokens) >= settings.first_token();
  for (int64_t i = 0; has_special && i < settings.first_token(); ++i) {
    const Json& special = i < settings.first_unknown() ? settings.mask : settings.unknown;
    has_special = tokens[i] == (special.is_null() ? "None" : text_of(special));
  }
  tokens.erase(tokens.begin(), tokens.begin() + (has_special ? settings.first_token() : 0));
  // An editor may have ended the file with a line break.
  const int64_t expected = call.config.integer("vocabulary_size", 0) - settings.first_token();
  if (expected >= 0 && std::ssize(tokens) == expected + 1 && tokens.back().empty()) {
    tokens.pop_back();
  }
  if (expected > 0 && std::ssize(tokens) != expected) {
    fail("its vocabulary lists {} tokens, but had {} when it was saved", tokens.size(), expected);
  }
  return {to_tokens(tokens, settings.dtype), has_special};
}

}  // namespace kiln::keras
