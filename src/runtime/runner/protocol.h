// What kiln and the runner program say to each other over its standard input and output. A text is
// an int64_t length and that many bytes. A reply starts with a text, which is empty on success.
//
//     start: the library's path, an int64_t count of threads      reply
//     RESET                                                       no reply
//     READ:  the int64_t place of a variable in the arena, the    a text of its bytes
//            slot of a table or else -1, and its size there
//     WRITE: the same two, and a text of its bytes                no reply
//     RUN:   a kiln_parcel for each input, with its data, and     reply, then on success a parcel
//            one for each output                                  for each output, with its data

#ifndef KILN_RUNTIME_RUNNER_PROTOCOL_H
#define KILN_RUNTIME_RUNNER_PROTOCOL_H

#include "runtime/core/public.h"

// Each is sent as an int64_t.
enum { KILN_RUNNER_RUN = 1, KILN_RUNNER_RESET = 2, KILN_RUNNER_READ = 3, KILN_RUNNER_WRITE = 4 };

struct kiln_parcel {
  int64_t element_bytes;  // 0 for strings, whose data is a text for each.
  int64_t rank;
  int64_t shape[KILN_MAX_RANK];  // -1 where an output is open.
};

#endif
