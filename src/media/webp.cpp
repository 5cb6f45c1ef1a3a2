#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "media/image_formats.h"
#include "support/error.h"

namespace kiln::media {
namespace {

constexpr std::string_view kDamaged = "it is truncated or damaged";

std::string read_exif(const WebPDemuxer* file) {
  std::string exif;
  if (WebPChunkIterator chunks; WebPDemuxGetChunk(file, "EXIF", 1, &chunks) != 0) {
    exif.assign(reinterpret_cast<const char*>(chunks.chunk.bytes), chunks.chunk.size);
    WebPDemuxReleaseChunkIterator(&chunks);
  }
  return exif;
}

}  // namespace

Image decode_webp(std::string_view bytes, const ImageRequest& request) {
  const WebPData data{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> file(WebPDemux(&data),
                                                                      &WebPDemuxDelete);
  WebPBitstreamFeatures features;
  if (!file || WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK) {
    fail("{}", kDamaged);
  }
  if (features.has_animation != 0) {
    fail("it is an animation; expected one picture");
  }
  Array rgba(DType::UInt8, {features.height, features.width, 4});
  if (WebPDecodeRGBAInto(data.bytes, data.size, rgba.values<uint8_t>().data(), rgba.byte_size(),
                         4 * features.width) == nullptr) {
    fail("{}", kDamaged);
  }
  return {from_rgba(rgba, request.channels), read_exif(file.get())};
}

}  // namespace kiln::media
