#include "plan/schedule/fuse.h"

#include <algorithm>
#include <unordered_map>

namespace kiln::plan {
namespace {

/// Bounds the size of a kernel, and so the time that LLVM spends on it.
constexpr size_t kMostNodes = 64;

/// Where all reads of a node happen, or `kOutside` if not in one part of one group.
struct Readers {
  static constexpr int kOutside = -1;
  int group = kOutside;
  bool in_prologue = false;

  bool operator==(const Readers&) const = default;
};

/// Whether the node picks whole rows of computed data along one axis, and the part of a group that
/// reads it can do that as it loads. Constant tables may yet be narrowed or shared.
bool can_gather_within(const Node& node, const Group& group, bool in_prologue) {
  const auto* gather = node.as<op::Gather>();
  return gather != nullptr && group.anchor != nullptr &&
         (in_prologue || group.anchor->is<op::Gather>()) && node.inputs[1].dim(-1) == 1 &&
         gather->axis + 1 < node.inputs[0].rank() && node.inputs[0].constant() == nullptr;
}

class Fuser {
 public:
  explicit Fuser(bool is_enabled) : is_enabled_(is_enabled) {}

  std::vector<Group> run(const Region& region) {
    note_reads(region.results, {});
    for (auto node = region.nodes.rbegin(); node != region.nodes.rend(); ++node) {
      const auto found = readers_.find(node->get());
      if (found != readers_.end()) {
        add(**node, found->second);
      } else if (!(*node)->symbols.empty() || has_effects(**node)) {
        add(**node, {});
      }
    }
    for (Group& group : groups_) {
      std::ranges::reverse(group.prologue);
      std::ranges::reverse(group.epilogue);
    }
    std::ranges::reverse(groups_);
    return std::move(groups_);
  }

 private:
  void note_reads(const Values& values, Readers readers) {
    for (const Value value : values) {
      const auto [entry, is_new] = readers_.try_emplace(value.node, readers);
      if (entry->second != readers) {
        entry->second = {};
      }
    }
  }

  bool can_join(const Node& node, Readers readers) const {
    if (!is_enabled_ || readers.group == Readers::kOutside) {
      return false;
    }
    const Group& group = groups_[readers.group];
    const Value whole = readers.in_prologue ? group.anchor->inputs[0] : group.root->result();
    // Where the group already has an anchor, taking in a narrowing cast would only make an earlier
    // kernel store the wide values.
    if (group.anchor != nullptr && node.is<op::Cast>() &&
        size_of(node.types[0].dtype) < size_of(node.inputs[0].dtype())) {
      return false;
    }
    const bool has_room =
        is_elementwise(node) || can_gather_within(node, group, readers.in_prologue)
            ? group.prologue.size() + group.epilogue.size() < kMostNodes
            : takes_epilogue(node) && group.anchor == nullptr;
    return has_room && node.types[0].shape == whole.shape();
  }

  void add(const Node& node, Readers readers) {
    if (!can_join(node, readers)) {
      readers = {static_cast<int>(groups_.size())};
      groups_.push_back({&node});
    }
    Group& group = groups_[readers.group];
    if (is_elementwise(node) || group.anchor != nullptr) {
      (readers.in_prologue ? group.prologue : group.epilogue).push_back(&node);
      note_reads(node.inputs, is_elementwise(node) ? readers : Readers{});
      if (node.is<op::Lookup>()) {
        note_reads({node.inputs[1]}, {});
      }
      return;
    }
    group.anchor = &node;
    note_reads(node.inputs, node.is<op::Reduce>() ? Readers{readers.group, true} : Readers{});
    for (const Region& inner : node.regions) {
      note_reads(inner.results, {});
      for_each_node(inner, [&](const Node& nested) {
        note_reads(nested.inputs, {});
        for (const Region& deeper : nested.regions) {
          note_reads(deeper.results, {});
        }
      });
    }
  }

  bool is_enabled_;
  std::unordered_map<const Node*, Readers> readers_;
  std::vector<Group> groups_;
};

}  // namespace

bool takes_epilogue(const Node& node) {
  return node.is<op::Conv>() || node.is<op::MatMul>() || node.is<op::NarrowMatMul>() ||
         node.is<op::Pool>() || node.is<op::Reduce>() || node.is<op::ArgReduce>() ||
         node.is<op::LayerNorm>() || node.is<op::Gather>() || node.is<op::Resize>() ||
         node.is<op::Iota>();
}

std::vector<Group> fuse(const Region& region, bool is_enabled) {
  return Fuser(is_enabled).run(region);
}

}  // namespace kiln::plan
