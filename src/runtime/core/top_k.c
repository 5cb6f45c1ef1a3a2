// Selection of the largest keys, by a heap that lives in the result or by partitioning, and the
// matching of equal ones.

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

struct kiln_ranked {
  int64_t key;
  int64_t index;
};

// Has no branch, since none could be predicted.
static int kiln_comes_first(struct kiln_ranked a, struct kiln_ranked b) {
  return (a.key > b.key) | ((a.key == b.key) & (a.index < b.index));
}

// Moves the median of three items to its place in the order, with the earlier ones before it, and
// gives that place.
static int64_t kiln_partition(struct kiln_ranked* items, int64_t count) {
  const int64_t a = count / 4;
  const int64_t b = 2 * a;
  const int64_t c = 3 * a;
  const int is_rising = kiln_comes_first(items[a], items[b]);
  const int64_t outer = is_rising == kiln_comes_first(items[a], items[c]) ? c : a;
  const int64_t median = is_rising == kiln_comes_first(items[b], items[c]) ? b : outer;
  const struct kiln_ranked pivot = items[median];
  items[median] = items[count - 1];
  int64_t place = 0;
  for (int64_t i = 0; i < count - 1; ++i) {
    const struct kiln_ranked item = items[i];
    items[i] = items[place];
    items[place] = item;
    place += kiln_comes_first(item, pivot);
  }
  items[count - 1] = items[place];
  items[place] = pivot;
  return place;
}

// Puts the right items in the places from `first` to before `end`, which may reach past either
// side. Gives 0 if that takes more than `depth` levels of partitions.
static int kiln_order(struct kiln_ranked* items, int64_t count, int64_t first, int64_t end,
                      int depth) {
  while (count > 12 && first < count && end > 0) {
    const int64_t done = kiln_partition(items, count) + 1;
    if (--depth == 0 || !kiln_order(items, done - 1, first, end, depth)) {
      return 0;
    }
    items += done;
    count -= done;
    first -= done;
    end -= done;
  }
  for (int64_t i = 1; i < count && first < count && end > 0; ++i) {
    const struct kiln_ranked item = items[i];
    int64_t place = i;
    for (; place > 0 && kiln_comes_first(item, items[place - 1]); --place) {
      items[place] = items[place - 1];
    }
    items[place] = item;
  }
  return 1;
}

// As kiln_top_k, but passes over the `skipped` largest first. `room` has 16 bytes for each key.
int32_t kiln_sort(const void* source, int64_t count, void* destination, int64_t k, int64_t skipped,
                  void* room) {
  const int deepest = 80;  // Only keys that were arranged against the pivots come near it.
  struct kiln_ranked* items = (struct kiln_ranked*)room;
  int32_t* indices = (int32_t*)destination;
  if ((skipped + k) * 64 > count) {
    for (int64_t i = 0; i < count; ++i) {
      items[i].key = ((const int64_t*)source)[i];
      items[i].index = i;
    }
    if (kiln_order(items, count, skipped, skipped + k, deepest)) {
      for (int64_t i = 0; i < k; ++i) {
        indices[i] = (int32_t)items[skipped + i].index;
      }
      return 0;
    }
  }
  kiln_top_k(source, count, room, skipped + k);
  for (int64_t i = 0; i < k; ++i) {
    indices[i] = ((const int32_t*)room)[skipped + i];
  }
  return 0;
}

// As kiln_first_equal, by a hash table. Gives 0 for keys that were chosen to collide in it.
static int kiln_match_by_hash(const int64_t* keys, int64_t count, int32_t* firsts, int32_t* table) {
  int bits = 1;
  while (((int64_t)1 << bits) < 2 * count) {
    ++bits;
  }
  const uint64_t last = ((uint64_t)1 << bits) - 1;
  for (uint64_t place = 0; place <= last; ++place) {
    table[place] = -1;
  }
  int64_t probes_left = 64 + (8 * count);
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t key = (uint64_t)keys[i];
    uint64_t place = ((key ^ (key >> 32)) * 0x9E3779B97F4A7C15U) >> (64 - bits);
    for (; table[place] >= 0 && keys[table[place]] != keys[i]; place = (place + 1) & last) {
      if (--probes_left == 0) {
        return 0;
      }
    }
    firsts[i] = table[place] < 0 ? (int32_t)i : table[place];
    table[place] = firsts[i];
  }
  return 1;
}

// Writes for each key the index of the first that equals it. `room` has 24 bytes for each key.
int32_t kiln_first_equal(const void* source, int64_t count, void* destination, void* room) {
  const int64_t* keys = (const int64_t*)source;
  int32_t* firsts = (int32_t*)destination;
  if (count == 0 || kiln_match_by_hash(keys, count, firsts, (int32_t*)room)) {
    return 0;
  }
  int32_t* order = (int32_t*)room + (4 * count);
  kiln_sort(keys, count, order, count, 0, room);
  for (int64_t i = 0; i < count; ++i) {
    const int repeats = i > 0 && keys[order[i]] == keys[order[i - 1]];
    firsts[order[i]] = repeats ? firsts[order[i - 1]] : order[i];
  }
  return 0;
}
