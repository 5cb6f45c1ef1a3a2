#include <setjmp.h>
#include <stdio.h>
#include <string.h>

// These need <stdio.h>, and the second needs the first.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "runtime/images/images.h"

// Encoders write about ten. Each is a pass over the whole image, and may take only a few bytes.
enum { MOST_SCANS = 500 };

struct reader {
  struct jpeg_decompress_struct state;
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress;
  struct kiln_job* job;
  jmp_buf exit;
};

static void leave_with(j_common_ptr common, const char* reason) {
  struct reader* reader = common->client_data;
  kiln_reject_image(reader->job, reason);
  longjmp(reader->exit, 1);
}

static void leave(j_common_ptr common) {
  char reason[JMSG_LENGTH_MAX];
  common->err->format_message(common, reason);
  leave_with(common, reason);
}

// TensorFlow lets libjpeg mend what it can, but refuses a file that ends early.
static void take_warning(j_common_ptr common, int level) {
  if (level < 0 && common->err->msg_code == JWRN_JPEG_EOF) {
    leave(common);
  }
}

static void count_scans(j_common_ptr common) {
  if (((struct reader*)common->client_data)->state.input_scan_number > MOST_SCANS) {
    leave_with(common, "it has more than 500 scans");
  }
}

static void copy_row(const struct jpeg_decompress_struct* state, const unsigned char* from,
                     int64_t width, unsigned char* to) {
  if (state->out_color_space != JCS_CMYK) {
    memcpy(to, from, (size_t)(width * state->output_components));
    return;
  }
  // Adobe's programs store the light that an ink leaves, and others the ink.
  const int flip = state->saw_Adobe_marker ? 0 : 255;
  for (; width > 0; --width, from += 4) {
    for (int channel = 0; channel < 3; ++channel) {
      *to++ = (unsigned char)((from[channel] ^ flip) * (from[3] ^ flip) / 255);
    }
  }
}

static void read_image(struct reader* reader, struct kiln_image* image) {
  struct kiln_job* job = reader->job;
  struct jpeg_decompress_struct* state = &reader->state;
  const struct kiln_string file = kiln_element(job);
  jpeg_create_decompress(state);
  state->progress = &reader->progress;
  jpeg_mem_src(state, (const unsigned char*)file.data, file.size);
  jpeg_read_header(state, TRUE);
  if (image->channels < 0) {
    *image =
        (struct kiln_image){1, state->image_height, state->image_width, state->num_components, 0};
    return;
  }
  if (image->channels == 0) {
    image->channels = state->num_components < 3 ? state->num_components : 3;
  }
  if (image->channels != 1 && image->channels != 3) {
    leave_with((j_common_ptr)state, "a JPEG file gives 1 or 3 channels");
  }
  if (image->channels == 1 || state->out_color_space != JCS_CMYK) {
    state->out_color_space = image->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  }
  state->scale_num = 1;
  state->scale_denom = (unsigned)job->settings[KILN_IMAGE_RATIO];
  state->do_fancy_upsampling = job->settings[KILN_IMAGE_IS_FANCY] != 0;
  state->dct_method = job->settings[KILN_IMAGE_IS_ACCURATE] ? JDCT_ISLOW : JDCT_IFAST;
  jpeg_calc_output_dimensions(state);
  image->height = state->output_height;
  image->width = state->output_width;
  kiln_image_pixels(job, image);  // The limit is for the whole, which a part may have to decode.

  const int64_t whole[] = {0, 0, image->height, image->width};
  const int64_t* part = job->input_count > 1 ? KILN_IN(int64_t, 1) : whole;
  if (part[0] < 0 || part[1] < 0 || part[2] <= 0 || part[3] <= 0 || part[2] > whole[2] - part[0] ||
      part[3] > whole[3] - part[1]) {
    kiln_reject(job, "the window is not within an image of # by # pixels", file, whole[3],
                whole[2]);
  }
  image->height = part[2];
  image->width = part[3];
  unsigned char* to = kiln_image_pixels(job, image);
  unsigned char* row = to == NULL ? NULL : kiln_work_memory(job, KILN_WORK_SLOT, 4 * whole[3]);
  if (row == NULL) {
    return;
  }
  jpeg_start_decompress(state);
  JDIMENSION left = (JDIMENSION)part[1];
  if (part != whole) {
    JDIMENSION width = (JDIMENSION)part[3];
    jpeg_crop_scanline(state, &left, &width);
    jpeg_skip_scanlines(state, (JDIMENSION)part[0]);
  }
  for (int64_t y = 0; y < image->height; ++y, to += image->width * image->channels) {
    jpeg_read_scanlines(state, &row, 1);
    copy_row(state, row + ((part[1] - left) * state->output_components), image->width, to);
  }
}

void kiln_decode_jpeg(struct kiln_job* job, struct kiln_image* image) {
  struct reader reader = {.job = job, .progress.progress_monitor = count_scans};
  reader.state.err = jpeg_std_error(&reader.errors);
  reader.state.client_data = &reader;
  reader.errors.error_exit = leave;
  reader.errors.emit_message = take_warning;
  if (setjmp(reader.exit) == 0) {
    read_image(&reader, image);
  }
  jpeg_destroy_decompress(&reader.state);
}
