#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/cut.h"

namespace kiln {

/// Which extents of a cut's inputs have differed from one call to another, and which of those have
/// always been equal. Only inputs whose shapes the options do not give are followed.
class ShapeHistory {
 public:
  void note(const Cut& cut, const std::vector<Array>& inputs);

  bool has_varied() const;

  /// For each axis of each input, in order: 0 if its extent has never varied, and otherwise a
  /// number that it shares with the axes that have always equalled it.
  const std::vector<int64_t>& groups() const { return groups_; }

  /// For another process that runs the same build.
  std::string save() const;
  static ShapeHistory restore(std::string_view saved);

 private:
  std::vector<int64_t> ranks_;
  std::vector<int64_t> first_extents_;
  std::vector<int64_t> groups_;
};

}  // namespace kiln
