#include "plan/memory/place_buffers.h"

#include <algorithm>
#include <unordered_map>

#include "plan/ir/timeline.h"
#include "plan/memory/arena_layout.h"
#include "support/integers.h"

namespace kiln::plan {
namespace {

int64_t padded_bytes(const Buffer& buffer, int64_t alignment) {
  return round_up(std::max<int64_t>(buffer.bytes.bounds().upper, 1), alignment);
}

void place_fixed_buffers(Plan& plan, const Timeline& timeline, int64_t alignment) {
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    Buffer& buffer = plan.buffers[i];
    if (buffer.kind == Buffer::Kind::State) {
      buffer.place = plan.state_bytes;
      plan.state_bytes += padded_bytes(buffer, alignment);
    } else if (buffer.kind != Buffer::Kind::Input && buffer.kind != Buffer::Kind::Output) {
      buffer.place = -1;
    }
  }
  // Weights lie in the order of their first use, so that running the model streams through them.
  std::vector<std::pair<int, size_t>> order;
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    if (plan.buffers[i].kind == Buffer::Kind::Weights && !timeline.uses[i].touches.empty()) {
      order.emplace_back(timeline.uses[i].start(), i);
    }
  }
  std::ranges::sort(order);
  for (const auto& [start, index] : order) {
    plan.buffers[index].place = plan.weight_bytes;
    plan.weight_bytes += padded_bytes(plan.buffers[index], alignment);
  }
}

void place_temporaries(Plan& plan, const Timeline& timeline, const Options& options) {
  std::vector<Buffer*> buffers;
  std::vector<Block> blocks;
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const Timeline::Use& use = timeline.uses[i];
    if (plan.buffers[i].kind == Buffer::Kind::Temporary && !use.touches.empty()) {
      buffers.push_back(&plan.buffers[i]);
      blocks.push_back({padded_bytes(plan.buffers[i], options.alignment), use.start(), use.end});
    }
  }
  const ArenaLayout layout =
      options.favours_size ? lay_out_tightly(blocks) : lay_out_in_order(blocks);
  for (size_t i = 0; i < buffers.size(); ++i) {
    buffers[i]->place = plan.state_bytes + layout.offsets[i];
  }
  // The last term is what a kernel may read past the last temporary.
  plan.arena_bytes = plan.state_bytes + layout.bytes + options.alignment;
}

void place_private_buffers(Plan& plan, Share& share, int64_t alignment) {
  for_each_list(share.body, [&](Steps& steps) {
    for (Step& step : steps) {
      for (const View* view : views_of(step)) {
        Buffer& buffer = plan.buffers[view->buffer];
        if (buffer.kind == Buffer::Kind::Private && buffer.place < 0) {
          buffer.place = share.private_bytes;
          share.private_bytes += padded_bytes(buffer, alignment);
        }
      }
    }
  });
  share.private_bytes += alignment;
}

void assign_slots(Plan& plan, const Timeline& timeline) {
  std::vector<std::vector<Buffer*>> starting(timeline.moments.size());
  std::vector<std::vector<Buffer*>> ending(timeline.moments.size());
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    if (plan.buffers[i].kind == Buffer::Kind::Growing && !timeline.uses[i].touches.empty()) {
      starting[timeline.uses[i].start()].push_back(&plan.buffers[i]);
      ending[timeline.uses[i].end].push_back(&plan.buffers[i]);
    }
  }
  std::vector<int64_t> free_slots;
  for (size_t now = 0; now < timeline.moments.size(); ++now) {
    for (Buffer* buffer : starting[now]) {
      if (free_slots.empty()) {
        free_slots.push_back(plan.slot_count++);
      }
      buffer->place = free_slots.back();
      free_slots.pop_back();
    }
    for (const Buffer* buffer : ending[now]) {
      free_slots.push_back(buffer->place);
    }
  }
}

/// Reserves each Growing buffer before the first step that touches it.
void add_reservations(Plan& plan, const Timeline& timeline) {
  std::unordered_map<const Step*, std::vector<int>> starting;
  for (int i = 0; i < plan.buffers.size(); ++i) {
    const Buffer& buffer = plan.buffers[i];
    if (buffer.kind == Buffer::Kind::Growing && !buffer.is_resized && buffer.place >= 0) {
      starting[timeline.moments[timeline.uses[i].start()].step].push_back(i);
    }
  }
  for_each_list(plan.steps, [&](Steps& steps) {
    Steps result;
    for (Step& step : steps) {
      if (const auto entry = starting.extract(&step)) {
        for (const int buffer : entry.mapped()) {
          result.push_back({Reserve{buffer, plan.buffers[buffer].bytes}});
        }
      }
      result.push_back(std::move(step));
    }
    steps = std::move(result);
  });
}

}  // namespace

void place_buffers(Plan& plan, const Options& options) {
  const Timeline timeline(plan);
  place_fixed_buffers(plan, timeline, options.alignment);
  place_temporaries(plan, timeline, options);
  for (const Timeline::Moment& moment : timeline.moments) {
    if (auto* share = moment.step != nullptr ? std::get_if<Share>(&moment.step->action) : nullptr) {
      place_private_buffers(plan, *share, options.alignment);
    }
  }
  assign_slots(plan, timeline);
  add_reservations(plan, timeline);
}

}  // namespace kiln::plan
