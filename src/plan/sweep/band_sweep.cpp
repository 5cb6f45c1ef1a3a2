// Threads each take a part of the rows, and run all its bands with windows of their own. The few
// rows that two parts need are computed by both.

#include "plan/sweep/band_sweep.h"

#include <algorithm>

#include "support/integers.h"

namespace kiln::plan {
namespace {

class SweepWriter {
 public:
  SweepWriter(Plan& plan, const Chain& chain, const Bands& bands, bool is_shared)
      : plan_(plan),
        chain_(chain),
        bands_(bands),
        height_(chain.layers.back().height),
        over_images_{plan.new_symbol("image", {0, Bounds::kNone}), chain.layers[0].images},
        image_(over_images_.count == 1 ? 0 : over_images_.index),
        bottom_(height_),
        first_band_(bands.layout.first_band) {
    if (is_shared) {
      share_rows();
    } else {
      over_bands_ = {plan.new_symbol("band", {0, bands.layout.count() - 1}), bands.layout.count()};
    }
  }

  Step write(Steps parts) {
    for (size_t i = 0; i < parts.size(); ++i) {
      auto& kernel = std::get<Kernel>(parts[i].action);
      const std::string name = kernel.name;
      for (const auto& [buffer, window] : bands_.windows) {
        if (window.first_layer == i) {
          open_window(buffer, window, name);
        }
      }
      narrow_to_band(kernel, i);
      over_bands_.body.push_back(std::move(parts[i]));
      for (const auto& [buffer, window] : bands_.windows) {
        if (window.last_layer == i && parking_.contains(buffer)) {
          const int64_t kept_from = window.bytes - window.carried_bytes;
          copy(sliced(bytes_of(buffer), {kept_from}, {window.carried_bytes}), parking_.at(buffer),
               name);
        }
      }
    }
    for (const auto& [buffer, written] : bands_.layout.written) {
      const auto window = bands_.windows.find(buffer);
      if (window == bands_.windows.end() || window->second.is_resident) {
        over_images_.kept.push_back(dense_view(buffer, DType::UInt8, {}));
      }
    }
    over_images_.body.push_back({std::move(over_bands_)});
    if (!share_) {
      return {std::move(over_images_)};
    }
    share_->kept = over_images_.kept;
    share_->body.push_back({std::move(over_images_)});
    return {std::move(*share_)};
  }

 private:
  /// How many rows something that moves with `frontier` advances for one of the last layer.
  int64_t rate_of(const Frontier& frontier) const {
    return frontier.step / bands_.layout.frontiers.back().step;
  }

  Dim assign(Steps& steps, const std::string& name, Bounds bounds, const Dim& value) {
    Dim symbol = plan_.new_symbol(name, bounds);
    steps.push_back({AssignDims{{symbol}, {value}}});
    return symbol;
  }

  /// Limits the images, the rows and the bands to those of a thread's part.
  void share_rows() {
    const BandLayout& layout = bands_.layout;
    const Dim begin = plan_.new_symbol("begin", {0, Bounds::kNone});
    const Dim end = plan_.new_symbol("end", {0, Bounds::kNone});
    share_ = {begin, end, over_images_.count * height_};
    if (over_images_.count != 1) {
      image_ = floor_div(begin, height_) + over_images_.index;
      over_images_.count = ceil_div(end, height_) - floor_div(begin, height_);
    }
    Steps& steps = over_images_.body;
    top_ = assign(steps, "top", {0, height_}, max(begin - (image_ * height_), 0));
    bottom_ = assign(steps, "bottom", {0, height_}, min(end - (image_ * height_), height_));

    lowest_rows_ = find_lowest_rows(chain_.layers, layout);
    int64_t earliest = layout.first_band;
    int64_t overhang = INT32_MIN;
    for (size_t i = 0; i < lowest_rows_.size(); ++i) {
      const Frontier& frontier = layout.frontiers[i];
      earliest = std::min(earliest, floor_div(lowest_rows_[i] - frontier.lead, frontier.step) + 1);
      overhang = std::max(
          overhang, ceil_div(chain_.layers[i].height - frontier.lead, rate_of(frontier)) - height_);
    }
    first_band_ = layout.first_band + (min(top_, 1) * (earliest - layout.first_band));
    const Dim last_band = ceil_div(bottom_ - top_ + overhang, layout.frontiers.back().step);
    const int64_t most = layout.end_band - earliest;
    over_bands_ = {plan_.new_symbol("band", {0, most - 1}), last_band + 1 - first_band_};
  }

  /// The first row that a layer makes in the image at hand, and the one after its last.
  std::pair<Dim, Dim> limits_of(size_t layer) {
    const int64_t height = chain_.layers[layer].height;
    if (!share_) {
      return {0, height};
    }
    const Frontier& frontier = bands_.layout.frontiers[layer];
    const Dim lowest = (top_ * rate_of(frontier)) + lowest_rows_[layer];
    const Dim highest = (bottom_ * rate_of(frontier)) + frontier.lead - frontier.step;
    // The first part and the last take whatever lies beyond them.
    const Dim first = min(max(lowest, 0), min(top_, 1) * height);
    const Dim end = max(min(highest, height), max(bottom_ + 1 - height_, 0) * height);
    return {assign(over_images_.body, "first", {0, height}, first),
            assign(over_images_.body, "last", {0, height}, end)};
  }

  View bytes_of(int buffer) const {
    return dense_view(buffer, DType::UInt8, {plan_.buffers[buffer].bytes});
  }

  void copy(const View& from, const View& to, const std::string& name) {
    over_bands_.body.push_back({copy_kernel(from, to, name)});
  }

  /// Brings the rows that the previous band left to the start of a window.
  void open_window(int buffer, const RowWindow& window, const std::string& name) {
    plan_.buffers[buffer] = {share_ ? Buffer::Kind::Private : Buffer::Kind::Temporary,
                             window.bytes};
    const View whole = bytes_of(buffer);
    if (window.is_resident) {
      // In pieces that do not overlap.
      const int64_t step = window.bytes - window.carried_bytes;
      for (int64_t done = 0; done < window.carried_bytes; done += step) {
        const Shape piece{std::min(step, window.carried_bytes - done)};
        copy(sliced(whole, {done + step}, piece), sliced(whole, {done}, piece), name);
      }
    } else if (window.carried_bytes > 0) {
      const View parked = parking_[buffer] =
          plan_.add_temporary(DType::UInt8, {window.carried_bytes});
      over_images_.kept.push_back(parked);
      copy(parked, sliced(whole, {0}, parked.shape), name);
    }
  }

  void narrow_to_band(Kernel& kernel, size_t number) {
    const RowLayer& layer = chain_.layers[number];
    const Frontier& frontier = bands_.layout.frontiers[number];
    const Dim band = over_bands_.index + first_band_;
    const std::pair<Dim, Dim> limits = limits_of(number);
    const auto front = [&](const Frontier& moving, const Dim& after) {
      return (after * moving.step) + moving.lead + (top_ * rate_of(moving));
    };
    const auto reached = [&](const Dim& after) {
      return min(max(front(frontier, after), limits.first), limits.second);
    };
    const Dim start = plan_.new_symbol("row", {0, layer.height});
    const Dim rows = plan_.new_symbol("rows", {0, std::min(frontier.step, layer.height)});
    over_bands_.body.push_back(
        {AssignDims{{start, rows}, {reached(band - 1), reached(band) - reached(band - 1)}}});

    const auto narrow = [&](View& view, int64_t stride, int64_t span) {
      const bool is_inner = bands_.windows.contains(view.buffer);
      view = sliced(view, {is_inner ? 0 : image_, start * stride, 0, 0},
                    {1, (rows - 1) * stride + span, view.shape[2], view.shape[3]});
      if (is_inner) {
        const BandLayout::Written& written = bands_.layout.written.at(view.buffer);
        const Dim top = front(written.frontier, band) - written.window;
        view.offset = view.offset - top * written.pitch;
      }
    };
    for (View* view : result_views(kernel)) {
      narrow(*view, 1, 1);
    }
    if (kernel.anchor != nullptr) {
      const RowAccess& source = layer.inputs.end()[-static_cast<int>(kernel.inputs.size())];
      narrow(kernel.inputs[0], source.stride, source.span);
    }
  }

  Plan& plan_;
  const Chain& chain_;
  const Bands& bands_;
  int64_t height_;
  std::optional<Share> share_;
  Sweep over_images_;
  Sweep over_bands_;
  /// The image at hand, and the rows of the last layer that are made in it. Band 0 begins at the
  /// top.
  Dim image_;
  Dim top_;
  Dim bottom_;
  Dim first_band_;
  /// By layer, where rows are shared.
  std::vector<int64_t> lowest_rows_;
  /// By window that is not resident, where its carried rows wait for the next band.
  std::map<int, View> parking_;
};

}  // namespace

Steps with_fills_split(std::span<const Step> steps) {
  Steps result;
  for (const Step& step : steps) {
    const auto* fill = std::get_if<Kernel>(&step.action);
    if (fill == nullptr || fill->algorithm != Algorithm::Fill) {
      result.push_back(step);
      continue;
    }
    for (const View& border : fill->outputs) {
      result.push_back({Kernel{Algorithm::Fill, fill->name, nullptr, fill->inputs, {border}}});
    }
  }
  return result;
}

Step make_sweep(Plan& plan, std::span<const Step> steps, const Chain& chain, const Bands& bands,
                const Options& options) {
  return SweepWriter(plan, chain, bands, is_shared(chain, options)).write(with_fills_split(steps));
}

}  // namespace kiln::plan
