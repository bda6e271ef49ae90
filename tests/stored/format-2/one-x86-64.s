	.file	"one.c"
	.text
	.p2align 4
	.type	one_caller, @function
one_caller:
.LFB0:
	.cfi_startproc
	movq	(%rsp), %rax
	ret
	.cfi_endproc
.LFE0:
	.size	one_caller, .-one_caller
	.skip	48
	.p2align 4
	.globl	one
	.type	one, @function
one:
.LFB1:
	.cfi_startproc
	cmpb	$0, .Lcloneprune_flag_arch_x86_64_v3(%rip)
	{disp32} jne	.Lcloneprune_spot2004
	.nops	3
	subq	$24, %rsp
	.cfi_def_cfa_offset 32
	call	one_caller
	movq	%rax, 8(%rsp)
	movq	8(%rsp), %rax
	addq	$24, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
.LFE1:
	.size	one, .-one
	.section	.cloneprune.text,"ax",@progbits
	.p2align 4
	.type	one.arch_x86_64_v3, @function
one.arch_x86_64_v3:
.LFB3:
	.cfi_startproc
	.nops	2
.Lcloneprune_spot2004:
	subq	$24, %rsp
	.cfi_def_cfa_offset 32
	call	one_caller
	movq	%rax, 8(%rsp)
	movq	8(%rsp), %rax
	addq	$24, %rsp
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
.LFE3:
	.size	one.arch_x86_64_v3, .-one.arch_x86_64_v3
	.ident	"GCC: (Debian 12.2.0-14+deb12u1) 12.2.0"
	.pushsection	.data.cloneprune,"aw",%progbits
	.balign 8
.Lcloneprune_stack_top:
	.quad	0
.Lcloneprune_flags:
.Lcloneprune_flag_arch_x86_64_v3:
	.byte	0, 1, 10, 13, 20, 21, 23, 24, 27, 28, 29, 30, 36, 38, 41, 102, 130, 131, 0
	.byte	2
	.section	.cloneprune.probe,"ax",%progbits
	.balign 4
.Lcloneprune_marker:
	endbr64
	ret
	.balign 4, 0
	.ascii	"CLP2"
	.long	.Lcloneprune_flags - .
	.section	.init_array.00002,"aw",%init_array
	.balign 8
	.quad	.Lcloneprune_marker
	.section	.note.cloneprune,"",%note
	.balign 4
	.long	11, 10, 1
	.asciz	"cloneprune"
	.balign 4
	.asciz	"x86-64-v3"
	.balign 4
	.weakref .Lcloneprune_environ, __environ
	.weakref .Lcloneprune_getauxval, getauxval
	.section .cloneprune.probe,"axG",%progbits,__cloneprune2_probe,comdat
	.balign 4
	.type __cloneprune2_probe, %function
	__cloneprune2_probe:
	endbr64
	pushq	%rbp
	xorl	%eax, %eax
	movl	$5, %ecx
	movq	%rsi, %r8
	movq	%rsp, %rbp
	pushq	%r14
	pushq	%r12
	leaq	-64(%rbp), %rdi
	pushq	%rbx
	rep stosl
	cpuid
	testl	%eax, %eax
	leaq	-64(%rbp), %r9
	je	.Lcloneprune_2
	movl	$1, %eax
	cpuid
	movl	%ecx, -64(%rbp)
	.Lcloneprune_2:
	xorl	%esi, %esi
	movl	%esi, %eax
	cpuid
	cmpl	$6, %eax
	jbe	.Lcloneprune_3
	movl	$7, %eax
	movl	%esi, %ecx
	cpuid
	movl	%ebx, -60(%rbp)
	movl	%ecx, -56(%rbp)
	.Lcloneprune_3:
	movl	$-2147483648, %eax
	cpuid
	cmpl	$-2147483648, %eax
	jbe	.Lcloneprune_4
	movl	$-2147483647, %eax
	cpuid
	movl	%ecx, -52(%rbp)
	.Lcloneprune_4:
	testb	$8, -61(%rbp)
	je	.Lcloneprune_5
	xorl	%ecx, %ecx
	xgetbv
	movl	%eax, -48(%rbp)
	.Lcloneprune_5:
	movq	.Lcloneprune_environ@GOTPCREL(%rip), %rsi
	testq	%rsi, %rsi
	je	.Lcloneprune_16
	movq	(%rsi), %rdx
	xorl	%ecx, %ecx
	testq	%rdx, %rdx
	je	.Lcloneprune_16
	.Lcloneprune_7:
	movq	(%rdx), %rax
	testq	%rcx, %rcx
	jne	.Lcloneprune_47
	testq	%rax, %rax
	je	.Lcloneprune_47
	addq	$8, %rdx
	leaq	.Lcloneprune_variable(%rip), %rcx
	.Lcloneprune_9:
	movb	(%rcx), %dil
	testb	%dil, %dil
	je	.Lcloneprune_10
	incq	%rax
	incq	%rcx
	cmpb	%dil, -1(%rax)
	je	.Lcloneprune_9
	xorl	%eax, %eax
	.Lcloneprune_10:
	movq	%rax, %rcx
	jmp	.Lcloneprune_7
	.Lcloneprune_47:
	movq	%rcx, %rdx
	testq	%rcx, %rcx
	jne	.Lcloneprune_14
	.Lcloneprune_16:
	leaq	.Lcloneprune_first_slot(%rip), %rdi
	leaq	.Lcloneprune_last_slot(%rip), %r11
	xorl	%ebx, %ebx
	movl	$1, %r12d
	jmp	.Lcloneprune_15
	.Lcloneprune_14:
	cmpb	$0, (%rcx)
	je	.Lcloneprune_16
	leaq	-44(%rbp), %rdi
	movl	$5, %ecx
	leaq	-44(%rbp), %r10
	xorl	%eax, %eax
	rep stosl
	movl	$1, %r11d
	.Lcloneprune_29:
	leaq	.Lcloneprune_names(%rip), %rax
	.Lcloneprune_17:
	cmpb	$0, (%rax)
	je	.Lcloneprune_73
	xorl	%ecx, %ecx
	.Lcloneprune_27:
	movb	(%rax,%rcx), %dil
	testb	%dil, %dil
	je	.Lcloneprune_74
	movb	(%rdx,%rcx), %bl
	incq	%rcx
	cmpb	%dil, %bl
	je	.Lcloneprune_27
	jmp	.Lcloneprune_25
	.Lcloneprune_74:
	leaq	(%rdx,%rcx), %rdi
	movb	(%rdi), %bl
	testb	%bl, %bl
	je	.Lcloneprune_21
	cmpb	$43, %bl
	jne	.Lcloneprune_25
	.Lcloneprune_21:
	incq	%rax
	cmpb	$0, -1(%rax)
	jne	.Lcloneprune_21
	.Lcloneprune_22:
	movzbl	(%rax), %ecx
	testb	%cl, %cl
	je	.Lcloneprune_75
	decl	%ecx
	movl	%r11d, %r12d
	incq	%rax
	movl	%ecx, %edx
	sall	%cl, %r12d
	shrl	$5, %edx
	orl	%r12d, (%r10,%rdx,4)
	jmp	.Lcloneprune_22
	.Lcloneprune_25:
	incq	%rax
	cmpb	$0, -1(%rax)
	jne	.Lcloneprune_25
	.Lcloneprune_26:
	incq	%rax
	cmpb	$0, -1(%rax)
	je	.Lcloneprune_17
	jmp	.Lcloneprune_26
	.Lcloneprune_73:
	xorl	%edx, %edx
	jmp	.Lcloneprune_28
	.Lcloneprune_75:
	leaq	1(%rdi), %rdx
	testb	%bl, %bl
	jne	.Lcloneprune_29
	.Lcloneprune_28:
	xorl	%eax, %eax
	.Lcloneprune_30:
	movl	(%r9,%rax), %ecx
	andl	(%r10,%rax), %ecx
	movl	%ecx, (%r9,%rax)
	addq	$4, %rax
	cmpq	$20, %rax
	jne	.Lcloneprune_30
	testq	%rdx, %rdx
	jne	.Lcloneprune_16
	leaq	.Lcloneprune_complaint(%rip), %rax
	movq	%rax, %rsi
	.Lcloneprune_31:
	movq	%rax, %rdx
	incq	%rax
	cmpb	$0, -1(%rax)
	jne	.Lcloneprune_31
	subq	%rsi, %rdx
	movl	$1, %eax
	movl	$2, %edi
	syscall
	jmp	.Lcloneprune_1
	.Lcloneprune_34:
	movb	(%rdx,%rax), %r14b
	cmpb	%r14b, (%rcx,%rax)
	je	.Lcloneprune_76
	.Lcloneprune_33:
	addq	$8, %rdi
	.Lcloneprune_15:
	cmpq	%r11, %rdi
	jnb	.Lcloneprune_1
	movq	(%rdi), %rcx
	movq	(%r11), %rdx
	xorl	%eax, %eax
	jmp	.Lcloneprune_34
	.Lcloneprune_76:
	incq	%rax
	cmpq	$12, %rax
	jne	.Lcloneprune_34
	cmpq	%r8, %rbp
	movq	%r8, %rdx
	movslq	12(%rcx), %rax
	cmovnb	%rbp, %rdx
	testq	%rsi, %rsi
	leaq	12(%rcx,%rax), %rax
	cmove	%rbx, %rdx
	movq	%rdx, -8(%rax)
	jmp	.Lcloneprune_36
	.Lcloneprune_77:
	testl	%r10d, %r10d
	sete	(%rax)
	movq	%r9, %rax
	.Lcloneprune_36:
	cmpb	$2, (%rax)
	je	.Lcloneprune_33
	leaq	1(%rax), %r9
	xorl	%r10d, %r10d
	.Lcloneprune_37:
	movzbl	(%r9), %ecx
	incq	%r9
	testb	%cl, %cl
	je	.Lcloneprune_77
	decl	%ecx
	movl	%r12d, %r14d
	movl	%ecx, %edx
	sall	%cl, %r14d
	shrl	$5, %edx
	movl	-64(%rbp,%rdx,4), %edx
	notl	%edx
	andl	%r14d, %edx
	orl	%edx, %r10d
	jmp	.Lcloneprune_37
	.Lcloneprune_1:
	popq	%rbx
	popq	%r12
	popq	%r14
	popq	%rbp
	ret
	.size __cloneprune2_probe, . - __cloneprune2_probe
	.section .rodata.__cloneprune2_probe,"aG",%progbits,__cloneprune2_probe,comdat
	.Lcloneprune_variable: .asciz "CLONEPRUNE_CPU="
	.Lcloneprune_complaint: .asciz "cloneprune: CLONEPRUNE_CPU names no target, so no clones run; `cloneprune cpu` tells more\n"
	.Lcloneprune_names:
	.asciz "baseline"
	.byte 0
	.asciz "x86-64"
	.byte 0
	.asciz "x86-64-v2"
	.byte 1, 10, 20, 21, 24, 0
	.asciz "x86-64-v3"
	.byte 1, 10, 13, 20, 21, 23, 24, 27, 28, 29, 30, 36, 38, 41, 102, 130, 131, 0
	.asciz "x86-64-v4"
	.byte 1, 10, 13, 20, 21, 23, 24, 27, 28, 29, 30, 36, 38, 41, 49, 50, 61, 63, 64, 102, 130, 131, 134, 135, 136, 0
	.asciz "sse2"
	.byte 0
	.asciz "sse3"
	.byte 1, 0
	.asciz "ssse3"
	.byte 1, 10, 0
	.asciz "sse4.1"
	.byte 1, 10, 20, 0
	.asciz "popcnt"
	.byte 24, 0
	.asciz "sse4.2"
	.byte 1, 10, 20, 21, 24, 0
	.asciz "aes"
	.byte 26, 0
	.asciz "pclmul"
	.byte 2, 0
	.asciz "movbe"
	.byte 23, 0
	.asciz "lzcnt"
	.byte 102, 0
	.asciz "avx"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 130, 131, 0
	.asciz "f16c"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 30, 130, 131, 0
	.asciz "bmi"
	.byte 36, 0
	.asciz "fma"
	.byte 1, 10, 13, 20, 21, 24, 27, 28, 29, 130, 131, 0
	.asciz "bmi2"
	.byte 41, 0
	.asciz "avx2"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 130, 131, 0
	.asciz "gfni"
	.byte 73, 0
	.asciz "avx512f"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 130, 131, 134, 135, 136, 0
	.asciz "avx512cd"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 61, 130, 131, 134, 135, 136, 0
	.asciz "avx512dq"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 50, 130, 131, 134, 135, 136, 0
	.asciz "avx512bw"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 63, 130, 131, 134, 135, 136, 0
	.asciz "avx512vl"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 64, 130, 131, 134, 135, 136, 0
	.asciz "avx512vnni"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 76, 130, 131, 134, 135, 136, 0
	.asciz "avx512vbmi"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 63, 66, 130, 131, 134, 135, 136, 0
	.asciz "avx512vbmi2"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 63, 71, 130, 131, 134, 135, 136, 0
	.asciz "avx512bitalg"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 63, 77, 130, 131, 134, 135, 136, 0
	.asciz "avx512vpopcntdq"
	.byte 1, 10, 20, 21, 24, 27, 28, 29, 38, 49, 79, 130, 131, 134, 135, 136, 0
	.byte 0
	.section .init_array.00001,"awG",%init_array,__cloneprune2_probe,comdat
	.balign 8
	.Lcloneprune_first_slot: .quad __cloneprune2_probe
	.section .init_array.00003,"awG",%init_array,__cloneprune2_probe,comdat
	.balign 8
	.Lcloneprune_last_slot: .quad .Lcloneprune_marker
	.popsection
	.section	.note.GNU-stack,"",@progbits
