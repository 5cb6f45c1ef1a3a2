// What kiln and the runner program say to each other over its standard input and output. A text is
// an int64_t length and that many bytes. A reply starts with a text, which is empty on success.
//
//     start: the library's path, an int64_t count of threads      reply
//     RESET                                                       no reply
//     READ:  an int64_t place in the arena and a size             those bytes
//     WRITE: the same, and that many bytes                        no reply
//     RUN:   a kiln_parcel for each input, with its data, and     reply, then on success a parcel
//            one for each output                                  for each output, with its data

#ifndef KILN_RUNTIME_RUNNER_PROTOCOL_H
#define KILN_RUNTIME_RUNNER_PROTOCOL_H

#include "runtime/core/public.h"

// Each is sent as an int64_t.
enum { KILN_RUNNER_RUN = 1, KILN_RUNNER_RESET = 2, KILN_RUNNER_READ = 3, KILN_RUNNER_WRITE = 4 };

struct kiln_parcel {
  int64_t element_bytes;
  int64_t rank;
  int64_t shape[KILN_MAX_RANK];  // -1 where an output is open.
};

#endif
