#include "support/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "kiln/named_arrays.h"
#include "support/error.h"
#include "support/function_ref.h"
#include "support/integers.h"
#include "support/limits.h"
#include "support/numbers.h"
#include "support/strings.h"

namespace kiln {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// NumPy's code for each DType, in the enum's order.
constexpr std::array<std::string_view, 14> kTypeCodes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                         "u4", "u8", "f2", "V2", "f4", "f8", "c8"};

struct Header {
  DType dtype = DType::Float32;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<int64_t> shape;
  /// For strings: the bytes of a character, and how many an element has room for.
  int unit = 0;
  int64_t length = 0;
};

std::string_view skip(std::string_view text, std::string_view characters) {
  return text.substr(std::min(text.find_first_not_of(characters), text.size()));
}

/// Reads the Python literals of a header, between which any white space may stand.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  /// Passes over `token` if that comes next.
  bool accept(std::string_view token) {
    skip_space();
    const bool is_next = rest_.starts_with(token);
    rest_.remove_prefix(is_next ? token.size() : 0);
    return is_next;
  }

  void require(std::string_view token) {
    if (!accept(token)) {
      refuse(token);
    }
  }

  std::string_view string() {
    accept("u");  // As from Python 2.
    const std::string_view quote = accept("\"") ? "\"" : "'";
    if (quote == "'") {
      require(quote);
    }
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    require(quote);
    return text;
  }

  bool boolean() {
    if (accept("True")) {
      return true;
    }
    if (!accept("False")) {
      refuse("True or False");
    }
    return false;
  }

  int64_t integer() {
    skip_space();
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) {
      refuse("an extent");
    }
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // As from Python 2.
    return value;
  }

  /// Calls `item` for each one between the brackets. The last may have a comma too.
  void sequence(std::string_view open, std::string_view close, FunctionRef<void()> item) {
    require(open);
    while (!accept(close)) {
      item();
      if (!accept(",")) {
        require(close);
        return;
      }
    }
  }

 private:
  void skip_space() { rest_ = skip(rest_, " \t\n\r\f\v"); }

  [[noreturn]] static void refuse(std::string_view expected) {
    fail("its header is damaged: expected {}", expected);
  }

  std::string_view rest_;
};

void parse_type(Literals& literals, Header& header) {
  if (literals.accept("[")) {
    fail("it holds records; expected plain numbers");
  }
  const std::string_view text = literals.string();
  header.big_endian = text.starts_with('>');
  const std::string_view plain = skip(text, "<>|=");
  if (plain.starts_with('S') || plain.starts_with('U')) {
    header.dtype = DType::String;
    header.unit = plain[0] == 'S' ? 1 : 4;
    header.length = try_parse<int32_t>(plain.substr(1)).value_or(0);
    if (header.length > 0) {
      return;
    }
  }
  const auto* code = std::ranges::find(kTypeCodes, plain);
  if (code == kTypeCodes.end()) {
    fail(
        "its elements have the type '{}'; expected bool, integers, floats, complex64, or strings "
        "of the types S and U",
        text);
  }
  header.dtype = static_cast<DType>(code - kTypeCodes.begin());
}

Header parse_header(std::string_view text) {
  Literals literals(text);
  Header header;
  std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
  literals.sequence("{", "}", [&] {
    const std::string_view key = literals.string();
    literals.require(":");
    if (std::erase(missing, key) == 0) {
      fail("its header has an unknown or repeated key");
    }
    if (key == "descr") {
      parse_type(literals, header);
    } else if (key == "shape") {
      literals.sequence("(", ")", [&] { header.shape.push_back(literals.integer()); });
    } else {
      header.fortran_order = literals.boolean();
    }
  });
  if (!missing.empty()) {
    fail("its header has no '{}'", missing.front());
  }
  return header;
}

std::string_view take(std::string_view& bytes, size_t count) {
  if (bytes.size() < count) {
    fail("it is truncated within its header");
  }
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

Header take_header(std::string_view& bytes) {
  if (!is_npy(bytes)) {
    fail("it is {}; expected a .npy file from numpy.save",
         bytes.empty() ? "empty" : "not a NumPy array");
  }
  const char major_version = take(bytes, kMagic.size() + 2)[kMagic.size()];
  const std::string_view length_bytes = take(bytes, major_version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_bytes.data(), length_bytes.size());
  return parse_header(take(bytes, length));
}

/// Where the file has the element of this row-major index.
int64_t stored_position(const Header& header, int64_t index) {
  if (!header.fortran_order) {
    return index;
  }
  int64_t position = 0;
  for (size_t axis = header.shape.size(); axis-- > 0;) {
    position = (position * header.shape[axis]) + (index % header.shape[axis]);
    index /= header.shape[axis];
  }
  return position;
}

Array from_fortran_order(const Header& header, const char* data) {
  Array array(header.dtype, header.shape);
  const int width = size_of(header.dtype);
  for (int64_t i = 0; i < array.size(); ++i) {
    std::memcpy(array.data() + (i * width), data + (stored_position(header, i) * width), width);
  }
  return array;
}

/// As in NumPy, the NULs at the end of an element only fill it.
Array decode_strings(const Header& header, std::string_view data) {
  const int64_t width = header.unit * header.length;
  std::vector<std::string> texts(element_count(header.shape));
  for (int64_t i = 0; i < std::ssize(texts); ++i) {
    const std::string_view stored = data.substr(stored_position(header, i) * width, width);
    for (int64_t place = 0; header.unit > 1 && place < width; place += header.unit) {
      uint32_t point = 0;
      std::memcpy(&point, &stored[place], sizeof(point));
      texts[i] += to_utf8(header.big_endian ? __builtin_bswap32(point) : point);
    }
    texts[i] += header.unit == 1 ? stored : "";
    texts[i].resize(texts[i].find_last_not_of('\0') + 1);
  }
  return string_vector(texts).reshaped(header.shape);
}

/// The elements as NumPy's type S, each of `length` bytes.
std::string encode_strings(const Array& array, size_t& length) {
  const std::vector<std::string_view> texts = strings_of(array);
  length = 1;
  for (const std::string_view text : texts) {
    length = std::max(length, text.size());
    if (text.ends_with('\0')) {
      fail("a string ends with a NUL, which NumPy's files would lose\nhint: save to a .json file");
    }
  }
  if (array.size() > current_limits().tensor_bytes / length) {
    fail_past(&Limits::tensor_bytes, "an array of strings that are padded to the longest");
  }
  std::string bytes(texts.size() * length, '\0');
  for (size_t i = 0; i < texts.size(); ++i) {
    texts[i].copy(&bytes[i * length], length);
  }
  return bytes;
}

void swap_bytes(Array& array) {
  const size_t width = array.dtype() == DType::Complex64 ? sizeof(float) : size_of(array.dtype());
  for (size_t offset = 0; offset < array.byte_size(); offset += width) {
    std::reverse(array.data() + offset, array.data() + offset + width);
  }
}

Array decode_elements(const Header& header, const Bytes& bytes) {
  const std::string_view data = bytes.view;
  const int64_t count = element_count(header.shape);
  const bool has_strings = header.dtype == DType::String;
  const int64_t width = has_strings ? header.unit * header.length : size_of(header.dtype);
  if (count > std::ssize(data) / width) {
    fail("it is truncated: {} bytes are too few for {}{}", data.size(), name_of(header.dtype),
         list_string(header.shape));
  }
  if (count == 0) {
    return {header.dtype, header.shape};
  }
  if (has_strings) {
    return decode_strings(header, data);
  }
  if (!header.fortran_order && !header.big_endian && header.dtype != DType::Bool) {
    return Array::view(header.dtype, header.shape, data.data(), bytes.owner);
  }
  Array array = header.fortran_order ? from_fortran_order(header, data.data())
                                     : Array::copy(header.dtype, header.shape, data.data());
  if (header.big_endian) {
    swap_bytes(array);
  }
  if (header.dtype == DType::Bool) {
    for (uint8_t& value : array.values<uint8_t>()) {
      value = value != 0 ? 1 : 0;
    }
  }
  return array;
}

/// Runs `decode`, and names the file in any error.
template <typename Decode>
auto naming_errors(std::string_view label, const Decode& decode) {
  try {
    return decode();
  } catch (const Error& error) {
    fail("cannot read {}: {}", label, error.what());
  }
}

class NpyStream {
 public:
  NpyStream(std::function<void(void*, size_t)> read, uint64_t size, std::string label)
      : read_(std::move(read)), left_(size), label_(std::move(label)) {
    // The shortest file has room for the longest form of its header's length.
    std::string start = next_bytes(kMagic.size() + 6);
    uint32_t length = 0;
    const size_t length_bytes = start.size() > kMagic.size() && start[kMagic.size()] == 1 ? 2 : 4;
    if (is_npy(start) && start.size() == kMagic.size() + 6) {
      std::memcpy(&length, &start[kMagic.size() + 2], length_bytes);
    }
    constexpr uint32_t kLongestHeader = 1 << 20;
    start += next_bytes(std::clamp<uint32_t>(length, 2, kLongestHeader) + length_bytes - 4);
    std::string_view rest = start;
    header_ = naming_errors(label_, [&] {
      Header header = take_header(rest);
      if (header.shape.empty()) {
        fail("it holds one number, and no axis of samples");
      }
      element_count(header.shape);
      return header;
    });
  }

  std::optional<Array> operator()() {
    if (next_ == header_.shape[0]) {
      return std::nullopt;
    }
    Header row = header_;
    row.shape.erase(row.shape.begin());
    if (!header_.fortran_order) {
      ++next_;
      return next_array(row);
    }
    // Such a file has a bit of every row at each place.
    whole_ = next_ == 0 ? next_array(header_) : whole_;
    return Array::copy(row.dtype, row.shape,
                       whole_.data() + (next_++ * whole_.byte_size() / header_.shape[0]));
  }

 private:
  std::string next_bytes(uint64_t most) {
    std::string bytes(std::min(most, left_), '\0');
    read_(bytes.data(), bytes.size());
    left_ -= bytes.size();
    return bytes;
  }

  Array next_array(const Header& header) {
    const int64_t width =
        header.dtype == DType::String ? header.unit * header.length : size_of(header.dtype);
    const int64_t count = element_count(header.shape);
    if (count > current_limits().tensor_bytes / width) {
      fail_past(&Limits::tensor_bytes, label_);
    }
    const Bytes bytes = Bytes::from_string(next_bytes(count * width));
    return naming_errors(label_, [&] { return decode_elements(header, bytes); });
  }

  std::function<void(void*, size_t)> read_;
  uint64_t left_;
  std::string label_;
  Header header_;
  int64_t next_ = 0;
  Array whole_;
};

}  // namespace

bool is_npy(std::string_view bytes) {
  return bytes.starts_with(kMagic);
}

Array decode_npy(const Bytes& bytes, std::string_view label) {
  return naming_errors(label, [&] {
    std::string_view data = bytes.view;
    const Header header = take_header(data);
    return decode_elements(header, {data, bytes.owner});
  });
}

std::function<std::optional<Array>()> stream_npy(std::function<void(void*, size_t)> read,
                                                 uint64_t size, std::string label) {
  return NpyStream(std::move(read), size, std::move(label));
}

std::string encode_npy(const Array& array) {
  size_t length = 0;
  const std::string strings = array.dtype() == DType::String ? encode_strings(array, length) : "";
  std::string header = fmt::format(
      "{{'descr': '{}', 'fortran_order': False, 'shape': (",
      length > 0 ? fmt::format("|S{}", length)
                 : fmt::format("<{}", kTypeCodes.at(static_cast<size_t>(array.dtype()))));
  for (const int64_t extent : array.shape()) {
    header += fmt::format("{},", extent);
  }
  header += ")}";
  // Spaces and a newline bring the data to a multiple of 64 bytes.
  constexpr int64_t kPreamble = kMagic.size() + 4;
  header.resize(round_up(kPreamble + std::ssize(header) + 1, 64) - kPreamble, ' ');
  header.back() = '\n';

  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  file += header;
  file += length > 0
              ? strings
              : std::string_view(reinterpret_cast<const char*>(array.data()), array.byte_size());
  return file;
}

Bytes read_tensor_file(const std::string& path) {
  constexpr int64_t kRoomForHeaders = 1 << 20;
  return read_file(path, [&](uint64_t size) {
    if (static_cast<int64_t>(size) - kRoomForHeaders > current_limits().tensor_bytes) {
      fail_past(&Limits::tensor_bytes, fmt::format("the file '{}'", path));
    }
  });
}

Array read_npy(const std::string& path) {
  // A view would be aligned only as the file's header leaves it.
  const Array view = decode_npy(read_tensor_file(path), fmt::format("'{}'", path));
  return Array::copy(view.dtype(), view.shape(), view.data());
}

}  // namespace kiln
