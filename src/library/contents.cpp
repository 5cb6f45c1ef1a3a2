#include "library/contents.h"

namespace kiln {

std::set<std::string> Contents::called_functions() const {
  std::set<std::string> names;
  for (const Level& level : levels) {
    for (const loops::Function& function : level.program.module.functions) {
      for (const loops::Instruction& instruction : function.instructions) {
        if (instruction.opcode == loops::Opcode::External) {
          names.emplace(instruction.symbol);
        }
      }
    }
  }
  return names;
}

}  // namespace kiln
