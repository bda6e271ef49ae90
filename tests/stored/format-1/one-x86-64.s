	.file	"one.c"
	.text
	.p2align 4
	.type	one_caller, @function
one_caller:
	movq	(%rsp), %rax
	ret
	.size	one_caller, .-one_caller
	.p2align 4
	.globl	one
	.type	one, @function
one:
	cmpb	$0, __cloneprune1_arch_x86_64_v3(%rip)
	jne	one.arch_x86_64_v3
	subq	$24, %rsp
	call	one_caller
	movq	%rax, 8(%rsp)
	movq	8(%rsp), %rax
	addq	$24, %rsp
	ret
	.size	one, .-one
	.p2align 4
	.type	one.arch_x86_64_v3, @function
one.arch_x86_64_v3:
	subq	$24, %rsp
	call	one_caller
	movq	%rax, 8(%rsp)
	movq	8(%rsp), %rax
	addq	$24, %rsp
	ret
	.size	one.arch_x86_64_v3, .-one.arch_x86_64_v3
	.pushsection	.text
	.section	.text.startup.__cloneprune1_arch_x86_64_v3,"axG",%progbits,__cloneprune1_arch_x86_64_v3,comdat
	.type	__cloneprune1_arch_x86_64_v3_init, @function
__cloneprune1_arch_x86_64_v3_init:
	endbr64
	pushq	%rbx
	movq	$0, -40(%rsp)
	movq	$0, -32(%rsp)
	movq	$0, -24(%rsp)
	movq	$0, -16(%rsp)
	movq	$0, -8(%rsp)
	movl	$0, %eax
#APP
	cpuid
	
#NO_APP
	testl	%eax, %eax
	je	.L__cloneprune1_arch_x86_64_v3_2
	movl	$1, %eax
#APP
	cpuid
	
#NO_APP
	movl	%ecx, %eax
	movq	%rax, -40(%rsp)
.L__cloneprune1_arch_x86_64_v3_2:
	movl	$0, %eax
#APP
	cpuid
	
#NO_APP
	cmpl	$6, %eax
	jbe	.L__cloneprune1_arch_x86_64_v3_3
	movl	$7, %eax
	movl	$0, %ecx
#APP
	cpuid
	
#NO_APP
	movl	%ebx, %eax
	movq	%rax, -32(%rsp)
	movl	%ecx, %eax
	movq	%rax, -24(%rsp)
.L__cloneprune1_arch_x86_64_v3_3:
	movl	$-2147483648, %eax
#APP
	cpuid
	
#NO_APP
	cmpl	$-2147483648, %eax
	jbe	.L__cloneprune1_arch_x86_64_v3_4
	movl	$-2147483647, %eax
#APP
	cpuid
	
#NO_APP
	movl	%ecx, %eax
	movq	%rax, -16(%rsp)
.L__cloneprune1_arch_x86_64_v3_4:
	testb	$8, -37(%rsp)
	je	.L__cloneprune1_arch_x86_64_v3_5
	movl	$0, %ecx
#APP
	xgetbv
#NO_APP
	movl	%eax, %eax
	movq	%rax, -8(%rsp)
.L__cloneprune1_arch_x86_64_v3_5:
	movl	$0, %edx
	leaq	__cloneprune1_arch_x86_64_v3_needs(%rip), %rcx
.L__cloneprune1_arch_x86_64_v3_7:
	movq	-40(%rsp,%rdx), %rax
	notq	%rax
	andq	(%rcx,%rdx), %rax
	jne	.L__cloneprune1_arch_x86_64_v3_1
	addq	$8, %rdx
	cmpq	$40, %rdx
	jne	.L__cloneprune1_arch_x86_64_v3_7
	movl	$1, %edx
	cmpq	$0, __cloneprune1_arch_x86_64_v3_environ@GOTPCREL(%rip)
	je	.L__cloneprune1_arch_x86_64_v3_8
	movq	__cloneprune1_arch_x86_64_v3_environ@GOTPCREL(%rip), %rax
	movq	(%rax), %rsi
	testq	%rsi, %rsi
	je	.L__cloneprune1_arch_x86_64_v3_19
	movq	(%rsi), %rdx
	testq	%rdx, %rdx
	jne	.L__cloneprune1_arch_x86_64_v3_12
	movl	$1, %edx
	jmp	.L__cloneprune1_arch_x86_64_v3_8
.L__cloneprune1_arch_x86_64_v3_10:
	movq	(%rsi), %rdx
	testq	%rax, %rax
	jne	.L__cloneprune1_arch_x86_64_v3_25
	testq	%rdx, %rdx
	je	.L__cloneprune1_arch_x86_64_v3_25
.L__cloneprune1_arch_x86_64_v3_12:
	addq	$8, %rsi
	movq	%rdx, %rax
	leaq	40+__cloneprune1_arch_x86_64_v3_needs(%rip), %rdx
.L__cloneprune1_arch_x86_64_v3_9:
	movzbl	(%rdx), %ecx
	testb	%cl, %cl
	je	.L__cloneprune1_arch_x86_64_v3_10
	addq	$1, %rax
	addq	$1, %rdx
	cmpb	%cl, -1(%rax)
	je	.L__cloneprune1_arch_x86_64_v3_9
	movl	$0, %eax
	jmp	.L__cloneprune1_arch_x86_64_v3_10
.L__cloneprune1_arch_x86_64_v3_25:
	testq	%rax, %rax
	je	.L__cloneprune1_arch_x86_64_v3_22
	movl	$1, %edx
	cmpb	$0, (%rax)
	je	.L__cloneprune1_arch_x86_64_v3_8
	leaq	40+__cloneprune1_arch_x86_64_v3_needs(%rip), %rdi
	jmp	.L__cloneprune1_arch_x86_64_v3_14
.L__cloneprune1_arch_x86_64_v3_30:
	testq	%rdx, %rdx
	je	.L__cloneprune1_arch_x86_64_v3_14
	cmpb	$0, (%rdx)
	je	.L__cloneprune1_arch_x86_64_v3_29
.L__cloneprune1_arch_x86_64_v3_14:
	addq	$1, %rdi
	cmpb	$0, -1(%rdi)
	jne	.L__cloneprune1_arch_x86_64_v3_14
	cmpb	$0, (%rdi)
	je	.L__cloneprune1_arch_x86_64_v3_24
	movq	%rdi, %rcx
	movq	%rax, %rdx
.L__cloneprune1_arch_x86_64_v3_16:
	movzbl	(%rcx), %esi
	testb	%sil, %sil
	je	.L__cloneprune1_arch_x86_64_v3_30
	addq	$1, %rdx
	addq	$1, %rcx
	cmpb	%sil, -1(%rdx)
	je	.L__cloneprune1_arch_x86_64_v3_16
	jmp	.L__cloneprune1_arch_x86_64_v3_14
.L__cloneprune1_arch_x86_64_v3_29:
	movl	$1, %edx
	jmp	.L__cloneprune1_arch_x86_64_v3_8
.L__cloneprune1_arch_x86_64_v3_19:
	movl	$1, %edx
	jmp	.L__cloneprune1_arch_x86_64_v3_8
.L__cloneprune1_arch_x86_64_v3_22:
	movl	$1, %edx
	jmp	.L__cloneprune1_arch_x86_64_v3_8
.L__cloneprune1_arch_x86_64_v3_24:
	movl	$0, %edx
.L__cloneprune1_arch_x86_64_v3_8:
	movb	%dl, __cloneprune1_arch_x86_64_v3(%rip)
.L__cloneprune1_arch_x86_64_v3_1:
	popq	%rbx
	ret
	.size	__cloneprune1_arch_x86_64_v3_init, .-__cloneprune1_arch_x86_64_v3_init
	.weakref	__cloneprune1_arch_x86_64_v3_environ,__environ
	.hidden	__cloneprune1_arch_x86_64_v3
	.hidden	__cloneprune1_arch_x86_64_v3_needs
	.section	.rodata.__cloneprune1_arch_x86_64_v3,"aG",%progbits,__cloneprune1_arch_x86_64_v3,comdat
	.balign 8
__cloneprune1_arch_x86_64_v3_needs:
	.quad	1020793345
	.quad	296
	.quad	0
	.quad	32
	.quad	6
	.asciz	"CLONEPRUNE_CPU="
	.asciz	"x86-64-v3"
	.asciz	"x86-64-v4"
	.byte	0
	.section	.bss.__cloneprune1_arch_x86_64_v3,"awG",%nobits,__cloneprune1_arch_x86_64_v3,comdat
	.weak	__cloneprune1_arch_x86_64_v3
	.hidden	__cloneprune1_arch_x86_64_v3
__cloneprune1_arch_x86_64_v3:
	.zero	1
	.section	.init_array.00001,"awG",%init_array,__cloneprune1_arch_x86_64_v3,comdat
	.balign 8
	.quad	__cloneprune1_arch_x86_64_v3_init
	.popsection
	.section	.note.GNU-stack,"",@progbits
