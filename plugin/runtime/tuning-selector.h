/* A function's entry test jumps to the assembler macro cloneprune_select. The macro decrements the
   call counter in the thread's shard, calls TUNING_switch at the end of a block, and jumps to the
   shard's version. It preserves every argument register. transform/selector.cc defines its
   labels. */

#ifdef __x86_64__
__asm__(".macro cloneprune_select id\n"
        "  imull $0x61c88647, %fs:0, %r11d\n"
        "  shrl $28, %r11d\n"
        "  shll $6, %r11d\n"
        "  pushq %rax\n"
        "  leaq TUNING_lanes\\id(%rip), %rax\n"
        "  addq %rax, %r11\n"
        "  subl $1, (%r11)\n"
        "  jns TUNING_chosen\\id\n"
        "  leaq TUNING_function\\id(%rip), %rax\n"
        "  call TUNING_save_and_switch\n"
        "TUNING_chosen\\id:\n"
        "  movslq 4(%r11), %r11\n"
        "  leaq TUNING_original\\id(%rip), %rax\n"
        "  addq %rax, %r11\n"
        "  popq %rax\n"
        "  notrack jmp *%r11\n"
        ".endm\n"
        "TUNING_save_and_switch:\n"
        ".irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11\n"
        "  pushq %\\register\n"
        ".endr\n"
        "  movq %r11, %rdi\n"
        "  movq %rax, %rsi\n"
        "  movq %rsp, %rdx\n"
        "  call TUNING_switch\n"
        ".irp register, r11, r10, r9, r8, rcx, rdx, rsi, rdi\n"
        "  popq %\\register\n"
        ".endr\n"
        "  ret\n");

INLINE long get_argument_register(const long *saved_registers, int index) {
  return saved_registers[7 - index];
}

#else
__asm__(".macro cloneprune_select id\n"
        "  mrs x16, tpidr_el0\n"
        "  mov w17, 0x8647\n"
        "  movk w17, 0x61c8, lsl 16\n"
        "  mul w16, w16, w17\n"
        "  lsr w16, w16, 28\n"
        "  adrp x17, TUNING_lanes\\id\n"
        "  add x17, x17, :lo12:TUNING_lanes\\id\n"
        "  add x16, x17, x16, lsl 6\n"
        "  ldr w17, [x16]\n"
        "  subs w17, w17, 1\n"
        "  str w17, [x16]\n"
        "  b.pl TUNING_chosen\\id\n"
        "  stp x16, x30, [sp, -32]!\n"
        "  stp x0, x1, [sp, 16]\n"
        "  mov x0, x16\n"
        "  adr x1, TUNING_function\\id\n"
        "  bl TUNING_save_and_switch\n"
        "  ldp x0, x1, [sp, 16]\n"
        "  ldp x16, x30, [sp], 32\n"
        "TUNING_chosen\\id:\n"
        "  ldrsw x16, [x16, 4]\n"
        "  adrp x17, TUNING_original\\id\n"
        "  add x17, x17, :lo12:TUNING_original\\id\n"
        "  add x16, x16, x17\n"
        "  br x16\n"
        ".endm\n"
        "TUNING_save_and_switch:\n"
        ".irp register, x2, x3, x4, x5, x6, x7, x8, x30\n"
        "  str \\register, [sp, -16]!\n"
        ".endr\n"
        "  mov x2, sp\n"
        "  bl TUNING_switch\n"
        ".irp register, x30, x8, x7, x6, x5, x4, x3, x2\n"
        "  ldr \\register, [sp], 16\n"
        ".endr\n"
        "  ret\n");

INLINE long get_argument_register(const long *saved_registers, int index) {
  return saved_registers[index < 2 ? 18 + index : 18 - 2 * index];
}
#endif
