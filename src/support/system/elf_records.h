#pragma once

// Reading and changing the records of a file that the linker has made.

#include <elf.h>

#include <cstring>
#include <string>

#include "support/error.h"

namespace kiln {

/// The records of files for 32 and for 64 bits.
struct NarrowElf {
  using File = Elf32_Ehdr;
  using Segment = Elf32_Phdr;
  using Section = Elf32_Shdr;
  using Symbol = Elf32_Sym;
};
struct WideElf {
  using File = Elf64_Ehdr;
  using Segment = Elf64_Phdr;
  using Section = Elf64_Shdr;
  using Symbol = Elf64_Sym;
};

inline bool is_wide_elf(const std::string& file) {
  return file.at(EI_CLASS) == ELFCLASS64;
}

template <typename Record>
Record get_record(const std::string& file, size_t place) {
  Record record{};
  expect(place + sizeof(record) <= file.size(), "the linker's file is whole");
  std::memcpy(&record, &file[place], sizeof(record));
  return record;
}

template <typename Record>
void put_record(std::string& file, size_t place, const Record& record) {
  std::memcpy(&file[place], &record, sizeof(record));
}

}  // namespace kiln
