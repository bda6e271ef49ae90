"""Starts QEMU under a seccomp filter, as it accepts none from the program that it emulates.

The filter outlasts `execve`. It lets QEMU load itself and the runner, and forbids all that could
change the machine: opening a file for writing, sockets, new processes and signals to others.
"""

import ctypes
import os
import resource
from struct import pack

# The audit number of each host, and the index of its column in the tables below.
_HOSTS = frozendict(x86_64=(0xC000003E, 0), aarch64=(0xC00000B7, 1))
_ALLOWED_CALLS = frozendict(
    {"read": (0, 63), "write": (1, 64), "close": (3, 57), "fstat": (5, 80), "lseek": (8, 62)}
    | {"mmap": (9, 222), "mprotect": (10, 226), "munmap": (11, 215), "brk": (12, 214)}
    | {"rt_sigaction": (13, 134), "rt_sigprocmask": (14, 135), "rt_sigreturn": (15, 139)}
    | {"pread64": (17, 67), "mremap": (25, 216), "madvise": (28, 233), "setitimer": (38, 103)}
    | {"alarm": (37, 103), "getpid": (39, 172), "execve": (59, 221), "exit": (60, 93)}
    | {"uname": (63, 160), "readlink": (89, 78), "readlinkat": (267, 78), "sysinfo": (99, 179)}
    | {"getuid": (102, 174), "getgid": (104, 176), "geteuid": (107, 175), "getegid": (108, 177)}
    | {"sigaltstack": (131, 132), "arch_prctl": (158, 172), "gettid": (186, 178)}
    | {"futex": (202, 98), "set_tid_address": (218, 96), "clock_gettime": (228, 113)}
    | {"clock_nanosleep": (230, 115), "exit_group": (231, 94), "newfstatat": (262, 79)}
    | {"set_robust_list": (273, 99), "getrandom": (318, 278), "rseq": (334, 293)}
)
_OPENAT, _CLONE, _PRLIMIT = (257, 56), (56, 220), (302, 261)
_CLONE_THREAD = 0x10000
_WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# BPF instructions, and the offsets of the members of `struct seccomp_data`.
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER, _AUDIT_ARCHITECTURE, _ARGUMENTS = 0, 4, 16
# The C library falls back from newer calls, such as clone3, on ENOSYS.
_ALLOW, _DENY = (_RETURN, 0, 0, 0x7FFF0000), (_RETURN, 0, 0, 0x50000 | 38)
_SET_SECCOMP, _FILTER_MODE, _SET_NO_NEW_PRIVILEGES = 22, 2, 38
# QEMU reserves much of this for translated code.
_ADDRESS_SPACE_BYTES, _CPU_SECONDS = 2 << 30, 10


def _build_filter(audit_number: int, column: int) -> bytes:
    program = [(_LOAD, 0, 0, _AUDIT_ARCHITECTURE), (_IF_EQUAL, 1, 0, audit_number), _DENY]
    program.append((_LOAD, 0, 0, _NUMBER))
    for numbers in _ALLOWED_CALLS.values():
        program += [(_IF_EQUAL, 0, 1, numbers[column]), _ALLOW]
    # Each has an argument's index, bits of that argument, and the action if any is set or none.
    for numbers, index, bits, actions in (
        (_OPENAT, 2, _WRITING_FLAGS, (_DENY, _ALLOW)),
        (_CLONE, 0, _CLONE_THREAD, (_ALLOW, _DENY)),
        (_PRLIMIT, 0, 0xFFFFFFFF, (_DENY, _ALLOW)),
    ):
        program += [(_IF_EQUAL, 0, 4, numbers[column]), (_LOAD, 0, 0, _ARGUMENTS + 8 * index)]
        program += [(_IF_ANY_BIT, 0, 1, bits), *actions]
    return b"".join(pack("<HBBI", *instruction) for instruction in [*program, _DENY])


def spawn_confined(command: tuple[str, ...], child_input: int, child_output: int) -> int:
    """Returns the process's ID. If it cannot be confined, it exits before it runs `command`."""
    if process_id := os.fork():
        return process_id
    try:
        os.dup2(child_input, 0)
        os.dup2(child_output, 1)
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        # Descriptor 3 may be the runner's executable.
        os.closerange(4, max(map(int, os.listdir("/proc/self/fd"))) + 1)
        limits = {resource.RLIMIT_AS: _ADDRESS_SPACE_BYTES, resource.RLIMIT_CPU: _CPU_SECONDS}
        for name, value in (limits | {resource.RLIMIT_CORE: 0}).items():
            hard_limit = resource.getrlimit(name)[1]
            resource.setrlimit(name, (min(value, hard_limit % 2**64),) * 2)
        code = _build_filter(*_HOSTS[os.uname().machine])
        buffer = ctypes.create_string_buffer(code)
        program = pack("HP", len(code) // 8, ctypes.addressof(buffer))
        prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
        if not prctl(_SET_NO_NEW_PRIVILEGES, *map(word, (1, 0, 0, 0))) and not prctl(
            _SET_SECCOMP, word(_FILTER_MODE), program
        ):
            os.execve(command[0], command, {})
    finally:
        os._exit(127)
