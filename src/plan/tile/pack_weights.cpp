#include "plan/tile/pack_weights.h"

#include <algorithm>
#include <type_traits>

#include "support/integers.h"

namespace kiln::plan {
namespace {

template <typename Element>
void pack_matrix(const Element* source, Element* packed, const Packing& packing) {
  const int64_t padded_run = round_up(packing.run, packing.dot_width);
  for (int64_t first = 0; first < packing.columns; first += packing.panel) {
    const int64_t columns = std::min(packing.panel, packing.columns - first);
    const int64_t width = round_up(columns, packing.lanes);
    for (int64_t k = 0; k < packing.runs * packing.run; ++k) {
      const int64_t step = (k / packing.run * padded_run) + (k % packing.run);
      const int64_t member = step % packing.dot_width;
      Element* to = packed + ((step - member) * width) + member;
      const Element* from = source + (k * packing.depth_stride) + (first * packing.column_stride);
      for (int64_t column = 0; column < columns; ++column) {
        to[column * packing.dot_width] = from[column * packing.column_stride];
      }
      if constexpr (std::is_floating_point_v<Element>) {
        const bool is_lone = packing.dot_width == 2 && member == 0 && (k + 1) % packing.run == 0;
        for (int64_t column = 0; is_lone && column < columns; ++column) {
          to[(2 * column) + 1] = to[2 * column] /= 2;
        }
      }
    }
    packed += packing.runs * padded_run * width;
  }
}

template <typename Element>
void pack_all(const Array& source, const std::vector<int64_t>& starts, const Packing& packing,
              Array& packed) {
  for (size_t i = 0; i < starts.size(); ++i) {
    pack_matrix(source.values<Element>().data() + starts[i],
                packed.values<Element>().data() + (i * packing.size()), packing);
  }
}

}  // namespace

int64_t Packing::size() const {
  return runs * round_up(run, dot_width) * round_up(columns, lanes);
}

Array pack_weights(const Array& source, const std::vector<int64_t>& starts,
                   const Packing& packing) {
  Array packed(source.dtype(), {static_cast<int64_t>(starts.size()), packing.size()});
  if (source.dtype() == DType::Float32) {
    pack_all<float>(source, starts, packing, packed);
    return packed;
  }
  switch (size_of(source.dtype())) {
    case 1:
      pack_all<uint8_t>(source, starts, packing, packed);
      break;
    case 2:
      pack_all<uint16_t>(source, starts, packing, packed);
      break;
    case 4:
      pack_all<uint32_t>(source, starts, packing, packed);
      break;
    default:
      pack_all<uint64_t>(source, starts, packing, packed);
  }
  return packed;
}

}  // namespace kiln::plan
