#include "plan/sweep/band_sweep.h"

#include <algorithm>

namespace kiln::plan {
namespace {

class SweepWriter {
 public:
  SweepWriter(Plan& plan, const Chain& chain, const Bands& bands)
      : plan_(plan),
        chain_(chain),
        bands_(bands),
        over_images_{plan.new_symbol("image", {0, Bounds::kNone}), chain.layers[0].images},
        over_bands_{plan.new_symbol("band", {0, bands.layout.count() - 1}), bands.layout.count()} {}

  Step write(Steps parts) {
    for (size_t i = 0; i < parts.size(); ++i) {
      auto& kernel = std::get<Kernel>(parts[i].action);
      const std::string name = kernel.name;
      for (const auto& [buffer, window] : bands_.windows) {
        if (window.first_layer == i) {
          open_window(buffer, window, name);
        }
      }
      narrow_to_band(kernel, chain_.layers[i], bands_.layout.frontiers[i]);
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
    return {std::move(over_images_)};
  }

 private:
  View bytes_of(int buffer) const {
    return dense_view(buffer, DType::UInt8, {plan_.buffers[buffer].bytes});
  }

  void copy(const View& from, const View& to, const std::string& name) {
    over_bands_.body.push_back({copy_kernel(from, to, name)});
  }

  /// Brings the rows that the previous band left to the start of a window.
  void open_window(int buffer, const RowWindow& window, const std::string& name) {
    plan_.buffers[buffer] = {Buffer::Kind::Temporary, window.bytes};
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

  void narrow_to_band(Kernel& kernel, const RowLayer& layer, const Frontier& frontier) {
    const Dim image = over_images_.count == 1 ? 0 : over_images_.index;
    const Dim band = over_bands_.index + bands_.layout.first_band;
    const auto reached = [&](const Dim& number) {
      return min(max(number * frontier.step + frontier.lead, 0), layer.height);
    };
    const Dim start = plan_.new_symbol("row", {0, layer.height});
    const Dim rows = plan_.new_symbol("rows", {0, std::min(frontier.step, layer.height)});
    over_bands_.body.push_back(
        {AssignDims{{start, rows}, {reached(band - 1), reached(band) - reached(band - 1)}}});

    const auto narrow = [&](View& view, int64_t stride, int64_t span) {
      const bool is_inner = bands_.windows.contains(view.buffer);
      view = sliced(view, {is_inner ? 0 : image, start * stride, 0, 0},
                    {1, (rows - 1) * stride + span, view.shape[2], view.shape[3]});
      if (is_inner) {
        const BandLayout::Written& written = bands_.layout.written.at(view.buffer);
        const Dim top = band * written.frontier.step + written.frontier.lead - written.window;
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
  Sweep over_images_;
  Sweep over_bands_;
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

Step make_sweep(Plan& plan, std::span<const Step> steps, const Chain& chain, const Bands& bands) {
  return SweepWriter(plan, chain, bands).write(with_fills_split(steps));
}

}  // namespace kiln::plan
