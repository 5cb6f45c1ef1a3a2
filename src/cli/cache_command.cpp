#include "cli/commands.h"
#include "cli/reports.h"
#include "cli/text.h"
#include "front/front.h"

namespace kiln::cli {
namespace {

std::string describe_entries(const CacheUsage& usage) {
  return fmt::format("{} {}, {}", usage.entries, usage.entries == 1 ? "entry" : "entries",
                     format_bytes(static_cast<int64_t>(usage.bytes)));
}

void print_usage(const CacheUsage& usage) {
  print_table({{"Folder:", usage.folder.empty() ? "none" : usage.folder},
               {"Holds:", describe_entries(usage)},
               {"Limit:", format_bytes(static_cast<int64_t>(usage.limit_bytes))}},
              "<<", "");
  if (!usage.enabled) {
    print_note(usage.limit_bytes == 0 ? "the cache is off, since KILN_CACHE_BYTES is 0"
                                      : "the cache is off: it needs a folder that only you can "
                                        "write to, which KILN_CACHE_DIR can name");
  }
}

}  // namespace

int cache_command(const Arguments& arguments) {
  const CacheUsage before = cache_usage();
  const bool clears = arguments.word == "clear";
  if (clears) {
    clear_cache();
  }
  const CacheUsage after = cache_usage();
  if (clears && before.entries > 0 && after.entries >= before.entries) {
    fail("cannot remove the entries in '{}'", after.folder);
  }
  if (arguments.json) {
    fmt::print("{}\n", to_json(after));
  } else if (clears) {
    fmt::print("Removed {}\n", describe_entries(before));
  } else {
    print_usage(after);
  }
  return kSuccess;
}

}  // namespace kiln::cli
