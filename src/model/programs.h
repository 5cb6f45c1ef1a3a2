#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/shape_history.h"
#include "model/specialization.h"

namespace kiln {

/// Whether a caller can make do with a general program, which serves other shapes too.
enum class Fit : uint8_t { Special, MayBeGeneral };

/// The first of the items whose program is special and `suits`, or else, if `fit` allows, the first
/// such general one. `program_of` gives an item's Specialization.
auto find_fitting(auto& items, Fit fit, auto program_of, auto suits) {
  const auto find = [&](bool is_general) {
    return std::ranges::find_if(items, [&](const auto& item) {
      const Specialization& program = *program_of(item);
      return program.is_general() == is_general && suits(program);
    });
  };
  const auto special = find(false);
  return special == items.end() && fit == Fit::MayBeGeneral ? find(true) : special;
}

/// The programs that a model has at hand, and the choice of the next to build. The first shapes get
/// one of their own. Once extents have varied, one general program serves all their values.
///
/// One thread may use it at a time, except for `find_at_hand`.
class Programs {
 public:
  /// As for ProgramBuilder.
  Programs(const Source& source, const Options& options, std::shared_ptr<WeightPool> weights)
      : options_(options), builder_(source, options, std::move(weights)) {}

  /// One that accepts the inputs and follows the variables, built now if none is at hand.
  std::shared_ptr<const Specialization> find(const std::shared_ptr<const Cut>& cut,
                                             const std::vector<Array>& inputs,
                                             const std::set<std::string>& variables, Fit fit);

  /// The same, but null if none is at hand. It does not wait for one that is being built.
  std::shared_ptr<const Specialization> find_at_hand(const Cut& cut,
                                                     const std::vector<Array>& inputs,
                                                     const std::set<std::string>& variables,
                                                     Fit fit);

  /// As those of ProgramBuilder, and what another process needs to ask for the same general code.
  std::map<std::string, Bytes> compiled_code();
  void adopt_code(const std::string& key, Bytes content);

 private:
  Specialization build(const std::shared_ptr<const Cut>& cut, const std::vector<Array>& inputs,
                       const std::set<std::string>& variables, Fit fit);
  std::string history_key(const Cut& cut);

  const Options& options_;
  ProgramBuilder builder_;
  std::mutex kept_mutex_;
  /// The most recently used first.
  std::deque<std::shared_ptr<const Specialization>> kept_;
  /// Nothing for a cut that can have no general program.
  std::map<const Cut*, std::optional<ShapeHistory>> histories_;
  std::map<std::string, Bytes> adopted_histories_;
};

}  // namespace kiln
