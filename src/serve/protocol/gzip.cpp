#include "serve/protocol/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <memory>
#include <new>

#include "serve/status.h"
#include "support/error.h"

namespace kiln::serve {

std::string gunzip(std::string_view bytes, int64_t limit) {
  constexpr int kWithEitherHeader = 32;
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(bytes.data()),
                  .avail_in = static_cast<uInt>(bytes.size())};
  if (inflateInit2(&stream, MAX_WBITS + kWithEitherHeader) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  std::string text;
  std::array<char, 1 << 14> block;
  for (int status = Z_OK; status != Z_STREAM_END || stream.avail_in > 0;) {
    if (status == Z_STREAM_END) {
      inflateReset(&stream);  // A file may have several members.
    }
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) {
      fail("the request's gzip data is truncated or damaged");
    }
    text.append(block.data(), block.size() - stream.avail_out);
    if (std::ssize(text) > limit) {
      refuse(Code::ResourceExhausted,
             "unpacked, the request exceeds {} bytes; see --max_request_bytes", limit);
    }
  }
  return text;
}

std::string unpack_message(std::string message, int64_t limit) {
  // gRPC does not tell. But as protobuf, gzip's first byte is no valid tag, and zlib's is that of a
  // field 15, which no request has.
  const bool is_packed = message.starts_with('\x1f') || message.starts_with('\x78');
  return is_packed ? gunzip(message, limit) : std::move(message);
}

}  // namespace kiln::serve
