#include "execute/loaded_function.h"

#include "emit/llvm/link.h"
#include "emit/llvm/object.h"
#include "support/error.h"
#include "support/system/work_folder.h"

namespace kiln {
namespace {

std::string link_alone(const loops::Module& module, const Target& target) {
  const WorkFolder folder;
  const std::string output = folder.path("library");
  std::vector<std::string> arguments{"-shared", "-znoexecstack", "-o", output,
                                     "--defsym=entry=" + emit::entry_symbol(0)};
  for (const emit::Object& object : emit::compile_code(module, target, 0)) {
    arguments.push_back(folder.write(fmt::format("part{}.o", arguments.size()), object.content));
  }
  emit::link(arguments);
  return std::string(map_own_file(output).view);
}

}  // namespace

LoadedFunction::LoadedFunction(const loops::Module& module, const Target& target)
    : object_(SharedObject::from_memory(link_alone(module, target))),
      address_(object_.find("entry")) {}

}  // namespace kiln
