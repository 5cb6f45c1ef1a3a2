// The scheduler's strings and routines. Kernels move a string as a handle; see runtime/text/text.h.

#include <algorithm>
#include <cstring>

#include "plan/schedule/scheduler.h"
#include "runtime/core/abi.h"
#include "support/error.h"

namespace kiln::plan {
namespace {

/// The number of the slot of the table that is state `end`, or of the first slot after all tables.
int64_t tables_before(const Graph& graph, size_t end) {
  return std::ranges::count(std::span(graph.states).first(end), StateKind::Table, &State::kind);
}

}  // namespace

View Scheduler::add_constant_strings(const Array& strings) {
  Array handles(DType::UInt64, strings.shape());
  for (int64_t i = 0; i < strings.size(); ++i) {
    const std::string_view text = strings.string_at(i);
    if (text.empty()) {
      continue;
    }
    const auto [entry, is_new] =
        text_handles_.try_emplace(text, (texts_.size() << 32) | (text.size() << 1) | 1);
    texts_ += is_new ? text : "";
    if (texts_.size() > INT32_MAX) {
      fail("the model's constant strings take over 2 GB");
    }
    handles.values<uint64_t>()[i] = entry->second;
  }
  View view = plan_.add_weights(handles);
  view.dtype = DType::String;
  return view;
}

View Scheduler::take_strings(const View& given) {
  View handles = plan_.add_temporary(DType::String, given.shape);
  add_call({.routine = Routine::TakeStrings, .origin = name_}, nullptr, {given}, {handles});
  return handles;
}

void Scheduler::give_strings(const View& handles, Port& output) {
  if (!is_static(output.type.shape)) {
    const View room = plan_.add_temporary(DType::UInt8, {handles.size() * sizeof(kiln_string)});
    output.view = dense_view(room.buffer, DType::String, handles.shape);
  }
  add_call({Routine::GiveStrings}, nullptr, {handles}, {output.view});
}

void Scheduler::add_call(const op::RuntimeCall& call, const Node* node, std::vector<View> inputs,
                         std::vector<View> outputs) {
  const Graph& graph = plan_.graph;
  const kiln_routine_call head{.first_slot = tables_before(graph, graph.states.size()),
                               .table_slot = call.table < 0 ? -1 : tables_before(graph, call.table),
                               .input_count = std::ssize(inputs),
                               .output_count = std::ssize(outputs),
                               .measures = call.measures ? 1 : 0,
                               .setting_count = std::ssize(call.settings)};
  // A message has room for little more, and the end of a node's name says the most.
  constexpr size_t kLongestName = 64;
  const auto end_of = [](const std::string& name) {
    return name.size() <= kLongestName ? name : "..." + name.substr(name.size() - kLongestName);
  };
  std::string bytes(reinterpret_cast<const char*>(&head), sizeof(head));
  bytes.append(reinterpret_cast<const char*>(call.settings.data()), 8 * call.settings.size());
  bytes += node == nullptr || name_.empty() ? "" : fmt::format("node '{}': ", end_of(name_));
  bytes += call.origin.empty() ? "" : fmt::format("input '{}', ", end_of(call.origin));
  bytes.resize((bytes.size() / 8 * 8) + 8);
  const View described =
      plan_.add_weights(Array::copy(DType::UInt64, {std::ssize(bytes) / 8}, bytes.data()));

  if (!texts_view_) {
    texts_view_ = plan_.add_weights(Array(DType::UInt64, {1}));
  }
  inputs.insert(inputs.begin(), {described, *texts_view_});
  if (call.table >= 0) {
    outputs.push_back(states_[call.table]);
  }
  add({Kernel{.algorithm = Algorithm::Routine,
              .name = name_,
              .anchor = node,
              .inputs = std::move(inputs),
              .outputs = std::move(outputs),
              .routine = call.routine}});
}

void Scheduler::schedule_call(const Node& node) {
  std::vector<View> inputs;
  std::vector<View> outputs;
  std::ranges::transform(node.inputs, std::back_inserter(inputs),
                         [&](Value input) { return dense_view_of(input); });
  std::ranges::transform(node.results(), std::back_inserter(outputs),
                         [&](Value result) { return destination(result, true); });
  add_call(*node.as<op::RuntimeCall>(), &node, std::move(inputs), std::move(outputs));
}

void Scheduler::finish_strings() {
  plan_.slot_count = tables_before(plan_.graph, plan_.graph.states.size());
  if (texts_view_) {
    plan_.text_slot = plan_.slot_count;
    plan_.slot_count += KILN_TEXT_SLOTS;
    Buffer& buffer = plan_.buffers[texts_view_->buffer];
    buffer.content = Array(DType::UInt64, {(std::ssize(texts_) / 8) + 1});
    buffer.bytes = static_cast<int64_t>(buffer.content.byte_size());
    std::memcpy(buffer.content.data(), texts_.data(), texts_.size());
  }
}

}  // namespace kiln::plan
