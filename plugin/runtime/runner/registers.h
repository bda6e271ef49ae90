// Switches between the runner and the code under test, with every register under control.
#pragma once

static struct registers {
  // By their numbers in the instruction encoding.
  uint64_t general[32];
  uint64_t pc, float_control, float_status;
  // The size of a vector register. AArch64 has SVE registers if `has_predicates` is set.
  uint64_t vector_bytes, has_predicates, runner_stack;
  _Alignas(512) uint8_t vector[32][256];
  uint8_t predicate[16][32];
} registers __attribute__((used));

// Loads `registers` and jumps to its `pc`. Returns when that code jumps to `leave_code`, which
// stores all registers apart from `pc`.
__attribute__((visibility("hidden"))) void enter_code(void), leave_code(void);

enum rounding { TO_NEAREST, ROUNDING_COUNT = 4 };
enum { CPU_WORD_COUNT = 5 };

#ifdef __x86_64__
#include <cpuid.h>

enum { STACK_POINTER = 4, GENERAL_COUNT = 16 };
enum { INVALID = 1, DIVISION_BY_ZERO = 4, OVERFLOW = 8, INEXACT = 32 };
#define NATIVE_AUDIT_ARCH AUDIT_ARCH_X86_64

__asm__(".macro MOVE instruction, register, offset, is_store\n"
        "  .if \\is_store\n  \\instruction %\\register, registers+\\offset(%rip)\n"
        "  .else\n  \\instruction registers+\\offset(%rip), %\\register\n  .endif\n"
        ".endm\n"
        ".macro MOVE_GENERAL is_store\n"
        "  .set .Loffset, 0\n"
        "  .irp name, rax,rcx,rdx,rbx,rsp,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15\n"
        "  MOVE movq, \\name, .Loffset, \\is_store\n  .set .Loffset, .Loffset + 8\n  .endr\n"
        ".endm\n"
        ".macro MOVE_VECTORS is_store\n"
        "  cmpq $32, registers+280(%rip)\n  je 1f\n  ja 2f\n"
        "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "  MOVE movups, xmm\\n, 512+256*\\n, \\is_store\n  .endr\n  jmp 3f\n"
        "1:.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "  MOVE vmovups, ymm\\n, 512+256*\\n, \\is_store\n  .endr\n  jmp 4f\n"
        "2:.irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,"
        "29,30,31\n"
        "  MOVE vmovups, zmm\\n, 512+256*\\n, \\is_store\n  .endr\n"
        "  .irp n, 0,1,2,3,4,5,6,7\n  MOVE kmovq, k\\n, 8704+32*\\n, \\is_store\n  .endr\n"
        "4:.if \\is_store\n  vzeroupper\n  .endif\n"
        "3:\n"
        ".endm\n"
        ".pushsection .text\n"
        "enter_code:\n"
        "  .irp name, rbx,rbp,r12,r13,r14,r15\n  push %\\name\n  .endr\n"
        "  mov %rsp, registers+296(%rip)\n"
        "  mov registers+264(%rip), %eax\n  or registers+272(%rip), %eax\n"
        "  mov %eax, -4(%rsp)\n  ldmxcsr -4(%rsp)\n"
        "  MOVE_VECTORS 0\n  MOVE_GENERAL 0\n"
        "  jmp *registers+256(%rip)\n"
        "leave_code:\n"
        "  MOVE_GENERAL 1\n  MOVE_VECTORS 1\n"
        "  mov registers+296(%rip), %rsp\n  cld\n"
        "  stmxcsr -4(%rsp)\n  fnstsw %ax\n  or -4(%rsp), %eax\n  and $63, %eax\n"
        "  mov %rax, registers+272(%rip)\n"
        "  .irp name, r15,r14,r13,r12,rbp,rbx\n  pop %\\name\n  .endr\n"
        "  ret\n"
        ".popsection\n");

// In the order of auto/targets.py.
static void read_cpu_words(word words[CPU_WORD_COUNT]) {
  unsigned eax, ebx = 0, ecx = 0, edx;
  __cpuid(1, eax, ebx, ecx, edx);
  words[0] = ecx;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx))
    words[1] = ebx, words[2] = ecx;
  __cpuid(0x80000001, eax, ebx, ecx, edx);
  words[3] = ecx;
  if (words[0] & bit_OSXSAVE) {
    __asm__("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    words[4] = eax;
  }
  registers.has_predicates = (words[4] & 0xe6) == 0xe6 && (words[1] & bit_AVX512BW);
  registers.vector_bytes = registers.has_predicates ? 64 : (words[4] & 6) == 6 ? 32 : 16;
}

static int get_vector_count(void) {
  return registers.has_predicates ? 32 : 16;
}

static void set_vector_length(word bytes) {
  (void)bytes;
}

static void set_float_mode(bool flushes_denormals, enum rounding rounding) {
  uint16_t x87_control = 0x37f | rounding << 10;
  __asm__ volatile("fninit; fldcw %0" : : "m"(x87_control));
  registers.float_control = 0x1f80 | (flushes_denormals ? 0x8040 : 0) | rounding << 13;
  registers.float_status = 0;
}

static void push_return_address(word address) {
  *(word *)(registers.general[STACK_POINTER] -= 8) = address;
}

static word pop_return_address(void) {
  return ((word *)(registers.general[STACK_POINTER] += 8))[-1];
}

// Whether the instruction is the one that GCC emits for __builtin_trap.
static bool is_trap_instruction(const uint8_t *instruction) {
  return instruction[0] == 0x0f && instruction[1] == 0x0b;
}

#else

enum { STACK_POINTER = 31, GENERAL_COUNT = 30 };
enum { INVALID = 1, DIVISION_BY_ZERO = 2, OVERFLOW = 4, INEXACT = 16 };
#define NATIVE_AUDIT_ARCH AUDIT_ARCH_AARCH64
enum { SET_SVE_LENGTH = 50 };

// Any call may clobber x16 and x17, so they are the scratch registers.
__asm__(
    ".arch_extension sve\n"
    ".macro MOVE_GENERAL instruction\n"
    "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
    "  \\instruction x\\n, [x16, 8*\\n]\n  .endr\n"
    ".endm\n"
    ".macro MOVE_REGISTERS instruction, prefix, step, numbers:vararg\n"
    "  .irp n, \\numbers\n  \\instruction \\prefix\\n, [x17]\n  add x17, x17, \\step\n  .endr\n"
    ".endm\n"
    ".macro MOVE_BANK instruction, prefix\n"
    "  add x17, x16, 512\n"
    "  MOVE_REGISTERS \\instruction, \\prefix, 256, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,"
    "17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    ".endm\n"
    ".macro MOVE_VECTORS instruction\n"
    "  ldr x17, [x16, 288]\n  cbnz x17, 1f\n  MOVE_BANK \\instruction, q\n  b 2f\n"
    "1:MOVE_BANK \\instruction, z\n"
    "  MOVE_REGISTERS \\instruction, p, 32, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
    "2:\n"
    ".endm\n"
    ".macro MOVE_CALLEE_SAVED instruction\n"
    "  .set .Loffset, 0\n"
    "  .irp name, x19,x20,x21,x22,x23,x24,x25,x26,x27,x28,x29,x30,d8,d9,d10,d11,d12,d13,d14,d15\n"
    "  \\instruction \\name, [sp, .Loffset]\n  .set .Loffset, .Loffset + 8\n  .endr\n"
    ".endm\n"
    ".pushsection .text\n.balign 4\n"
    "enter_code:\n"
    "  sub sp, sp, 160\n  MOVE_CALLEE_SAVED str\n"
    "  adrp x16, registers\n  add x16, x16, :lo12:registers\n"
    "  mov x17, sp\n  str x17, [x16, 296]\n"
    "  ldp x0, x1, [x16, 264]\n  msr fpcr, x0\n  msr fpsr, x1\n"
    "  MOVE_VECTORS ldr\n  MOVE_GENERAL ldr\n"
    "  ldp x17, x16, [x16, 248]\n  mov sp, x17\n  br x16\n"
    "leave_code:\n"
    "  adrp x16, registers\n  add x16, x16, :lo12:registers\n"
    "  MOVE_GENERAL str\n  MOVE_VECTORS str\n"
    "  mov x0, sp\n  str x0, [x16, 248]\n  mrs x0, fpsr\n  str x0, [x16, 272]\n"
    "  ldr x0, [x16, 296]\n  mov sp, x0\n"
    "  MOVE_CALLEE_SAVED ldr\n  add sp, sp, 160\n  ret\n"
    ".popsection\n");

static void read_cpu_words(word words[CPU_WORD_COUNT]) {
  words[0] = getauxval(AT_HWCAP);
  words[1] = getauxval(AT_HWCAP2);
  registers.vector_bytes = 16;
}

static int get_vector_count(void) {
  return 32;
}

// The CPU uses the longest length that it supports up to `bytes`.
static void set_vector_length(word bytes) {
  static word requested_bytes;
  if (bytes == requested_bytes)
    return;
  int result = prctl(SET_SVE_LENGTH, requested_bytes = bytes, 0, 0, 0);
  if (result < 0)
    _exit(EXIT_SETUP_FAILED);
  registers.vector_bytes = result & 0xffff;
  registers.has_predicates = true;
}

static void set_float_mode(bool flushes_denormals, enum rounding rounding) {
  // The same order of directions as on x86-64: down, up, toward zero.
  static const uint64_t modes[ROUNDING_COUNT] = {0, 2, 1, 3};
  registers.float_control = (uint64_t)flushes_denormals << 24 | modes[rounding] << 22;
  registers.float_status = 0;
}

static void push_return_address(word address) {
  registers.general[30] = address;
}

static word pop_return_address(void) {
  return registers.general[30];
}

// GCC's trap raises SIGTRAP here.
static bool is_trap_instruction(const uint8_t *instruction) {
  (void)instruction;
  return false;
}
#endif

// Returns the number of low bytes of the vector register `index` that are preserved.
static word get_preserved_bytes(const struct preserved *preserved, int index) {
  return preserved->vector[0] >> index & 1   ? (word)registers.vector_bytes
         : preserved->vector[1] >> index & 1 ? 16
         : preserved->vector[2] >> index & 1 ? 8
                                             : 0;
}

// The source of the values of clobbered registers.
static uint64_t garbage[512];

// Overwrites all that `preserved` does not list, apart from the stack pointer.
static void clobber_registers(const struct preserved *preserved, word seed) {
  const uint64_t *source = garbage + seed % 256;
  for (int i = 0; i < GENERAL_COUNT; i++)
    if (i != STACK_POINTER && !(preserved->general >> i & 1))
      registers.general[i] = source[i];
  word lane_count = registers.vector_bytes / 8;
  for (int i = 0, count = get_vector_count(); i < count; i++)
    for (word lane = get_preserved_bytes(preserved, i) / 8; lane < lane_count; lane++)
      memcpy(registers.vector[i] + 8 * lane, source + 3 * i + lane, 8);
  for (int i = 0; registers.has_predicates && i < 16; i++)
    if (!(preserved->predicate >> i & 1))
      memcpy(registers.predicate[i], source + 4 * i, 32);
}
