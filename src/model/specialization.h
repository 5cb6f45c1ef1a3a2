#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/cut.h"
#include "model/program_builder.h"

namespace kiln {

/// A program for the shapes, and where need be the values, of some inputs of a cut.
struct Specialization {
  std::shared_ptr<const Cut> cut;
  std::shared_ptr<const Program> program;
  /// For each input of the cut, the value that was compiled in. The program takes the others.
  std::vector<std::optional<Array>> values;
  /// The variables that the program is known not to take for constants.
  std::set<std::string> variables;
  /// Empty unless it leaves extents open that the options do not, because they were seen to vary.
  /// Then as `ShapeHistory::groups`.
  std::vector<int64_t> groups;

  bool is_general() const { return !groups.empty(); }

  bool accepts(const Cut& wanted, const std::vector<Array>& inputs) const;

  /// Whether the program stays right when other programs change these variables.
  bool follows(const std::set<std::string>& changing) const;

  /// What its program is imported with, given the inputs that it was made for.
  ImportOptions request_for(const std::vector<Array>& inputs) const;

  /// Removes the inputs that the program does not take.
  void drop_compiled_in(std::vector<Array>& inputs) const;
};

/// Takes an array for each input of the cut, already checked against it. The result follows
/// `variables`.
Specialization specialize(ProgramBuilder& builder, std::shared_ptr<const Cut> cut,
                          const std::vector<Array>& inputs,
                          const std::set<std::string>& variables = {});

/// The same with these groups of extents left open. Nothing if the model cannot be compiled so, or
/// has state: a general program may refuse what a special one accepts, and its run must then be
/// repeated.
std::optional<Specialization> generalize(ProgramBuilder& builder, std::shared_ptr<const Cut> cut,
                                         const std::vector<Array>& inputs,
                                         const std::set<std::string>& variables,
                                         std::vector<int64_t> groups);

}  // namespace kiln
