// Selection of the largest keys, by a heap that lives in the result.

#include <stdint.h>

// Whether `a` comes after `b`: by descending key, then by ascending index.
static int kiln_ranks_below(const int64_t* keys, int32_t a, int32_t b) {
  return keys[a] < keys[b] || (keys[a] == keys[b] && a > b);
}

// Puts `index` at `place` or below it, keeping the lowest-ranked index at the root.
static void kiln_sift_down(const int64_t* keys, int32_t* heap, int64_t size, int64_t place,
                           int32_t index) {
  for (int64_t child = (2 * place) + 1; child < size; child = (2 * place) + 1) {
    child += child + 1 < size && kiln_ranks_below(keys, heap[child + 1], heap[child]);
    if (!kiln_ranks_below(keys, heap[child], index)) {
      break;
    }
    heap[place] = heap[child];
    place = child;
  }
  heap[place] = index;
}

// Writes the indices of the `k` largest of `count` keys, largest first, ties in their order.
int32_t kiln_top_k(const void* source, int64_t count, void* destination, int64_t k) {
  const int64_t* keys = (const int64_t*)source;
  int32_t* indices = (int32_t*)destination;
  for (int64_t place = k - 1; place >= 0; --place) {
    kiln_sift_down(keys, indices, k, place, (int32_t)place);
  }
  for (int64_t index = k; k > 0 && index < count; ++index) {
    if (keys[index] > keys[indices[0]]) {
      kiln_sift_down(keys, indices, k, 0, (int32_t)index);
    }
  }
  for (int64_t size = k - 1; size > 0; --size) {
    const int32_t lowest = indices[0];
    kiln_sift_down(keys, indices, size, 0, indices[size]);
    indices[size] = lowest;
  }
  return 0;
}
