#include "emit/llvm/object_files.h"

#include <llvm/BinaryFormat/MachO.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/COFF.h>

#include "support/error.h"
#include "support/integers.h"
#include "support/system/elf_records.h"

// In both formats the names are the last thing in the file, so a new one is appended.

namespace kiln::emit {
namespace {

void edit_coff(std::string& object, FunctionRef<void(GlobalSymbol&)> edit) {
  using Record = llvm::object::coff_symbol16;
  const auto file = get_record<llvm::object::coff_file_header>(object, 0);
  const size_t names = file.PointerToSymbolTable + (file.NumberOfSymbols * sizeof(Record));
  expect(names + get_record<uint32_t>(object, names) == object.size(), "the names come last");
  for (size_t place = file.PointerToSymbolTable; place < names;) {
    auto record = get_record<Record>(object, place);
    if (record.StorageClass == llvm::COFF::IMAGE_SYM_CLASS_EXTERNAL) {
      const std::string name = record.Name.Offset.Zeroes == 0
                                   ? &object[names + record.Name.Offset.Offset]
                                   : object.substr(place, llvm::COFF::NameSize).c_str();
      GlobalSymbol symbol{name, record.SectionNumber != llvm::COFF::IMAGE_SYM_UNDEFINED};
      edit(symbol);
      if (symbol.name != name) {
        record.Name.Offset.Zeroes = 0;
        record.Name.Offset.Offset = object.size() - names;
        object += symbol.name + '\0';
        put_record(object, place, record);
      }
    }
    place += (1 + record.NumberOfAuxSymbols) * sizeof(Record);
  }
  put_record(object, names, static_cast<uint32_t>(object.size() - names));
}

void edit_mach_o(std::string& object, FunctionRef<void(GlobalSymbol&)> edit) {
  namespace mach = llvm::MachO;
  size_t command = sizeof(mach::mach_header_64);
  while (get_record<mach::load_command>(object, command).cmd != mach::LC_SYMTAB) {
    command += get_record<mach::load_command>(object, command).cmdsize;
  }
  auto table = get_record<mach::symtab_command>(object, command);
  expect(table.stroff + table.strsize == object.size(), "the names come last");
  for (size_t number = 0; number < table.nsyms; ++number) {
    const size_t place = table.symoff + (number * sizeof(mach::nlist_64));
    auto record = get_record<mach::nlist_64>(object, place);
    if ((record.n_type & mach::N_EXT) == 0) {
      continue;
    }
    const std::string name = &object[table.stroff + record.n_strx + 1];  // Past the underscore.
    const bool is_defined = (record.n_type & mach::N_TYPE) != mach::N_UNDF;
    GlobalSymbol symbol{name, is_defined, is_defined && (record.n_type & mach::N_PEXT) == 0};
    edit(symbol);
    if (symbol.name != name) {
      record.n_strx = object.size() - table.stroff;
      object += '_' + symbol.name + '\0';
    }
    record.n_type &= ~mach::N_PEXT;
    record.n_type |= is_defined && !symbol.is_exported ? mach::N_PEXT : 0;
    put_record(object, place, record);
  }
  object.resize(round_up(std::ssize(object), 8));
  table.strsize = object.size() - table.stroff;
  put_record(object, command, table);
}

}  // namespace

void edit_symbols(std::string& object, Platform::ObjectFormat format,
                  FunctionRef<void(GlobalSymbol&)> edit) {
  (format == Platform::ObjectFormat::Coff ? edit_coff : edit_mach_o)(object, edit);
}

Rope archive_objects(const std::vector<std::string>& objects, Platform::ObjectFormat format) {
  using llvm::object::Archive;
  std::vector<std::string> names(objects.size());
  std::vector<llvm::NewArchiveMember> members;
  for (size_t i = 0; i < objects.size(); ++i) {
    names[i] = fmt::format("part{}.o", i);
    members.emplace_back(llvm::MemoryBufferRef(objects[i], names[i]));
  }
  auto archive = llvm::writeArchiveToBuffer(
      members, llvm::SymtabWritingMode::NormalSymtab,
      format == Platform::ObjectFormat::Coff ? Archive::K_COFF : Archive::K_DARWIN,
      /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) {
    internal_error(llvm::toString(archive.takeError()));
  }
  const std::shared_ptr<const llvm::MemoryBuffer> buffer = std::move(*archive);
  Rope whole;
  whole.add(Bytes{buffer->getBuffer(), buffer});
  return whole;
}

}  // namespace kiln::emit
