#include "plan/memory/arena_layout.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <tuple>

namespace kiln::plan {
namespace {

/// Hands out ranges of an arena, each from the smallest gap that fits.
class Arena {
 public:
  int64_t size() const { return size_; }

  int64_t take(int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [length, start] = *fit;
      remove_gap(start);
      add_gap(start + bytes, length - bytes);
      return start;
    }
    // Growing the arena may start in a gap at its end.
    int64_t start = size_;
    if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      start = gaps_.rbegin()->first;
      remove_gap(start);
    }
    size_ = start + bytes;
    return start;
  }

  void give_back(int64_t start, int64_t bytes) {
    if (gaps_.contains(start + bytes)) {
      bytes += remove_gap(start + bytes);
    }
    if (auto before = gaps_.lower_bound(start);
        before != gaps_.begin() && (--before)->first + before->second == start) {
      start = before->first;
      bytes += remove_gap(start);
    }
    add_gap(start, bytes);
  }

 private:
  void add_gap(int64_t start, int64_t length) {
    if (length > 0) {
      gaps_[start] = length;
      by_size_.emplace(length, start);
    }
  }

  int64_t remove_gap(int64_t start) {
    const int64_t length = gaps_.extract(start).mapped();
    by_size_.erase({length, start});
    return length;
  }

  int64_t size_ = 0;
  std::map<int64_t, int64_t> gaps_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

struct Event {
  int moment;
  bool is_end;
  int block;
};

/// In order of time. Within a moment, every start comes before every end.
std::vector<Event> events_of(std::span<const Block> blocks) {
  std::vector<Event> events;
  for (int i = 0; i < blocks.size(); ++i) {
    events.push_back({blocks[i].start, false, i});
    events.push_back({blocks[i].end, true, i});
  }
  std::ranges::sort(events, {}, [](const Event& event) {
    return std::tuple(event.moment, event.is_end, event.block);
  });
  return events;
}

struct Conflicts {
  /// By block, the others that are needed at some same moment.
  std::vector<std::vector<int>> rivals;
  int64_t pairs = 0;
  /// The most bytes that are needed at once, which no layout can beat.
  int64_t peak = 0;
};

/// Nothing if there are more than `most_pairs`.
std::optional<Conflicts> find_conflicts(std::span<const Block> blocks, int64_t most_pairs) {
  Conflicts conflicts{std::vector<std::vector<int>>(blocks.size())};
  std::set<int> live;
  int64_t bytes = 0;
  for (const Event& event : events_of(blocks)) {
    if (event.is_end) {
      live.erase(event.block);
      bytes -= blocks[event.block].bytes;
      continue;
    }
    conflicts.pairs += std::ssize(live);
    if (conflicts.pairs > most_pairs) {
      return std::nullopt;
    }
    for (const int other : live) {
      conflicts.rivals[other].push_back(event.block);
      conflicts.rivals[event.block].push_back(other);
    }
    live.insert(event.block);
    bytes += blocks[event.block].bytes;
    conflicts.peak = std::max(conflicts.peak, bytes);
  }
  return conflicts;
}

/// Puts each block, in the given order, as low as the earlier ones allow.
ArenaLayout stack_up(std::span<const Block> blocks, const Conflicts& conflicts,
                     const std::vector<int>& order) {
  ArenaLayout layout{std::vector<int64_t>(blocks.size(), -1)};
  std::vector<std::pair<int64_t, int64_t>> taken;
  for (const int block : order) {
    taken.clear();
    for (const int rival : conflicts.rivals[block]) {
      if (const int64_t offset = layout.offsets[rival]; offset >= 0) {
        taken.emplace_back(offset, offset + blocks[rival].bytes);
      }
    }
    std::ranges::sort(taken);
    int64_t offset = 0;
    for (const auto& [from, to] : taken) {
      if (from >= offset + blocks[block].bytes) {
        break;
      }
      offset = std::max(offset, to);
    }
    layout.offsets[block] = offset;
    layout.bytes = std::max(layout.bytes, offset + blocks[block].bytes);
  }
  return layout;
}

}  // namespace

ArenaLayout lay_out_in_order(std::span<const Block> blocks) {
  ArenaLayout layout{std::vector<int64_t>(blocks.size())};
  Arena arena;
  for (const Event& event : events_of(blocks)) {
    if (event.is_end) {
      arena.give_back(layout.offsets[event.block], blocks[event.block].bytes);
    } else {
      layout.offsets[event.block] = arena.take(blocks[event.block].bytes);
    }
  }
  layout.bytes = arena.size();
  return layout;
}

ArenaLayout lay_out_tightly(std::span<const Block> blocks) {
  constexpr int kMostRounds = 200;
  // Counted in blocks placed and conflicts looked at.
  const int64_t most_work = 1'000'000 + (16 * std::ssize(blocks));
  ArenaLayout best = lay_out_in_order(blocks);
  const std::optional<Conflicts> conflicts = find_conflicts(blocks, most_work);
  if (!conflicts) {
    return best;
  }
  // The largest go first. After each round, those that reached above the peak move forward.
  std::vector<int> order(blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int block) { return blocks[block].bytes; });
  const int64_t rounds =
      std::clamp<int64_t>(most_work / (conflicts->pairs + std::ssize(blocks) + 1), 1, kMostRounds);
  for (int64_t round = 0; round < rounds && best.bytes > conflicts->peak; ++round) {
    ArenaLayout layout = stack_up(blocks, *conflicts, order);
    std::ranges::stable_partition(order, [&](int block) {
      return layout.offsets[block] + blocks[block].bytes > conflicts->peak;
    });
    if (layout.bytes < best.bytes) {
      best = std::move(layout);
    }
  }
  return best;
}

}  // namespace kiln::plan
