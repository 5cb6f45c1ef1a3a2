#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "cli/reports.h"
#include "cli/text.h"

namespace kiln::cli {

int compile_command(const Arguments& arguments) {
  const Model model = open_model(arguments, read_options(arguments));
  const CompileReport report =
      with_progress("Compiling", [&] { return model.compile(arguments.destination); });
  if (arguments.json) {
    fmt::print("{}\n", to_json(report));
    return kSuccess;
  }
  const auto row = [](const char* what, int64_t bytes) -> std::vector<std::string> {
    return {what, fmt::format("{} bytes", bytes), format_bytes(bytes)};
  };
  const std::string& imports = report.import_library_path;
  fmt::print("Wrote {}, {}{} and {}\n", report.library_path, imports.empty() ? "" : imports + ", ",
             report.header_path, report.package_path);
  std::vector rows{row("weights", report.weight_bytes), row("arena", report.arena_bytes)};
  if (report.code_bytes > 0) {  // For C source, that is up to the C compiler.
    rows.insert(rows.begin(), row("code", report.code_bytes));
  }
  print_table(rows, "<>>");
  return kSuccess;
}

}  // namespace kiln::cli
