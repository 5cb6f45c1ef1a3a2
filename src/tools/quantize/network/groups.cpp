#include "tools/quantize/network/groups.h"

#include <algorithm>
#include <map>

#include "tools/quantize/network/disjoint_sets.h"

namespace kiln::quantizer {
namespace {

/// A value that is moved into another tensor.
struct Link {
  /// When the two then share a group. If they do not, the value is rescaled on its way.
  enum class Ties : uint8_t { Always, UnlessPrescribed, IfUnshared };

  int from;
  int to;
  Ties ties;
  /// The entry of `Groups` that names the destination, if any.
  int* entry = nullptr;
};

class Finder {
 public:
  explicit Finder(const Network& network) : network_(network), sets_(network.tensor_count()) {}

  Groups run() {
    for (const Step& step : network_.steps()) {
      groups_.of_input.emplace_back(step.inputs.size(), -1);
      if (step.code() == Builtin::READ_VARIABLE) {
        variables_.emplace(variable_of(step), step.outputs[0]);
      }
    }
    for (const emit_tflite::Subgraph& subgraph : network_.file().subgraphs) {
      groups_.of_output.emplace_back(subgraph.outputs.size(), -1);
    }
    for (int place = 0; place < std::ssize(network_.steps()); ++place) {
      add_links(network_.steps()[place], groups_.of_input[place]);
    }
    tie();
    number_groups();
    add_sources();
    add_neighbours();
    mark_delicate();
    mark_recurrent();
    return std::move(groups_);
  }

 private:
  bool is_member(int tensor) const {
    return network_.is_real(tensor) && !network_.is_constant(tensor);
  }
  Group& group_of(int tensor) { return groups_.all[groups_.of_tensor[tensor]]; }

  const std::string& variable_of(const Step& access) const {
    return network_.steps()[network_.writer(access.inputs[0])].options.variable;
  }

  void link(int from, int to, Link::Ties ties, int* entry = nullptr) {
    if (network_.is_real(from) && network_.is_real(to)) {
      links_.push_back({from, to, ties, entry});
    }
  }

  void add_links(const Step& step, std::vector<int>& entries) {
    using enum Link::Ties;
    if (step.code() == Builtin::IF || step.code() == Builtin::WHILE) {
      link_call(step, entries);
    } else if (step.code() == Builtin::READ_VARIABLE) {
      link(step.outputs[0], variables_.at(variable_of(step)), Always);
    } else if (step.code() == Builtin::ASSIGN_VARIABLE && variables_.contains(variable_of(step))) {
      link(step.inputs[1], variables_.at(variable_of(step)), UnlessPrescribed, &entries[1]);
    } else if (step.role() == Role::Move && !step.outputs.empty()) {
      const bool is_merge = step.data.size() > 1 || step.code() == Builtin::FAKE_QUANT;
      const bool is_list = step.code() == Builtin::DYNAMIC_UPDATE_SLICE;
      const Link::Ties ties = is_list ? UnlessPrescribed : IfUnshared;
      for (size_t i = 0; i < step.inputs.size(); ++i) {
        if (std::ranges::count(step.data, step.inputs[i]) > 0) {
          link(step.inputs[i], step.outputs[0], is_merge ? ties : Always, &entries[i]);
        }
      }
    }
  }

  void link_call(const Step& call, std::vector<int>& entries) {
    using enum Link::Ties;
    const bool is_loop = call.code() == Builtin::WHILE;
    const auto [first, second] = call.options.subgraphs;
    const auto inputs_of = [&](int index) {
      return network_.numbers(index, network_.file().subgraphs[index].inputs);
    };
    const std::vector<int> parameters = inputs_of(first);
    const std::vector<int> others = inputs_of(second);
    for (size_t i = 0; i < parameters.size(); ++i) {
      const size_t operand = is_loop ? i : i + 1;
      link(others[i], parameters[i], Always);
      link(call.inputs[operand], parameters[i], UnlessPrescribed, &entries[operand]);
      if (is_loop) {
        link(call.outputs[i], parameters[i], Always);
      }
    }
    for (const int index : is_loop ? std::vector{second} : std::vector{first, second}) {
      const std::vector<int> results =
          network_.numbers(index, network_.file().subgraphs[index].outputs);
      for (size_t i = 0; i < results.size(); ++i) {
        link(results[i], call.outputs[i], UnlessPrescribed, &groups_.of_output[index][i]);
      }
    }
  }

  void tie() {
    for (const Link& each : links_) {
      if (each.ties == Link::Ties::Always && is_member(each.from)) {
        sets_.join(each.from, each.to);
      }
    }
    // A group with a range of its own takes in others only where the range was meant for them.
    std::vector<bool> has_range(network_.tensor_count());
    for (const Step& step : network_.steps()) {
      if (step.traits.result || step.code() == Builtin::FAKE_QUANT) {
        has_range[sets_.find(step.outputs[0])] = true;
      }
    }
    for (const Link& each : links_) {
      const bool is_shared =
          network_.readers(each.from).size() > 1 || network_.is_output(each.from);
      if (each.ties != Link::Ties::Always && is_member(each.from) &&
          !has_range[sets_.find(each.from)] &&
          (!is_shared || each.ties == Link::Ties::UnlessPrescribed)) {
        const bool had_range = has_range[sets_.find(each.to)];
        if (!had_range || is_plain_result(each.from)) {
          sets_.join(each.from, each.to);
          has_range[sets_.find(each.to)] = had_range;
        }
      }
    }
  }

  bool is_plain_result(int tensor) const {
    return network_.writer(tensor) < 0 ||
           network_.steps()[network_.writer(tensor)].role() != Role::Move;
  }

  void number_groups() {
    groups_.of_tensor.resize(network_.tensor_count(), -1);
    for (int tensor = 0; tensor < network_.tensor_count(); ++tensor) {
      if (!is_member(tensor)) {
        continue;
      }
      const int64_t first = sets_.find(tensor);
      if (first == tensor) {
        groups_.of_tensor[tensor] = static_cast<int>(groups_.all.size());
        groups_.all.emplace_back();
      }
      groups_.of_tensor[tensor] = groups_.of_tensor[first];
      group_of(tensor).members.push_back(tensor);
    }
  }

  void add_sources() {
    for (const Link& each : links_) {
      if (each.entry != nullptr) {
        *each.entry = groups_.of_tensor[each.to];
      }
      if (groups_.of_tensor[each.from] != groups_.of_tensor[each.to]) {
        group_of(each.to).sources.push_back(each.from);
      }
    }
    for (int index = 0; index < std::ssize(network_.file().subgraphs); ++index) {
      for (const int input : network_.numbers(index, network_.file().subgraphs[index].inputs)) {
        if (is_member(input) && network_.is_signature(index)) {
          group_of(input).sources.push_back(input);
        }
      }
    }
  }

  void add_neighbours() {
    for (int place = 0; place < std::ssize(network_.steps()); ++place) {
      const Step& step = network_.steps()[place];
      if (step.code() == Builtin::FAKE_QUANT) {
        group_of(step.outputs[0]).trained = {step.options.lowest, step.options.highest};
      }
      if (step.role() == Role::Move) {
        continue;
      }
      for (const int input : step.data) {
        if (is_member(input)) {
          group_of(input).neighbours.push_back(place);
        }
      }
      for (const int output : step.outputs) {
        if (is_member(output)) {
          group_of(output).neighbours.push_back(place);
          group_of(output).sources.push_back(output);
          group_of(output).prescribed = step.traits.result;
        }
      }
    }
  }

  /// From the back, a tensor is delicate if all its readers are. A spectrum on its way to a
  /// logarithm passes through layers, but a variance does not.
  void mark_delicate() {
    enum class Need : uint8_t { None, Root, Logarithm };
    std::vector<Need> needs(network_.tensor_count());
    const auto need_of = [&](const Step& reader, int tensor) {
      if (reader.code() == Builtin::LOG || reader.code() == Builtin::LESS) {
        return Need::Logarithm;
      }
      if (reader.code() == Builtin::RSQRT || reader.code() == Builtin::SQRT ||
          (reader.code() == Builtin::DIV && reader.inputs[1] == tensor)) {
        return std::max(Need::Root, needs[reader.outputs[0]]);
      }
      const Need later = reader.outputs.size() == 1 ? needs[reader.outputs[0]] : Need::None;
      const bool is_barrier = reader.options.activation != emit_tflite::Activation::None ||
                              reader.traits.result ||
                              (reader.role() == Role::Layer && later == Need::Root);
      return is_barrier ? Need::None : later;
    };
    for (size_t place = network_.steps().size(); place-- > 0;) {
      for (const int tensor : network_.steps()[place].outputs) {
        const std::vector<int>& readers = network_.readers(tensor);
        const bool is_compared = std::ranges::all_of(
            readers, [&](int reader) { return network_.steps()[reader].code() == Builtin::LESS; });
        needs[tensor] = is_compared || network_.is_output(tensor) ? Need::None : Need::Logarithm;
        for (const int reader : readers) {
          needs[tensor] = std::min(needs[tensor], need_of(network_.steps()[reader], tensor));
        }
      }
    }
    for (Group& group : groups_.all) {
      group.is_delicate = std::ranges::all_of(
          group.members, [&](int tensor) { return needs[tensor] != Need::None; });
    }
  }

  /// Layers keep their speed, and lists the type that every interpreter can fill and gather.
  void mark_recurrent() {
    std::vector<bool> is_in_cell(network_.tensor_count());
    std::vector<bool> is_body(network_.file().subgraphs.size());
    std::vector<bool> stays_narrow(groups_.all.size());
    for (const Step& step : network_.steps()) {
      is_body[step.options.subgraphs[1]] =
          is_body[step.options.subgraphs[1]] || step.code() == Builtin::WHILE;
      const bool is_narrow =
          step.role() == Role::Layer || step.code() == Builtin::GATHER ||
          step.code() == Builtin::FILL || step.code() == Builtin::DYNAMIC_UPDATE_SLICE ||
          step.code() == Builtin::BATCH_MATMUL || (step.traits.flags & OpTraits::OnlyBytes) != 0;
      for (const std::vector<int>* tensors : {&step.data, &step.outputs}) {
        for (const int tensor : *tensors) {
          if (is_member(tensor)) {
            is_in_cell[tensor] = is_in_cell[tensor] || is_body[step.subgraph] ||
                                 step.code() == Builtin::READ_VARIABLE;
            stays_narrow[groups_.of_tensor[tensor]] =
                stays_narrow[groups_.of_tensor[tensor]] || is_narrow;
          }
        }
      }
    }
    for (size_t number = 0; number < groups_.all.size(); ++number) {
      Group& group = groups_.all[number];
      group.is_recurrent =
          !stays_narrow[number] &&
          std::ranges::any_of(group.members, [&](int tensor) { return is_in_cell[tensor]; });
    }
  }

  const Network& network_;
  DisjointSets sets_;
  /// By name, a tensor that is read from each.
  std::map<std::string, int> variables_;
  std::vector<Link> links_;
  Groups groups_;
};

}  // namespace

Groups find_groups(const Network& network) {
  return Finder(network).run();
}

}  // namespace kiln::quantizer
