	.arch armv8-a
	.file	"one.c"
	.text
	.align	2
	.p2align 5,,15
	.type	one_caller, %function
one_caller:
.LFB0:
	.cfi_startproc
	stp	x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset 29, -16
	.cfi_offset 30, -8
	hint	7 // xpaclri
	mov	x0, x30
	mov	x29, sp
	ldp	x29, x30, [sp], 16
	.cfi_restore 30
	.cfi_restore 29
	.cfi_def_cfa_offset 0
	ret
	.cfi_endproc
.LFE0:
	.size	one_caller, .-one_caller
	.align	2
	.p2align 5,,15
	.skip	48
	.global	one
	.type	one, %function
one:
.LFB1:
	.cfi_startproc
	adrp	x16, .Lcloneprune_flag__Msve2
	ldrb	w16, [x16, :lo12:.Lcloneprune_flag__Msve2]
	cbz	w16, .+8
	b	.Lcloneprune_spot4483
	stp	x29, x30, [sp, -32]!
	.cfi_def_cfa_offset 32
	.cfi_offset 29, -32
	.cfi_offset 30, -24
	mov	x29, sp
	bl	one_caller
	str	x0, [sp, 24]
	ldr	x0, [sp, 24]
	ldp	x29, x30, [sp], 32
	.cfi_restore 30
	.cfi_restore 29
	.cfi_def_cfa_offset 0
	ret
	.cfi_endproc
.LFE1:
	.size	one, .-one
	.section	.cloneprune.text,"ax",@progbits
	.align	2
	.p2align 5,,15
	.arch armv8-a+sve2
	.type	one._Msve2, %function
one._Msve2:
.LFB3:
	.cfi_startproc
	nop
.Lcloneprune_spot4483:
	stp	x29, x30, [sp, -32]!
	.cfi_def_cfa_offset 32
	.cfi_offset 29, -32
	.cfi_offset 30, -24
	mov	x29, sp
	bl	one_caller
	str	x0, [sp, 24]
	ldr	x0, [sp, 24]
	ldp	x29, x30, [sp], 32
	.cfi_restore 30
	.cfi_restore 29
	.cfi_def_cfa_offset 0
	ret
	.cfi_endproc
.LFE3:
	.size	one._Msve2, .-one._Msve2
	.ident	"GCC: (conda-forge gcc 15.2.0-18) 15.2.0"
	.pushsection	.data.cloneprune,"aw",%progbits
	.balign 8
.Lcloneprune_stack_top:
	.quad	0
.Lcloneprune_flags:
.Lcloneprune_flag__Msve2:
	.byte	0, 1, 2, 10, 11, 15, 23, 66, 0
	.byte	2
	.section	.cloneprune.probe,"ax",%progbits
	.balign 4
.Lcloneprune_marker:
	hint	34 // bti c
	ret
	.balign 4, 0
	.ascii	"CLP2"
	.long	.Lcloneprune_flags - .
	.section	.init_array.00002,"aw",%init_array
	.balign 8
	.quad	.Lcloneprune_marker
	.section	.note.cloneprune,"",%note
	.balign 4
	.long	11, 5, 1
	.asciz	"cloneprune"
	.balign 4
	.asciz	"sve2"
	.balign 4
	.weakref .Lcloneprune_environ, __environ
	.weakref .Lcloneprune_getauxval, getauxval
	.section .cloneprune.probe,"axG",%progbits,__cloneprune2_probe,comdat
	.balign 4
	.type __cloneprune2_probe, %function
	__cloneprune2_probe:
	hint	34 // bti c
	stp	x29, x30, [sp, -128]!
	mov	x29, sp
	adrp	x0, :got:.Lcloneprune_getauxval
	ldr	x0, [x0, :got_lo12:.Lcloneprune_getauxval]
	str	x19, [sp, 16]
	stp	xzr, xzr, [x29, 48]
	mov	x19, x1
	stp	xzr, xzr, [x29, 64]
	str	xzr, [x29, 80]
	cbz	x0, .Lcloneprune_2
	mov	x0, 16
	bl	.Lcloneprune_getauxval
	str	x0, [x29, 48]
	mov	x0, 26
	bl	.Lcloneprune_getauxval
	str	x0, [x29, 56]
	.Lcloneprune_3:
	adrp	x4, :got:.Lcloneprune_environ
	ldr	x4, [x4, :got_lo12:.Lcloneprune_environ]
	cbz	x4, .Lcloneprune_15
	ldr	x0, [x4]
	cbnz	x0, .Lcloneprune_45
	.Lcloneprune_15:
	adrp	x2, .Lcloneprune_first_slot
	adrp	x3, .Lcloneprune_last_slot
	add	x2, x2, :lo12:.Lcloneprune_first_slot
	add	x3, x3, :lo12:.Lcloneprune_last_slot
	add	x7, x29, 48
	mov	x8, 1
	b	.Lcloneprune_35
	.Lcloneprune_2:
	mov	x0, 28719
	mov	x1, 26220
	movk	x0, 0x6f72, lsl 16
	movk	x1, 0x612f, lsl 16
	movk	x0, 0x2f63, lsl 32
	movk	x1, 0x7875, lsl 32
	movk	x0, 0x6573, lsl 48
	movk	x1, 0x76, lsl 48
	mov	x8, 56
	mov	x2, 0
	stp	x0, x1, [x29, 32]
	mov	x0, 0
	add	x1, x29, 32
	svc 0
	mov	x3, x0
	add	x1, x29, 88
	.Lcloneprune_5:
	mov	x0, x3
	mov	x8, 63
	mov	x2, 16
	svc 0
	cmp	x0, x2
	beq	.Lcloneprune_6
	mov	x0, x3
	mov	x8, 57
	mov	x1, 0
	mov	x2, 0
	svc 0
	b	.Lcloneprune_3
	.Lcloneprune_6:
	ldr	x2, [x29, 88]
	cmp	x2, 26
	cset	w0, eq
	cmp	w0, 0
	ccmp	x2, 16, 4, eq
	bne	.Lcloneprune_5
	ubfiz	x0, x0, 3, 1
	add	x2, x29, 48
	ldr	x4, [x29, 96]
	str	x4, [x2, x0]
	b	.Lcloneprune_5
	.Lcloneprune_13:
	add	x0, x0, 8
	add	x1, x5, :lo12:.Lcloneprune_variable
	.Lcloneprune_8:
	ldrb	w3, [x1]
	cbnz	w3, .Lcloneprune_10
	.Lcloneprune_9:
	mov	x1, x2
	.Lcloneprune_11:
	ldr	x2, [x0]
	cbz	x2, .Lcloneprune_46
	cbz	x1, .Lcloneprune_13
	mov	x0, x1
	.Lcloneprune_14:
	ldrb	w1, [x1]
	cbz	w1, .Lcloneprune_15
	add	x6, x29, 88
	adrp	x8, .Lcloneprune_names
	mov	x9, 1
	stp	xzr, xzr, [x29, 88]
	stp	xzr, xzr, [x29, 104]
	str	xzr, [x29, 120]
	.Lcloneprune_28:
	add	x1, x8, :lo12:.Lcloneprune_names
	.Lcloneprune_16:
	ldrb	w2, [x1]
	cbnz	w2, .Lcloneprune_47
	mov	x0, 0
	.Lcloneprune_27:
	add	x2, x29, 48
	add	x6, x29, 88
	mov	x1, 0
	.Lcloneprune_29:
	ldr	x5, [x1, x6]
	add	x1, x1, 8
	ldr	x3, [x2]
	and	x3, x3, x5
	str	x3, [x2], 8
	cmp	x1, 40
	bne	.Lcloneprune_29
	cbnz	x0, .Lcloneprune_15
	adrp	x1, .Lcloneprune_complaint
	add	x0, x1, :lo12:.Lcloneprune_complaint
	.Lcloneprune_30:
	mov	x2, x0
	ldrb	w3, [x0], 1
	cbnz	w3, .Lcloneprune_30
	add	x1, x1, :lo12:.Lcloneprune_complaint
	mov	x8, 64
	mov	x0, 2
	sub	x2, x2, x1
	svc 0
	.Lcloneprune_1:
	ldr	x19, [sp, 16]
	ldp	x29, x30, [sp], 128
	ret
	.Lcloneprune_10:
	ldrb	w6, [x2], 1
	add	x1, x1, 1
	cmp	w6, w3
	beq	.Lcloneprune_8
	mov	x2, 0
	b	.Lcloneprune_9
	.Lcloneprune_45:
	mov	x1, 0
	adrp	x5, .Lcloneprune_variable
	b	.Lcloneprune_11
	.Lcloneprune_46:
	mov	x0, x1
	cbnz	x1, .Lcloneprune_14
	b	.Lcloneprune_15
	.Lcloneprune_18:
	ldrb	w5, [x0, x2]
	add	x2, x2, 1
	cmp	w5, w3
	beq	.Lcloneprune_26
	.Lcloneprune_24:
	ldrb	w2, [x1], 1
	cbnz	w2, .Lcloneprune_24
	.Lcloneprune_25:
	ldrb	w2, [x1], 1
	cbz	w2, .Lcloneprune_16
	b	.Lcloneprune_25
	.Lcloneprune_47:
	mov	x2, 0
	.Lcloneprune_26:
	ldrb	w3, [x1, x2]
	cbnz	w3, .Lcloneprune_18
	ldrb	w3, [x0, x2]
	add	x7, x0, x2
	cmp	w3, 43
	ccmp	w3, 0, 4, ne
	bne	.Lcloneprune_24
	.Lcloneprune_20:
	ldrb	w0, [x1], 1
	cbnz	w0, .Lcloneprune_20
	.Lcloneprune_21:
	ldrb	w0, [x1]
	cbnz	w0, .Lcloneprune_22
	add	x0, x7, 1
	cbnz	w3, .Lcloneprune_28
	b	.Lcloneprune_27
	.Lcloneprune_22:
	sub	w0, w0, #1
	add	x1, x1, 1
	lsr	w2, w0, 6
	lsl	x0, x9, x0
	lsl	x2, x2, 3
	ldr	x5, [x6, x2]
	orr	x0, x5, x0
	str	x0, [x6, x2]
	b	.Lcloneprune_21
	.Lcloneprune_41:
	cmp	x29, x19
	csel	x0, x29, x19, cs
	.Lcloneprune_42:
	str	x0, [x1, -8]
	.Lcloneprune_36:
	ldrb	w0, [x1]
	cmp	w0, 2
	bne	.Lcloneprune_39
	.Lcloneprune_32:
	add	x2, x2, 8
	.Lcloneprune_35:
	cmp	x2, x3
	bcs	.Lcloneprune_1
	ldr	x5, [x2]
	mov	x0, 0
	ldr	x1, [x3]
	.Lcloneprune_33:
	ldrb	w9, [x5, x0]
	ldrb	w6, [x1, x0]
	cmp	w9, w6
	bne	.Lcloneprune_32
	add	x0, x0, 1
	cmp	x0, 12
	bne	.Lcloneprune_33
	ldrsw	x0, [x5, 12]
	add	x1, x5, 12
	add	x1, x1, x0
	cbnz	x4, .Lcloneprune_41
	mov	x0, 0
	b	.Lcloneprune_42
	.Lcloneprune_39:
	add	x5, x1, 1
	mov	x6, 0
	.Lcloneprune_37:
	ldrb	w0, [x5], 1
	cbnz	w0, .Lcloneprune_38
	cmp	x6, 0
	cset	w0, eq
	strb	w0, [x1]
	mov	x1, x5
	b	.Lcloneprune_36
	.Lcloneprune_38:
	sub	w0, w0, #1
	lsr	w9, w0, 6
	lsl	x0, x8, x0
	ldr	x9, [x7, x9, lsl 3]
	bic	x0, x0, x9
	orr	x6, x6, x0
	b	.Lcloneprune_37
	.size __cloneprune2_probe, . - __cloneprune2_probe
	.section .rodata.__cloneprune2_probe,"aG",%progbits,__cloneprune2_probe,comdat
	.Lcloneprune_variable: .asciz "CLONEPRUNE_CPU="
	.Lcloneprune_complaint: .asciz "cloneprune: CLONEPRUNE_CPU names no target, so no clones run; `cloneprune cpu` tells more\n"
	.Lcloneprune_names:
	.asciz "baseline"
	.byte 0
	.asciz "rng"
	.byte 81, 0
	.asciz "flagm"
	.byte 28, 0
	.asciz "lse"
	.byte 9, 0
	.asciz "fp"
	.byte 1, 0
	.asciz "simd"
	.byte 1, 2, 0
	.asciz "dotprod"
	.byte 1, 2, 21, 0
	.asciz "sm4"
	.byte 1, 2, 19, 20, 0
	.asciz "rdma"
	.byte 1, 2, 13, 0
	.asciz "crc"
	.byte 8, 0
	.asciz "sha2"
	.byte 1, 2, 6, 7, 0
	.asciz "sha3"
	.byte 1, 2, 6, 7, 18, 22, 0
	.asciz "aes"
	.byte 1, 2, 4, 5, 0
	.asciz "fp16"
	.byte 1, 10, 11, 0
	.asciz "fp16fml"
	.byte 1, 10, 11, 24, 0
	.asciz "rcpc"
	.byte 16, 0
	.asciz "i8mm"
	.byte 1, 2, 78, 0
	.asciz "bf16"
	.byte 1, 2, 79, 0
	.asciz "sve"
	.byte 1, 2, 10, 11, 15, 23, 0
	.asciz "f32mm"
	.byte 1, 2, 10, 11, 15, 23, 75, 0
	.asciz "f64mm"
	.byte 1, 2, 10, 11, 15, 23, 76, 0
	.asciz "sve2"
	.byte 1, 2, 10, 11, 15, 23, 66, 0
	.asciz "sve2-aes"
	.byte 1, 2, 4, 5, 10, 11, 15, 23, 66, 67, 68, 0
	.asciz "sve2-bitperm"
	.byte 1, 2, 10, 11, 15, 23, 66, 69, 0
	.asciz "sve2-sha3"
	.byte 1, 2, 6, 7, 10, 11, 15, 18, 22, 23, 66, 70, 0
	.asciz "mops"
	.byte 108, 0
	.asciz "cssc"
	.byte 99, 0
	.byte 0
	.section .init_array.00001,"awG",%init_array,__cloneprune2_probe,comdat
	.balign 8
	.Lcloneprune_first_slot: .quad __cloneprune2_probe
	.section .init_array.00003,"awG",%init_array,__cloneprune2_probe,comdat
	.balign 8
	.Lcloneprune_last_slot: .quad .Lcloneprune_marker
	.popsection
	.section	.note.GNU-stack,"",@progbits
