#include "library/archive.h"

#include <algorithm>
#include <vector>

#include "support/system/elf_records.h"

namespace kiln {
namespace {

/// Gives the new names. They go into a longer copy of the string table, at the end of the file.
std::vector<std::string> rename_symbols(std::string& object, const std::string& prefix,
                                        const std::vector<std::string>& exports) {
  constexpr std::string_view kRuntimePrefix = "kiln_";
  const auto file = get_record<Elf64_Ehdr>(object, 0);
  const auto section_place = [&](size_t number) {
    return file.e_shoff + (number * sizeof(Elf64_Shdr));
  };
  Elf64_Shdr table{};
  for (size_t number = 0; table.sh_type != SHT_SYMTAB; ++number) {
    table = get_record<Elf64_Shdr>(object, section_place(number));
  }
  auto strings = get_record<Elf64_Shdr>(object, section_place(table.sh_link));
  std::string text = object.substr(strings.sh_offset, strings.sh_size);

  std::vector<std::string> names;
  for (size_t i = table.sh_info; i < table.sh_size / sizeof(Elf64_Sym); ++i) {
    const size_t place = table.sh_offset + (i * sizeof(Elf64_Sym));
    auto symbol = get_record<Elf64_Sym>(object, place);
    if (symbol.st_shndx == SHN_UNDEF) {
      continue;
    }
    std::string name = &text[symbol.st_name];
    name.erase(0, name.starts_with(kRuntimePrefix) ? kRuntimePrefix.size() : 0);
    const bool is_exported = std::ranges::count(exports, name) > 0;
    names.push_back(prefix + (is_exported ? "_" : ".") + name);
    symbol.st_name = text.size();
    symbol.st_other = is_exported ? STV_DEFAULT : STV_HIDDEN;
    text += names.back() + '\0';
    put_record(object, place, symbol);
  }
  strings.sh_offset = object.size();
  strings.sh_size = text.size();
  put_record(object, section_place(table.sh_link), strings);
  object += text;
  return names;
}

/// With no date or owner, so that the same model gives the same bytes.
std::string member(std::string_view name, const std::string& content) {
  return fmt::format("{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", name, 0, 0, 0, 644, content.size()) +
         content + (content.size() % 2 == 0 ? "" : "\n");
}

std::string big_endian(uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

}  // namespace

std::string make_archive(std::string object, const std::string& prefix,
                         const std::vector<std::string>& exports) {
  const std::vector<std::string> names = rename_symbols(object, prefix, exports);
  // The index tells a linker where the member that defines each symbol starts.
  const auto opening = [&](uint32_t object_place) {
    std::string places = big_endian(names.size());
    std::string texts;
    for (const std::string& name : names) {
      places += big_endian(object_place);
      texts += name + '\0';
    }
    return "!<arch>\n" + member("/", places + texts);
  };
  return opening(opening(0).size()) + member("model.o/", object);
}

}  // namespace kiln
