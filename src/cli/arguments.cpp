#include "cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "cli/completion.h"
#include "cli/define_commands.h"
#include "front/front.h"
#include "kiln/info.h"

namespace kiln::cli {
namespace {

using Words = std::vector<std::string>;

/// TensorFlow Serving takes --flag= for the flag's default. CLI11 would take the next word for its
/// value, though that is another flag.
std::vector<const char*> without_empty_flags(int count, const char* const* words) {
  std::vector<const char*> kept(words, words + count);
  if (count > 1 && std::string_view(words[1]) == "serve") {
    std::erase_if(kept, [](std::string_view word) {
      return word.starts_with("--") && word.find('=') == word.size() - 1;
    });
  }
  return kept;
}

/// The type names of the help say what a value is.
OptionSyntax syntax_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  OptionSyntax syntax{.name = option.get_positional() ? "" : option.get_name(),
                      .help = option.get_description(),
                      .takes_value = option.get_items_expected_max() > 0};
  if (type.find('|') != std::string::npos && type == CLI::detail::to_lower(type)) {
    syntax.choices = CLI::detail::split(type, '|');
  }
  syntax.takes_file =
      type.find("FILE") != std::string::npos || type == "DIR" || option.get_name() == "MODEL";
  return syntax;
}

std::vector<CommandSyntax> syntax_of(const CLI::App& app) {
  std::vector<CommandSyntax> commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    CommandSyntax& syntax = commands.emplace_back(command->get_name(), command->get_description());
    for (const CLI::Option* option : command->get_options()) {
      if (!option->get_group().empty()) {
        syntax.options.push_back(syntax_of(*option));
      }
    }
  }
  return commands;
}

/// A hint for the first word that is nearly a command, or nearly an option of the chosen one.
std::string suggest_spelling(const CLI::App& app) {
  const auto chosen = app.get_subcommands();
  Words known;
  for (const CommandSyntax& command : syntax_of(app)) {
    if (chosen.empty()) {
      known.push_back(command.name);
    } else if (command.name == chosen.front()->get_name()) {
      std::ranges::transform(command.options, std::back_inserter(known), &OptionSyntax::name);
    }
  }
  std::erase(known, "");
  for (const std::string& word : app.remaining(/*recurse=*/true)) {
    if (chosen.empty() || word.starts_with('-')) {
      return did_you_mean(word.substr(0, word.find('=')), known);
    }
  }
  return "";
}

}  // namespace

std::variant<Arguments, int> parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  arguments.options.threads = available_cores();

  CLI::App app("Tensorkiln compiles TensorFlow and TFLite models to native code.", "kiln");
  app.set_version_flag("--version", fmt::format("kiln {}", version()));
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(32);
  app.footer(
      "Examples:\n"
      "  kiln inspect model.tflite\n"
      "  kiln run model.tflite --inputs inputs.npz --save results.npz\n"
      "  kiln compile model.tflite -o libmodel.so\n"
      "  kiln run --help\n\n"
      "Exit status: 0 done; 1 the model or input was refused, or the run or check failed;\n"
      "2 wrong usage.");
  define_commands(app, arguments);
  try {
    const std::vector<const char*> kept = without_empty_flags(count, words);
    app.parse(static_cast<int>(kept.size()), kept.data());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    fmt::print(stderr, "error: {}{}\nhint: see kiln {}--help\n", error.what(),
               suggest_spelling(app), chosen.empty() ? "" : chosen.front()->get_name() + " ");
    return kWrongUsage;
  }
  if (app.got_subcommand("completion")) {
    fmt::print("{}", completion_script(arguments.word, syntax_of(app)));
    return kSuccess;
  }
  if (arguments.command == nullptr) {
    fmt::print(stderr, "{}", app.help());
    return kWrongUsage;
  }
  return arguments;
}

}  // namespace kiln::cli
