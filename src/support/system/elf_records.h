#pragma once

// Reading and changing the records of a file that the linker has made.

#include <elf.h>

#include <cstring>
#include <string>

#include "support/error.h"

namespace kiln {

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
