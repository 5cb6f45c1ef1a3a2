#pragma once

#include <array>
#include <map>

namespace kiln::tf {

namespace proto {
class NodeDef;
}

/// The ranks of results that only their data would tell. The ops that follow mostly suit just one,
/// so the graph is built with one guess after another. A run checks the guess.
class RankGuesses {
 public:
  int for_node(const proto::NodeDef& node) {
    latest_ = &tries_[&node];
    return kRanks.at(*latest_);
  }

  /// After a failure, changes the guess that was made last. False if there is none to change.
  bool try_another() { return latest_ != nullptr && ++*latest_ < kRanks.size(); }

 private:
  static constexpr std::array kRanks{1, 2, 3, 0, 4, 5};

  std::map<const proto::NodeDef*, size_t> tries_;
  size_t* latest_ = nullptr;
};

}  // namespace kiln::tf
