// The three hashes of TensorFlow's buckets: FarmHash's Fingerprint64, SipHash-2-4 and
// MurmurHash64A.

#include "runtime/text/text.h"

static const uint64_t kiln_farm0 = 0xc3a5c85c97cb3127U;
static const uint64_t kiln_farm1 = 0xb492b66fbe98f273U;
static const uint64_t kiln_farm2 = 0x9ae16a3b2f90404fU;

// Up to 8 bytes, little-endian. Compilers make one load of a constant count.
static inline uint64_t kiln_load(const char* bytes, size_t count) {
  uint64_t word = 0;
  for (size_t i = 0; i < count; ++i) {
    word |= (uint64_t)(unsigned char)bytes[i] << (8 * i);
  }
  return word;
}

static inline uint64_t kiln_word(const char* bytes) {
  return kiln_load(bytes, 8);
}

static uint64_t kiln_turn(uint64_t word, int right) {
  return (word >> right) | (word << (64 - right));
}

static uint64_t kiln_fold(uint64_t word) {
  return word ^ (word >> 47);
}

static uint64_t kiln_blend(uint64_t first, uint64_t second, uint64_t factor) {
  return kiln_fold((second ^ kiln_fold((first ^ second) * factor)) * factor) * factor;
}

static uint64_t kiln_farm_up_to_16(const char* start, size_t size, uint64_t factor) {
  const char* end = start + size;
  if (size >= 8) {
    const uint64_t head = kiln_word(start) + kiln_farm2;
    const uint64_t tail = kiln_word(end - 8);
    return kiln_blend((kiln_turn(tail, 37) * factor) + head, (kiln_turn(head, 25) + tail) * factor,
                      factor);
  }
  if (size >= 4) {
    return kiln_blend(size + (kiln_load(start, 4) << 3), kiln_load(end - 4, 4), factor);
  }
  if (size == 0) {
    return kiln_farm2;
  }
  const uint64_t front = kiln_load(start, 1) + (kiln_load(start + (size / 2), 1) << 8);
  const uint64_t back = size + (kiln_load(end - 1, 1) << 2);
  return kiln_fold((front * kiln_farm2) ^ (back * kiln_farm0)) * kiln_farm2;
}

static uint64_t kiln_farm_up_to_64(const char* start, size_t size, uint64_t factor) {
  const char* end = start + size;
  const uint64_t head = kiln_word(start) * (size <= 32 ? kiln_farm1 : kiln_farm2);
  const uint64_t second = kiln_word(start + 8);
  const uint64_t tail = kiln_word(end - 8) * factor;
  const uint64_t sum =
      kiln_turn(head + second, 43) + kiln_turn(tail, 30) + (kiln_word(end - 16) * kiln_farm2);
  const uint64_t outer = kiln_blend(sum, head + kiln_turn(second + kiln_farm2, 18) + tail, factor);
  if (size <= 32) {
    return outer;
  }
  const uint64_t third = kiln_word(start + 16) * factor;
  const uint64_t fourth = kiln_word(start + 24);
  const uint64_t late = (sum + kiln_word(end - 32)) * factor;
  return kiln_blend(kiln_turn(third + fourth, 43) + kiln_turn(late, 30) +
                        ((outer + kiln_word(end - 24)) * factor),
                    third + kiln_turn(fourth + head, 18) + late, factor);
}

// Takes 32 bytes into a pair of words, which starts from two seeds.
static void kiln_farm_absorb(uint64_t* pair, const char* bytes, uint64_t first, uint64_t second) {
  const uint64_t begun = first + kiln_word(bytes);
  const uint64_t sum = begun + kiln_word(bytes + 8) + kiln_word(bytes + 16);
  pair[0] = sum + kiln_word(bytes + 24);
  pair[1] = kiln_turn(second + begun + kiln_word(bytes + 24), 21) + kiln_turn(sum, 44) + begun;
}

struct kiln_farm_state {
  uint64_t lanes[3];
  uint64_t front[2];
  uint64_t back[2];
};

static void kiln_farm_block(struct kiln_farm_state* s, const char* block, uint64_t factor,
                            uint64_t weight) {
  const uint64_t mixed = s->lanes[0] + s->lanes[1] + s->front[0] + kiln_word(block + 8);
  const uint64_t first = (kiln_turn(mixed, 37) * factor) ^ (s->back[1] * weight);
  s->lanes[1] = (kiln_turn(s->lanes[1] + s->front[1] + kiln_word(block + 48), 42) * factor) +
                (s->front[0] * weight) + kiln_word(block + 40);
  s->lanes[0] = kiln_turn(s->lanes[2] + s->back[0], 33) * factor;
  s->lanes[2] = first;
  kiln_farm_absorb(s->front, block, s->front[1] * factor, first + s->back[0]);
  kiln_farm_absorb(s->back, block + 32, s->lanes[0] + s->back[1],
                   s->lanes[1] + kiln_word(block + 16));
}

uint64_t kiln_farm_hash(struct kiln_string text) {
  if (text.size <= 64) {
    const uint64_t factor = kiln_farm2 + (2 * (uint64_t)text.size);
    return text.size <= 16 ? kiln_farm_up_to_16(text.data, text.size, factor)
                           : kiln_farm_up_to_64(text.data, text.size, factor);
  }
  const uint64_t seed = 81;
  const uint64_t middle = (seed * kiln_farm1) + 113;
  struct kiln_farm_state s = {{(seed * kiln_farm2) + kiln_word(text.data), middle,
                               kiln_fold((middle * kiln_farm2) + 113) * kiln_farm2},
                              {0, 0},
                              {0, 0}};
  for (size_t place = 0; place + 64 < text.size; place += 64) {
    kiln_farm_block(&s, text.data + place, kiln_farm1, 1);
  }
  const uint64_t factor = kiln_farm1 + (2 * (s.lanes[2] & 0xff));
  s.back[0] += (text.size - 1) % 64;
  s.front[0] += s.back[0];
  s.back[0] += s.front[0];
  kiln_farm_block(&s, text.data + text.size - 64, factor, 9);
  return kiln_blend(
      kiln_blend(s.front[0], s.back[0], factor) + (kiln_fold(s.lanes[1]) * kiln_farm0) + s.lanes[2],
      kiln_blend(s.front[1], s.back[1], factor) + s.lanes[0], factor);
}

static void kiln_sip_rounds(uint64_t* v, int count) {
  while (count-- > 0) {
    v[0] += v[1];
    v[2] += v[3];
    v[1] = kiln_turn(v[1], 64 - 13) ^ v[0];
    v[3] = kiln_turn(v[3], 64 - 16) ^ v[2];
    v[0] = kiln_turn(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = kiln_turn(v[1], 64 - 17) ^ v[2];
    v[3] = kiln_turn(v[3], 64 - 21) ^ v[0];
    v[2] = kiln_turn(v[2], 32);
  }
}

uint64_t kiln_sip_hash(struct kiln_string text, uint64_t first_key, uint64_t second_key) {
  uint64_t v[4] = {first_key ^ 0x736f6d6570736575U, second_key ^ 0x646f72616e646f6dU,
                   first_key ^ 0x6c7967656e657261U, second_key ^ 0x7465646279746573U};
  for (size_t place = 0; place <= text.size; place += 8) {
    const size_t left = text.size - place;
    const uint64_t word = left >= 8
                              ? kiln_word(text.data + place)
                              : kiln_load(text.data + place, left) | ((uint64_t)text.size << 56);
    v[3] ^= word;
    kiln_sip_rounds(v, 2);
    v[0] ^= word;
  }
  v[2] ^= 0xff;
  kiln_sip_rounds(v, 4);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

// (strings) -> UInt64.
KILN_DEFINE_ROUTINE(fingerprint) {
  KILN_FOR_EACH_ELEMENT {
    KILN_OUT(uint64_t, 0)[job->element] = kiln_farm_hash(kiln_element(job));
  }
}

// (strings, the two words of the key) -> UInt64.
KILN_DEFINE_ROUTINE(sip_hash) {
  const uint64_t* key = KILN_IN(uint64_t, 1);
  KILN_FOR_EACH_ELEMENT {
    KILN_OUT(uint64_t, 0)[job->element] = kiln_sip_hash(kiln_element(job), key[0], key[1]);
  }
}

// (strings) -> UInt64, from TensorFlow's seed.
KILN_DEFINE_ROUTINE(murmur_hash) {
  const uint64_t factor = 0xc6a4a7935bd1e995U;
  KILN_FOR_EACH_ELEMENT {
    struct kiln_string rest = kiln_element(job);
    uint64_t hash = 0xdecafcaffeU ^ (rest.size * factor);
    for (; rest.size >= 8; rest = kiln_after(rest, 8)) {
      hash = (hash ^ (kiln_fold(kiln_word(rest.data) * factor) * factor)) * factor;
    }
    hash = rest.size > 0 ? (hash ^ kiln_load(rest.data, rest.size)) * factor : hash;
    KILN_OUT(uint64_t, 0)[job->element] = kiln_fold(kiln_fold(hash) * factor);
  }
}
