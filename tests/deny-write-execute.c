/* Runs its arguments under a seccomp filter like systemd's MemoryDenyWriteExecute=: mmap cannot be
   both writable and executable, and mprotect cannot add PROT_EXEC. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
/* Fails the system call if its third argument has all the bits of `mask`. */
#define DENY(number, mask)                                                                         \
  LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 4), LOAD(args[2]),                      \
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, mask, 0, 1),  \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)

int main(int argc, char **argv) {
  struct sock_filter filter[] = {
      DENY(SYS_mmap, PROT_WRITE | PROT_EXEC),
      DENY(SYS_mprotect, PROT_EXEC),
#if DENIES_MEMFD
      DENY(SYS_memfd_create, 0),
#endif
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
  if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
      !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
    execv(argv[1], argv + 1);
  perror("deny-write-execute");
  return 125;
}
