#pragma once

#include <string>
#include <vector>

namespace kiln::cli {

/// An option, or with no name, the word that a command takes by position.
struct OptionSyntax {
  /// As in "--save" or "-o".
  std::string name;
  std::string help;
  bool takes_value = false;
  /// Whether the value is a path.
  bool takes_file = false;
  /// All that the value may be, if it is one of a few words.
  std::vector<std::string> choices;
};

struct CommandSyntax {
  std::string name;
  std::string help;
  std::vector<OptionSyntax> options;
};

/// A script that makes `shell`, which is bash, zsh or fish, complete the commands.
std::string completion_script(const std::string& shell, const std::vector<CommandSyntax>& commands);

}  // namespace kiln::cli
