#include "support/system/rope.h"

#include <utility>

#include "support/error.h"

namespace kiln {

void Rope::add(Bytes bytes) {
  constexpr size_t kLongestCopied = 4096;
  size_ += bytes.view.size();
  if (bytes.view.size() <= kLongestCopied) {
    tail_ += bytes.view;
    return;
  }
  if (!tail_.empty()) {
    stretches_.push_back(Bytes::from_string(std::exchange(tail_, {})));
  }
  stretches_.push_back(std::move(bytes));
}

void Rope::add(const Rope& other) {
  for (const Bytes& stretch : other.stretches_) {
    add(stretch);
  }
  add(Bytes::from_string(other.tail_));
}

void Rope::pad_to(size_t size) {
  expect(size >= size_, "padding makes nothing shorter");
  tail_.append(size - size_, '\0');
  size_ = size;
}

std::vector<std::string_view> Rope::stretches() const {
  std::vector<std::string_view> views;
  views.reserve(stretches_.size() + 1);
  for (const Bytes& stretch : stretches_) {
    views.push_back(stretch.view);
  }
  views.emplace_back(tail_);
  return views;
}

std::string Rope::joined() const {
  std::string whole;
  whole.reserve(size_);
  for (const std::string_view stretch : stretches()) {
    whole += stretch;
  }
  return whole;
}

Bytes bytes_of(const Array& array) {
  return {{reinterpret_cast<const char*>(array.data()), array.byte_size()},
          std::make_shared<const Array>(array)};
}

}  // namespace kiln
