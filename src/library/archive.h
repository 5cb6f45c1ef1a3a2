#pragma once

#include <string>
#include <vector>

namespace kiln {

struct ArchiveMember {
  /// Of up to 15 letters.
  std::string name;
  std::string content;
  /// The global ones that it defines.
  std::vector<std::string> symbols;
};

/// A static library, as `ar` writes it on Linux.
std::string make_archive(const std::vector<ArchiveMember>& members);

/// Renames the global symbols of an ELF object, so that several models link into one program. Of
/// the runtime's, each kiln_NAME in `exports` becomes PREFIX_NAME. The rest become hidden, under
/// names that no C program can have.
ArchiveMember with_prefix(std::string name, std::string object, const std::string& prefix,
                          const std::vector<std::string>& exports);

}  // namespace kiln
