#include "cli/command_line.h"

#include <fmt/core.h>

#include <csignal>
#include <cstdio>
#include <new>

#include "cli/arguments.h"
#include "front/front.h"
#include "kiln/error.h"

namespace kiln::cli {
namespace {

int run(const Arguments& arguments) {
  const LimitScope limits(arguments.options.limits);
  return arguments.command(arguments);
}

int dispatch(int count, const char* const* words) {
  const std::variant<Arguments, int> parsed = parse_arguments(count, words);
  const auto* arguments = std::get_if<Arguments>(&parsed);
  const int status = arguments != nullptr ? run(*arguments) : std::get<int>(parsed);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw Error("cannot write the results to the standard output");
  }
  return status;
}

int report(const char* message) {
  std::fprintf(stderr, "error: %s\n", message);
  return kFailure;
}

}  // namespace

int run_command_line(int count, const char* const* words) {
  std::signal(SIGXFSZ, SIG_IGN);  // Passing the limit on a file's size then fails like a full disk.
  const CleanTermination termination;
  try {
    return dispatch(count, words);
  } catch (const std::bad_alloc&) {
    return report("out of memory");
  } catch (const std::exception& error) {
    return report(error.what());
  }
}

}  // namespace kiln::cli
