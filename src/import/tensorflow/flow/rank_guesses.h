#pragma once

#include <array>
#include <map>
#include <utility>

#include "import/common/open_ranks.h"

namespace kiln::tf {

namespace proto {
class NodeDef;
}

/// The ranks of results that only their data would tell. The ops that follow mostly suit just one,
/// so the graph is built with one guess after another, unless a run has found the rank.
class RankGuesses {
 public:
  struct Guess {
    int number = 0;
    int rank = 0;
  };

  explicit RankGuesses(OpenRanks found) : found_(std::move(found)) {}

  Guess for_node(const proto::NodeDef& node) {
    const int next = static_cast<int>(tries_.size()) + 1;
    Tries& tries = tries_.try_emplace(&node, next, 0).first->second;
    if (found_.contains(tries.number)) {
      return {tries.number, found_.at(tries.number)};
    }
    latest_ = &tries.count;
    return {tries.number, kRanks.at(tries.count)};
  }

  /// After a failure, changes the guess that was made last. False if there is none to change.
  bool try_another() { return latest_ != nullptr && ++*latest_ < kRanks.size(); }

 private:
  struct Tries {
    int number;
    size_t count;
  };

  static constexpr std::array kRanks{1, 2, 3, 0, 4, 5};

  OpenRanks found_;
  std::map<const proto::NodeDef*, Tries> tries_;
  size_t* latest_ = nullptr;
};

}  // namespace kiln::tf
