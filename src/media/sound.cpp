#include "media/sound.h"

#include <ogg/ogg.h>
#include <sndfile.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <new>
#include <vector>

#include "support/error.h"
#include "support/limits.h"

namespace kiln::media {
namespace {

bool is_wav(std::string_view bytes) {
  return bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WAVE";
}

bool is_aiff(std::string_view bytes) {
  return bytes.size() >= 12 && bytes.starts_with("FORM") && bytes.substr(8, 3) == "AIF";
}

/// Whether the samples' chunk in a WAV or AIFF file claims more bytes than there are.
bool has_short_chunk(std::string_view bytes) {
  // A program that writes to a pipe cannot go back, and leaves a size of about 2 or 4 GB.
  constexpr uint32_t kUnknownSize = 0x7f000000;
  const bool is_big_endian = is_aiff(bytes);
  for (size_t start = 12; start + 8 <= bytes.size();) {
    uint32_t size = 0;
    bytes.copy(reinterpret_cast<char*>(&size), sizeof(size), start + 4);
    size = is_big_endian ? __builtin_bswap32(size) : size;
    if (bytes.substr(start, 4) == (is_big_endian ? "SSND" : "data")) {
      return size < kUnknownSize && start + 8 + size > bytes.size();
    }
    start += 8 + size_t{size} + (size % 2);
  }
  return false;
}

/// Whether an Ogg file is one stream, all of whose pages are there and pass their checksums.
bool is_whole_stream(std::string_view bytes) {
  ogg_sync_state state;
  ogg_sync_init(&state);
  const std::unique_ptr<ogg_sync_state, decltype(&ogg_sync_clear)> owner(&state, &ogg_sync_clear);
  char* buffer = ogg_sync_buffer(&state, std::ssize(bytes));
  if (buffer == nullptr) {
    throw std::bad_alloc();
  }
  ogg_sync_wrote(&state, bytes.copy(buffer, bytes.size()));
  ogg_page page;
  for (int64_t number = 0; ogg_sync_pageout(&state, &page) == 1 && ogg_page_pageno(&page) == number;
       ++number) {
    if (ogg_page_eos(&page) != 0) {
      return ogg_sync_pageout(&state, &page) != 1;
    }
  }
  return false;
}

/// libsndfile would take what it can read of these files for the whole.
void require_whole(std::string_view bytes) {
  if (bytes.starts_with("OggS") && !is_whole_stream(bytes)) {
    fail("it is truncated or damaged, or holds several streams");
  }
  if ((is_wav(bytes) || is_aiff(bytes)) && has_short_chunk(bytes)) {
    fail("it is truncated");
  }
}

struct Cursor {
  std::string_view bytes;
  sf_count_t position = 0;
};

Cursor& cursor_of(void* data) {
  return *static_cast<Cursor*>(data);
}

constexpr SF_VIRTUAL_IO kFromMemory = {
    .get_filelen = [](void* data) -> sf_count_t { return std::ssize(cursor_of(data).bytes); },
    .seek = [](sf_count_t offset, int whence, void* data) -> sf_count_t {
      auto& [bytes, position] = cursor_of(data);
      const sf_count_t origin = whence == SEEK_END ? std::ssize(bytes) : position;
      position = std::clamp<sf_count_t>(whence == SEEK_SET ? offset : origin + offset, 0,
                                        std::ssize(bytes));
      return position;
    },
    .read = [](void* target, sf_count_t count, void* data) -> sf_count_t {
      auto& [bytes, position] = cursor_of(data);
      const sf_count_t copied = bytes.copy(static_cast<char*>(target), count, position);
      position += copied;
      return copied;
    },
    .tell = [](void* data) -> sf_count_t { return cursor_of(data).position; },
};

void check_length(int64_t length, int64_t channels) {
  if (length > current_limits().tensor_bytes / channels / size_of(DType::Float32)) {
    fail_past(&Limits::tensor_bytes, fmt::format("a sound of {} samples", length));
  }
}

/// In blocks, since a stream does not state its length.
std::vector<float> read_samples(SNDFILE* file, int64_t channels) {
  constexpr sf_count_t kBlock = 4096;
  std::vector<float> block(kBlock * channels);
  std::vector<float> samples;
  for (sf_count_t count = kBlock; count > 0;) {
    count = sf_readf_float(file, block.data(), kBlock);
    if (sf_error(file) != SF_ERR_NO_ERROR) {
      fail("it is truncated or damaged ({})", sf_strerror(file));
    }
    check_length((std::ssize(samples) / channels) + count, channels);
    samples.insert(samples.end(), block.begin(), block.begin() + (count * channels));
  }
  return samples;
}

}  // namespace

bool is_sound(std::string_view bytes) {
  return is_wav(bytes) || is_aiff(bytes) || bytes.starts_with("fLaC") || bytes.starts_with("OggS");
}

Sound decode_sound(std::string_view bytes) {
  require_whole(bytes);
  Cursor cursor{bytes};
  SF_VIRTUAL_IO access = kFromMemory;
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, decltype(&sf_close)> file(
      sf_open_virtual(&access, SFM_READ, &info, &cursor), &sf_close);
  if (!file) {
    fail("it is truncated, damaged or of an unusual kind ({})", sf_strerror(nullptr));
  }
  if ((info.format & SF_FORMAT_SUBMASK) == SF_FORMAT_MPEG_LAYER_III) {
    fail("it holds MP3 data; expected plain samples");
  }
  const bool states_length = info.frames != SF_COUNT_MAX;
  if (states_length) {
    check_length(info.frames, info.channels);
  }
  const auto samples =
      std::make_shared<std::vector<float>>(read_samples(file.get(), info.channels));
  const int64_t length = std::ssize(*samples) / info.channels;
  if (states_length && length < info.frames) {
    fail("it is truncated or damaged: only {} of its {} samples can be read", length, info.frames);
  }
  if (length == 0) {
    fail("it has no samples");
  }
  return {Array::view(DType::Float32, {length, info.channels}, samples->data(), samples),
          info.samplerate};
}

}  // namespace kiln::media
