#include "cli/completion.h"

#include <fmt/format.h>

namespace kiln::cli {
namespace {

using Commands = std::vector<CommandSyntax>;

/// `text` with a backslash before each of the `special` characters.
std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    result += special.find(letter) != std::string_view::npos ? "\\" : "";
    result += letter;
  }
  return result;
}

/// Within double quotes, in zsh and fish alike. No help text holds a backquote.
std::string quoted(std::string_view text) {
  return '"' + escaped(text, "\"$\\") + '"';
}

std::string choices_of(const OptionSyntax& option) {
  return fmt::format("{}", fmt::join(option.choices, " "));
}

/// Leaves `words` empty for a path, which bash then completes by default.
std::string bash_value(const OptionSyntax& option) {
  if (!option.choices.empty()) {
    return fmt::format("words='{}'", choices_of(option));
  }
  return option.takes_file ? "" : "compopt +o default 2>/dev/null";
}

std::string bash_script(const Commands& commands) {
  std::string names;
  std::string cases;
  for (const CommandSyntax& command : commands) {
    names += command.name + " ";
    std::string options;
    std::string positional;
    for (const OptionSyntax& option : command.options) {
      if (option.name.empty()) {
        positional = bash_value(option);
        continue;
      }
      options += " " + option.name;
      if (option.takes_value) {
        cases += fmt::format("    {},{},*) {} ;;\n", command.name, option.name, bash_value(option));
      }
    }
    cases += fmt::format("    {0},*,-*) words='{1}' ;;\n    {0},*) {2} ;;\n", command.name,
                         options.substr(1), positional);
  }
  return fmt::format(R"(_kiln() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} words=
  local command=${{COMP_WORDS[1]}}
  ((COMP_CWORD > 1)) || command=
  # Bash makes a word of an equals sign.
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD-2]}}
  [[ $word == = ]] && word=
  case $command,$previous,$word in
    ,*) words='{}--help --version' ;;
{}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _kiln kiln
)",
                     names, cases);
}

std::string zsh_argument(const OptionSyntax& option) {
  std::string text =
      option.name.empty() ? "1" : fmt::format("*{}[{}]", option.name, escaped(option.help, "[]:"));
  if (!option.choices.empty()) {
    text += fmt::format(":value:({})", choices_of(option));
  } else if (option.takes_value) {
    text += option.takes_file ? ":file:_files" : ":value: ";
  }
  return quoted(text);
}

std::string zsh_script(const Commands& commands) {
  std::string names;
  std::string cases;
  for (const CommandSyntax& command : commands) {
    names += "\n    " + quoted(command.name + ":" + command.help);
    cases += fmt::format("    {}) _arguments", command.name);
    for (const OptionSyntax& option : command.options) {
      cases += " \\\n      " + zsh_argument(option);
    }
    cases += " ;;\n";
  }
  return fmt::format(R"(#compdef kiln
_kiln() {{
  local -a subcommands=({})
  if ((CURRENT == 2)); then
    _describe command subcommands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
# This works both from a file in $fpath and when sourced.
if [[ $funcstack[1] == _kiln ]]; then _kiln "$@"; else compdef _kiln kiln; fi
)",
                     names, cases);
}

std::string fish_script(const Commands& commands) {
  std::string script = "complete -c kiln -f\n";
  for (const CommandSyntax& command : commands) {
    script += fmt::format("complete -c kiln -n __fish_use_subcommand -a {} -d {}\n", command.name,
                          quoted(command.help));
    for (const OptionSyntax& option : command.options) {
      script += fmt::format("complete -c kiln -n '__fish_seen_subcommand_from {}'", command.name);
      if (!option.name.empty()) {
        const bool is_long = option.name.starts_with("--");
        script +=
            fmt::format(" -{} {} -d {}{}", is_long ? 'l' : 's', option.name.substr(is_long ? 2 : 1),
                        quoted(option.help), option.takes_value ? " -r" : "");
      }
      if (!option.choices.empty()) {
        script += fmt::format(" -f -a '{}'", choices_of(option));
      } else if (option.takes_value) {
        script += option.takes_file ? " -F" : " -f";
      }
      script += '\n';
    }
  }
  return script;
}

}  // namespace

std::string completion_script(const std::string& shell, const Commands& commands) {
  if (shell == "bash") {
    return bash_script(commands);
  }
  return shell == "zsh" ? zsh_script(commands) : fish_script(commands);
}

}  // namespace kiln::cli
