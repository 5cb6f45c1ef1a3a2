// A QEMU plugin that counts how often each block of code runs:
//
//     qemu-aarch64 -plugin count_blocks.so,to=FILE PROGRAM
//
// Each line of the file has a block's address, its count and its instructions, in hexadecimal.
// An instruction has two digits for each of its bytes, of which it has at most four.
// Counts are exact for a program with one busy thread.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Version 1 of QEMU's interface, for which Debian has no header.
struct translation;
struct instruction;
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct translation*));
void qemu_plugin_register_vcpu_tb_exec_inline(struct translation*, int op, void* to, uint64_t add);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t, void*), void* data);
size_t qemu_plugin_tb_n_insns(const struct translation*);
uint64_t qemu_plugin_tb_vaddr(const struct translation*);
struct instruction* qemu_plugin_tb_get_insn(const struct translation*, size_t index);
const void* qemu_plugin_insn_data(const struct instruction*);
size_t qemu_plugin_insn_size(const struct instruction*);

const int qemu_plugin_version = 1;

enum { ADD_64_BITS = 0 };

struct Word {
  uint32_t bits;
  int bytes;
};

struct Block {
  struct Block* next;
  uint64_t address;
  uint64_t count;
  size_t length;
  struct Word words[];
};

// QEMU translates under a lock.
static struct Block* blocks;

static void add_block(uint64_t id, struct translation* translation) {
  (void)id;
  const size_t length = qemu_plugin_tb_n_insns(translation);
  struct Block* block = malloc(sizeof(*block) + (length * sizeof(struct Word)));
  if (block == NULL) {
    abort();
  }
  *block = (struct Block){blocks, qemu_plugin_tb_vaddr(translation), 0, length};
  for (size_t i = 0; i < length; ++i) {
    const struct instruction* instruction = qemu_plugin_tb_get_insn(translation, i);
    // In Thumb code, QEMU may add the bytes that it has looked ahead at.
    const size_t size = qemu_plugin_insn_size(instruction);
    block->words[i] = (struct Word){0, size < 4 ? (int)size : 4};
    memcpy(&block->words[i].bits, qemu_plugin_insn_data(instruction), block->words[i].bytes);
  }
  blocks = block;
  qemu_plugin_register_vcpu_tb_exec_inline(translation, ADD_64_BITS, &block->count, 1);
}

static void write_blocks(uint64_t id, void* file) {
  (void)id;
  for (const struct Block* block = blocks; block != NULL; block = block->next) {
    fprintf(file, "%" PRIx64 " %" PRIx64, block->address, block->count);
    for (size_t i = 0; i < block->length; ++i) {
      fprintf(file, " %0*" PRIx32, 2 * block->words[i].bytes, block->words[i].bits);
    }
    fputc('\n', file);
  }
  fclose(file);
}

int qemu_plugin_install(uint64_t id, const void* information, int count, char** arguments) {
  (void)information;
  FILE* file =
      count == 1 && strncmp(arguments[0], "to=", 3) == 0 ? fopen(arguments[0] + 3, "w") : NULL;
  if (file == NULL) {
    fputs("count_blocks needs to=FILE, with a file that it can write\n", stderr);
    return 1;
  }
  qemu_plugin_register_vcpu_tb_trans_cb(id, add_block);
  qemu_plugin_register_atexit_cb(id, write_blocks, file);
  return 0;
}
