#include "import/tensorflow/flow/tensor_arrays.h"

#include <set>

#include "compose/flow/control_flow.h"

namespace kiln::tf {
namespace {

using Lists = std::map<int, TensorList>;

/// Abandons a region that has proved to write more arrays than it carries.
class MoreArraysWritten : public std::exception {};

bool is_same(const TensorList& a, const TensorList& b) {
  return a.rows == b.rows && a.heap == b.heap && a.layout == b.layout;
}

}  // namespace

/// Takes the arrays across the border of one region.
class TensorArrays::Crossing {
 public:
  explicit Crossing(Lists& lists) : lists_(lists), before_(lists) {}

  /// Builds the region, as often as it takes to learn which arrays it writes.
  Items build(FunctionRef<Items()> build_region) {
    while (true) {
      try {
        rewind();
        return unpack(build_region());
      } catch (const MoreArraysWritten&) {
        continue;
      } catch (...) {
        rewind();
        throw;
      }
    }
  }

  void rewind() { lists_ = before_; }

  /// The items, and then the arrays that are carried.
  Items pack(Items items) {
    const size_t known = carried_.size();
    for (const auto& [number, list] : before_) {
      if (!is_same(list, lists_.at(number))) {
        carried_.insert(number);
      }
    }
    if (carried_.size() > known) {
      throw MoreArraysWritten();
    }
    for (const int number : carried_) {
      items.emplace_back(lists_.at(number));
    }
    return items;
  }

  Items unpack(Items items) {
    rewind();
    const auto first = items.end() - std::ssize(carried_);
    auto next = first;
    for (const int number : carried_) {
      lists_[number] = to_list(*next++, "a tensor array that a branch or a loop writes");
    }
    items.erase(first, items.end());
    return items;
  }

 private:
  Lists& lists_;
  const Lists before_;
  std::set<int> carried_;
};

ArrayHandle TensorArrays::add(TensorList list) {
  lists_[count_] = std::move(list);
  return {count_++};
}

TensorList& TensorArrays::at(ArrayHandle array) {
  const auto found = lists_.find(array.number);
  if (found == lists_.end()) {
    fail("the tensor array is used outside the branch or the loop that makes it");
  }
  return found->second;
}

Items TensorArrays::build_if(Builder& b, Value condition, FunctionRef<Items()> if_true,
                             FunctionRef<Items()> if_false) {
  if (condition.constant() != nullptr) {
    return kiln::build_if(b, condition, if_true, if_false);
  }
  Crossing crossing(lists_);
  const auto arm = [&](FunctionRef<Items()> build) {
    crossing.rewind();
    return crossing.pack(build());
  };
  return crossing.build([&] {
    return kiln::build_if(
        b, condition, [&] { return arm(if_true); }, [&] { return arm(if_false); });
  });
}

Items TensorArrays::build_while(Builder& b, const Items& initial,
                                FunctionRef<Value(const Items&)> condition,
                                FunctionRef<Items(const Items&)> body) {
  Crossing crossing(lists_);
  const auto test = [&](const Items& carried) {
    const Items items = crossing.unpack(carried);
    const Lists before = lists_;
    const Value result = condition(items);
    for (const auto& [number, list] : before) {
      if (!is_same(list, lists_.at(number))) {
        fail("a loop's condition writes to a tensor array, which Tensorkiln does not support");
      }
    }
    return result;
  };
  return crossing.build([&] {
    return kiln::build_while(b, crossing.pack(initial), test, [&](const Items& carried) {
      return crossing.pack(body(crossing.unpack(carried)));
    });
  });
}

}  // namespace kiln::tf
