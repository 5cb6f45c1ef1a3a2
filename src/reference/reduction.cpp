#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/evaluate.h"
#include "reference/wide.h"
#include "reference/window.h"
#include "support/error.h"

namespace kiln::reference {
namespace {

template <typename Wide>
Wide identity(Combiner combiner, DType dtype) {
  return load_all<Wide>(identity_of(combiner, dtype))[0];
}

/// Visits each line of elements along `axis`, in the row-major order of the other axes.
void for_each_line(const Extents& shape, int axis, FunctionRef<void(int64_t, Run)> visit) {
  const int64_t outer = count_between(shape, 0, axis);
  const int64_t inner = count_between(shape, axis + 1, shape.size());
  for (int64_t line = 0; line < outer * inner; ++line) {
    visit(line, {(line / inner * shape[axis] * inner) + (line % inner), inner, shape[axis]});
  }
}

/// Lets `transform` change each row along the last axis of a float tensor.
Array map_rows(const Call& call, FunctionRef<void(std::span<double>)> transform) {
  Array result = call.new_result();
  std::vector<double> values = load_all<double>(call.inputs[0]);
  for (int64_t start = 0; start < result.size(); start += result.shape().back()) {
    transform(std::span(values).subspan(start, result.shape().back()));
  }
  store_all(result, values);
  return result;
}

}  // namespace

Array compute(const op::Pool& op, const Call& call) {
  const Array& input = call.inputs[0];
  Array result = call.new_result();
  if (result.size() == 0) {
    return result;
  }
  const int64_t channels = result.shape().back();
  with_wide_type(input.dtype(), [&]<typename Wide>(Wide) {
    const std::vector<Wide> values = load_all<Wide>(input);
    std::vector<Wide> totals(result.size(), identity<Wide>(op.combiner, input.dtype()));
    Extents counts(result.size() / channels, 0);
    const auto add_tap = [&](int64_t /*tap*/, int64_t output_pixel, int64_t input_pixel) {
      ++counts[output_pixel];
      for (int64_t channel = 0; channel < channels; ++channel) {
        Wide& total = totals[(output_pixel * channels) + channel];
        total = combine(op.combiner, total, values[(input_pixel * channels) + channel]);
      }
    };
    for_each_tap(op.window, call.symbols, result.shape(), input.shape(), add_tap);
    if (op.combiner == Combiner::Mean) {
      for (int64_t i = 0; i < result.size(); ++i) {
        totals[i] = mean_of(totals[i], counts[i / channels]);
      }
    }
    store_all(result, totals);
  });
  return result;
}

Array compute(const op::Reduce& op, const Call& call) {
  const Array& input = call.inputs[0];
  Array result = call.new_result();
  if (result.size() == 0) {
    return result;
  }
  with_wide_type(input.dtype(), [&]<typename Wide>(Wide) {
    const std::vector<Wide> values = load_all<Wide>(input);
    std::vector<Wide> totals(result.size(), identity<Wide>(op.combiner, input.dtype()));
    // An element belongs to the total that broadcasting the result would put in its place.
    Walk targets = Walk::broadcasting(result.shape(), input.shape());
    for (int64_t done = 0; done < input.size();) {
      const Run run = targets.next(input.size());
      for (int64_t i = 0; i < run.count; ++i) {
        Wide& total = totals[run.offset + (i * run.stride)];
        total = combine(op.combiner, total, values[done++]);
      }
    }
    if (op.combiner == Combiner::Mean) {
      for (Wide& total : totals) {
        total = mean_of(total, input.size() / result.size());
      }
    }
    store_all(result, totals);
  });
  return result;
}

Array compute(const op::ArgReduce& op, const Call& call) {
  const Array& input = call.inputs[0];
  Array result = call.new_result();
  with_wide_type(input.dtype(), [&]<typename Wide>(Wide) {
    std::vector<Wide> values(input.shape()[op.axis]);
    const Wide worst = identity<Wide>(op.combiner, input.dtype());
    for_each_line(input.shape(), op.axis, [&](int64_t line, Run run) {
      load(input, run, values.data());
      Wide best = worst;
      int64_t where = 0;
      for (int64_t i = 0; i < run.count; ++i) {
        if (op.combiner == Combiner::Min ? values[i] < best : values[i] > best) {
          best = values[i];
          where = i;
        }
      }
      result.values<int64_t>()[line] = where;
    });
  });
  return result;
}

Array compute(const op::Scan& op, const Call& call) {
  const Array& input = call.inputs[0];
  Array result = call.new_result();
  with_wide_type(input.dtype(), [&]<typename Wide>(Wide) {
    std::vector<Wide> values = load_all<Wide>(input);
    const Wide start = identity<Wide>(op.combiner, input.dtype());
    for_each_line(input.shape(), op.axis, [&](int64_t /*line*/, Run run) {
      Wide total = start;
      for (int64_t i = 0; i < run.count; ++i) {
        Wide& value = values[run.offset + ((op.reverse ? run.count - 1 - i : i) * run.stride)];
        const Wide next = combine(op.combiner, total, value);
        value = op.exclusive ? total : next;
        total = next;
      }
    });
    store_all(result, values);
  });
  return result;
}

Array compute(const op::Softmax& op, const Call& call) {
  return map_rows(call, [&](std::span<double> row) {
    const double largest = *std::ranges::max_element(row);
    double sum = 0;
    for (double& value : row) {
      value -= largest;
      sum += std::exp(value);
    }
    for (double& value : row) {
      value = op.logarithm ? value - std::log(sum) : std::exp(value) / sum;
    }
  });
}

Array compute(const op::LayerNorm& op, const Call& call) {
  return map_rows(call, [&](std::span<double> row) {
    const auto count = static_cast<double>(row.size());
    const double mean = std::accumulate(row.begin(), row.end(), 0.0) / count;
    double squares = 0;
    for (double& value : row) {
      value -= mean;
      squares += value * value;
    }
    const double deviation = std::sqrt((squares / count) + op.epsilon);
    for (double& value : row) {
      value /= deviation;
    }
  });
}

std::vector<Array> compute(const op::TopK& op, const Call& call) {
  const Array& input = call.inputs[0];
  const int64_t extent = input.shape().back();
  const int64_t k = call.symbols.evaluate(op.k);
  const int64_t skipped = call.symbols.evaluate(op.skipped);
  if (skipped + k > extent) {
    fail("cannot take the largest {} of {} values", skipped + k, extent);
  }
  Array largest = call.new_result(0);
  Array indices = call.new_result(1);
  with_wide_type(input.dtype(), [&]<typename Wide>(Wide) {
    std::vector<Wide> values(extent);
    std::vector<int32_t> order(extent);
    const auto is_larger = [&](int32_t a, int32_t b) {
      return values[a] > values[b] || (is_nan(values[b]) && !is_nan(values[a]));
    };
    const auto comes_first = [&](int32_t a, int32_t b) {
      return a < b ? !is_larger(b, a) : is_larger(a, b);
    };
    for_each_line(input.shape(), input.rank() - 1, [&](int64_t line, Run run) {
      load(input, run, values.data());
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + skipped + k, order.end(), comes_first);
      for (int64_t i = 0; i < k; ++i) {
        indices.values<int32_t>()[(line * k) + i] = order[skipped + i];
        store(largest, (line * k) + i, 1, &values[order[skipped + i]]);
      }
    });
  });
  return {largest, indices};
}

}  // namespace kiln::reference
