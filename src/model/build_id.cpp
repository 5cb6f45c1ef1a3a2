#include "model/build_id.h"

#include <elf.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "support/integers.h"

namespace kiln {
namespace {

using Segment = ElfW(Phdr);

std::string_view find_in_notes(std::string_view notes) {
  ElfW(Nhdr) note{};
  while (notes.size() >= sizeof(note)) {
    std::memcpy(&note, notes.data(), sizeof(note));
    const size_t description = sizeof(note) + round_up(note.n_namesz, 4);
    const size_t end = description + round_up(note.n_descsz, 4);
    if (end > notes.size()) {
      break;
    }
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof(note)).starts_with("GNU")) {
      return notes.substr(description, note.n_descsz);
    }
    notes.remove_prefix(end);
  }
  return {};
}

int visit_module(dl_phdr_info* module, size_t /*size*/, void* result) {
  const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&visit_module) - module->dlpi_addr;
  const bool is_ours = std::ranges::any_of(segments, [&](const Segment& segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  });
  if (!is_ours) {
    return 0;
  }
  auto& id = *static_cast<std::string_view*>(result);
  for (const Segment& segment : segments) {
    if (segment.p_type == PT_NOTE && id.empty()) {
      const auto* start = reinterpret_cast<const char*>(module->dlpi_addr + segment.p_vaddr);
      id = find_in_notes({start, segment.p_memsz});
    }
  }
  return 1;
}

}  // namespace

std::string_view build_id() {
  std::string_view id;
  dl_iterate_phdr(&visit_module, &id);
  return id;
}

}  // namespace kiln
