/* A QEMU plugin that prints how many instructions a program ran. Debian packages no header for
   QEMU's plugin interface, so the little of version 1 that this needs is declared here. */

#include <stdint.h>
#include <stdio.h>

struct block;
enum { INLINE_ADD };

void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_inline(struct block *, int operation, void *, uint64_t);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*)(uint64_t, void *), void *);
size_t qemu_plugin_tb_n_insns(const struct block *);

int qemu_plugin_version = 1;
static uint64_t executed;

static void instrument(uint64_t id, struct block *block) {
  qemu_plugin_register_vcpu_tb_exec_inline(block, INLINE_ADD, &executed,
                                           qemu_plugin_tb_n_insns(block));
}

static void print(uint64_t id, void *unused) {
  fprintf(stderr, "instructions: %llu\n", (unsigned long long)executed);
}

int qemu_plugin_install(uint64_t id, const void *info, int count, char **arguments) {
  qemu_plugin_register_vcpu_tb_trans_cb(id, instrument);
  qemu_plugin_register_atexit_cb(id, print, NULL);
  return 0;
}
