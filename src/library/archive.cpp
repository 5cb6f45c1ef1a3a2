#include "library/archive.h"

#include <algorithm>
#include <vector>

#include "support/integers.h"
#include "support/system/elf_records.h"

namespace kiln {
namespace {

/// Gives the new names of those that it defines. They go into a longer copy of the string table, at
/// the end of the file.
template <typename Elf>
std::vector<std::string> rename_symbols(std::string& object, const std::string& prefix,
                                        const std::vector<std::string>& exports) {
  constexpr std::string_view kRuntimePrefix = "kiln_";
  const auto file = get_record<typename Elf::File>(object, 0);
  const auto section_place = [&](size_t number) {
    return file.e_shoff + (number * sizeof(typename Elf::Section));
  };
  typename Elf::Section table{};
  for (size_t number = 0; table.sh_type != SHT_SYMTAB; ++number) {
    table = get_record<typename Elf::Section>(object, section_place(number));
  }
  auto strings = get_record<typename Elf::Section>(object, section_place(table.sh_link));
  std::string text = object.substr(strings.sh_offset, strings.sh_size);

  std::vector<std::string> names;
  for (size_t i = table.sh_info; i < table.sh_size / sizeof(typename Elf::Symbol); ++i) {
    const size_t place = table.sh_offset + (i * sizeof(typename Elf::Symbol));
    auto symbol = get_record<typename Elf::Symbol>(object, place);
    std::string name = &text[symbol.st_name];
    const bool is_defined = symbol.st_shndx != SHN_UNDEF;
    if (!is_defined && !name.starts_with(kRuntimePrefix)) {
      continue;
    }
    name.erase(0, name.starts_with(kRuntimePrefix) ? kRuntimePrefix.size() : 0);
    const bool is_exported = std::ranges::count(exports, name) > 0;
    name.insert(0, prefix + (is_exported ? "_" : "."));
    symbol.st_name = text.size();
    symbol.st_other = is_exported ? STV_DEFAULT : STV_HIDDEN;
    text += name + '\0';
    if (is_defined) {
      names.push_back(name);
    }
    put_record(object, place, symbol);
  }
  strings.sh_offset = object.size();
  strings.sh_size = text.size();
  put_record(object, section_place(table.sh_link), strings);
  object += text;
  return names;
}

/// With no date or owner, so that the same model gives the same bytes.
std::string heading(std::string_view name, size_t bytes) {
  return fmt::format("{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", name, 0, 0, 0, 644, bytes);
}

std::string member(std::string_view name, const std::string& content) {
  return heading(name, content.size()) + content + (content.size() % 2 == 0 ? "" : "\n");
}

std::string big_endian(uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

}  // namespace

std::string make_archive(const std::vector<ArchiveMember>& members) {
  // The index tells a linker where the member that defines each symbol starts.
  const auto opening = [&](size_t place) {
    uint32_t count = 0;
    std::string places;
    std::string texts;
    for (const ArchiveMember& object : members) {
      for (const std::string& name : object.symbols) {
        ++count;
        places += big_endian(place);
        texts += name + '\0';
      }
      place += heading("", 0).size() + round_up(std::ssize(object.content), 2);
    }
    return "!<arch>\n" + member("/", big_endian(count) + places + texts);
  };
  std::string archive = opening(opening(0).size());
  for (const ArchiveMember& object : members) {
    archive += member(object.name + "/", object.content);
  }
  return archive;
}

ArchiveMember with_prefix(std::string name, std::string object, const std::string& prefix,
                          const std::vector<std::string>& exports) {
  std::vector<std::string> symbols = is_wide_elf(object)
                                         ? rename_symbols<WideElf>(object, prefix, exports)
                                         : rename_symbols<NarrowElf>(object, prefix, exports);
  return {std::move(name), std::move(object), std::move(symbols)};
}

}  // namespace kiln
