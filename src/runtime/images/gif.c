#include <gif_lib.h>
#include <string.h>

#include "runtime/images/images.h"

static int take_bytes(GifFileType* gif, GifByteType* to, int wanted) {
  struct kiln_string* rest = gif->UserData;
  const size_t size = (size_t)wanted < rest->size ? (size_t)wanted : rest->size;
  memcpy(to, rest->data, size);
  *rest = kiln_after(*rest, size);
  return (int)size;
}

// Reads up to the next frame's pixels. Gives 0 at the end, and -1 if the file is damaged.
static int find_frame(GifFileType* gif, int* transparent) {
  *transparent = NO_TRANSPARENT_COLOR;
  for (GifRecordType type; DGifGetRecordType(gif, &type) == GIF_OK;) {
    if (type != EXTENSION_RECORD_TYPE) {
      return type == TERMINATE_RECORD_TYPE ? 0 : (DGifGetImageHeader(gif) == GIF_OK ? 1 : -1);
    }
    int code = 0;
    GifByteType* block = NULL;
    GraphicsControlBlock control;
    int status = DGifGetExtension(gif, &code, &block);
    if (status == GIF_OK && block != NULL && code == GRAPHICS_EXT_FUNC_CODE &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      *transparent = control.TransparentColor;
    }
    while (status == GIF_OK && block != NULL) {
      status = DGifGetExtensionNext(gif, &block);
    }
  }
  return -1;
}

// As in TensorFlow, the canvas is as large as the largest frames, whatever the file says.
static int measure_frames(GifFileType* gif, struct kiln_image* image) {
  int transparent = 0;
  int found = 0;
  for (image->frames = 0; (found = find_frame(gif, &transparent)) > 0; ++image->frames) {
    image->height = gif->Image.Height > image->height ? gif->Image.Height : image->height;
    image->width = gif->Image.Width > image->width ? gif->Image.Width : image->width;
    int code_size = 0;
    GifByteType* block = NULL;
    int status = DGifGetCode(gif, &code_size, &block);
    while (status == GIF_OK && block != NULL) {
      status = DGifGetCodeNext(gif, &block);
    }
  }
  return found == 0;
}

static int draw_frame(GifFileType* gif, const struct kiln_image* image, GifPixelType* line,
                      unsigned char* canvas) {
  // The first row and the step of each pass. The last is for a frame that is not interlaced.
  const int passes[][2] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}, {0, 1}};
  int transparent = 0;
  if (find_frame(gif, &transparent) <= 0 || gif->Image.Width > image->width) {
    return 0;
  }
  const GifImageDesc* frame = &gif->Image;
  const ColorMapObject* colours = frame->ColorMap != NULL ? frame->ColorMap : gif->SColorMap;
  for (int pass = frame->Interlace ? 0 : 4; pass < (frame->Interlace ? 4 : 5); ++pass) {
    for (int64_t y = frame->Top + passes[pass][0]; y < frame->Top + frame->Height;
         y += passes[pass][1]) {
      if (colours == NULL || frame->Width == 0 || DGifGetLine(gif, line, frame->Width) != GIF_OK) {
        return 0;
      }
      for (int x = 0; y < image->height && x < frame->Width && frame->Left + x < image->width;
           ++x) {
        if (line[x] >= colours->ColorCount) {
          return 0;
        }
        if (line[x] != transparent) {
          memcpy(canvas + (3 * ((y * image->width) + frame->Left + x)), &colours->Colors[line[x]],
                 3);
        }
      }
    }
  }
  return 1;
}

// Measures the image, or with `to` draws each frame over the one before it.
static void read_file(struct kiln_job* job, struct kiln_image* image, unsigned char* to) {
  struct kiln_string rest = kiln_element(job);
  int error = 0;
  GifFileType* gif = DGifOpen(&rest, take_bytes, &error);
  int is_sound = gif != NULL && (to != NULL || measure_frames(gif, image));
  GifPixelType* line = to == NULL ? NULL : kiln_work_memory(job, KILN_WORK_SLOT, image->width);
  const size_t bytes = (size_t)(3 * image->height * image->width);
  for (int64_t frame = 0; is_sound && line != NULL && frame < image->frames; ++frame, to += bytes) {
    if (frame == 0) {
      memset(to, 0, bytes);
    } else {
      memcpy(to, to - bytes, bytes);
    }
    is_sound = draw_frame(gif, image, line, to);
  }
  if (!is_sound) {
    kiln_reject_image(job, "the GIF file cannot be read to its end");
  }
  if (gif != NULL) {
    DGifCloseFile(gif, &error);
  }
}

void kiln_decode_gif(struct kiln_job* job, struct kiln_image* image) {
  const int64_t animation = job->settings[KILN_IMAGE_ANIMATION];
  if (animation == KILN_GIF_REFUSED) {
    kiln_reject_element(job, "a GIF file would have rank 4; decode with expand_animations=False");
  } else if (image->channels != 0 && image->channels != 3) {
    kiln_reject_element(job, "a GIF file gives 3 channels");
  }
  image->channels = 3;
  read_file(job, image, NULL);
  if (animation == KILN_GIF_STILL && image->frames > 1) {
    kiln_reject(job, "the GIF file has # frames, but one is expected", kiln_span("", 0),
                image->frames, 0);
  }
  image->frames = animation == KILN_GIF_FIRST_FRAME && image->frames > 1 ? 1 : image->frames;
  unsigned char* to = kiln_image_pixels(job, image);
  if (to != NULL) {
    read_file(job, image, to);
  }
}
