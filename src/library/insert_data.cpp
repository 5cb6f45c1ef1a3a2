#include "library/insert_data.h"

#include "support/integers.h"
#include "support/system/elf_records.h"

namespace kiln {
namespace {

template <typename Elf>
Rope insert_into(std::string& library, const Rope& data) {
  using Segment = typename Elf::Segment;
  using Section = typename Elf::Section;
  auto file = get_record<typename Elf::File>(library, 0);
  size_t last_load = 0;
  for (size_t number = 0; number < file.e_phnum; ++number) {
    const size_t place = file.e_phoff + (number * sizeof(Segment));
    last_load = get_record<Segment>(library, place).p_type == PT_LOAD ? place : last_load;
  }
  auto segment = get_record<Segment>(library, last_load);
  const size_t start = segment.p_offset;
  expect(library.substr(start, segment.p_memsz) == kStandInData, "the last segment is the data");

  // What follows it in the file keeps its alignment.
  const size_t growth = round_up(static_cast<int64_t>(data.size()), 8) - kStandInData.size();
  segment.p_filesz = segment.p_memsz += growth;
  put_record(library, last_load, segment);
  for (size_t number = 0; number < file.e_shnum; ++number) {
    const size_t place = file.e_shoff + (number * sizeof(Section));
    auto section = get_record<Section>(library, place);
    if ((section.sh_flags & SHF_ALLOC) == 0) {
      section.sh_offset += section.sh_offset > start ? growth : 0;
    } else if (section.sh_addr == segment.p_vaddr && section.sh_size == kStandInData.size()) {
      section.sh_size += growth;
    }
    put_record(library, place, section);
  }
  file.e_shoff += growth;
  put_record(library, 0, file);

  Rope whole(library.substr(0, start));
  whole.add(data);
  whole.pad_to(start + segment.p_filesz);
  whole.add(Bytes::from_string(library.substr(start + kStandInData.size())));
  return whole;
}

}  // namespace

Rope insert_data(std::string library, const Rope& data) {
  return is_wide_elf(library) ? insert_into<WideElf>(library, data)
                              : insert_into<NarrowElf>(library, data);
}

}  // namespace kiln
