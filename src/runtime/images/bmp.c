#include <string.h>

#include "runtime/images/images.h"

static int64_t number_at(struct kiln_string file, size_t place) {
  int32_t number = 0;
  memcpy(&number, file.data + place, sizeof(number));
  return number;
}

// As in TensorFlow, a value of 8 bits is a grey, whatever the palette says.
void kiln_decode_bmp(struct kiln_job* job, struct kiln_image* image) {
  const struct kiln_string file = kiln_element(job);
  const int64_t bit_fields = 3;
  if (file.size < 34) {
    kiln_reject_image(job, "the BMP file is truncated");
    return;
  }
  const int64_t start = number_at(file, 10);
  const int64_t rows = number_at(file, 22);
  const int64_t bits = number_at(file, 28) & 0xffff;
  const int64_t stored = bits / 8;
  image->width = number_at(file, 18);
  image->height = rows < 0 ? -rows : rows;
  image->channels = image->channels == 0 ? stored : image->channels;
  const int64_t stride = ((image->width * stored) + 3) / 4 * 4;
  if ((bits != 8 && bits != 24 && bits != 32) || image->channels == 2 ||
      (image->channels == 1 && stored != 1) ||
      (number_at(file, 30) != 0 && number_at(file, 30) != bit_fields)) {
    kiln_reject_image(job, "a compressed BMP, or one without those channels");
  } else if (start < 0 || image->width <= 0 ||
             ((int64_t)file.size - start) / stride < image->height) {
    kiln_reject_image(job, "the BMP file is truncated");
  }
  unsigned char* to = kiln_image_pixels(job, image);
  for (int64_t y = 0; to != NULL && y < image->height; ++y) {
    const unsigned char* pixel =
        (const unsigned char*)file.data + start + ((rows < 0 ? y : rows - 1 - y) * stride);
    for (int64_t x = 0; x < image->width; ++x, pixel += stored) {
      for (int64_t channel = 0; channel < image->channels; ++channel) {
        *to++ = channel < 3 ? pixel[stored == 1 ? 0 : 2 - channel] : (stored == 4 ? pixel[3] : 255);
      }
    }
  }
}
