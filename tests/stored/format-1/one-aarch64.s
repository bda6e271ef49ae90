	.arch armv8-a
	.file	"one.c"
	.text
	.align	2
	.p2align 5,,15
	.type	one_caller, %function
one_caller:
	stp	x29, x30, [sp, -16]!
	hint	7 // xpaclri
	mov	x0, x30
	mov	x29, sp
	ldp	x29, x30, [sp], 16
	ret
	.size	one_caller, .-one_caller
	.align	2
	.p2align 5,,15
	.global	one
	.type	one, %function
one:
	adrp	x16, __cloneprune1__Msve2
	ldrb	w16, [x16, :lo12:__cloneprune1__Msve2]
	cbz	w16, .+8
	b	one._Msve2
	stp	x29, x30, [sp, -32]!
	mov	x29, sp
	bl	one_caller
	str	x0, [sp, 24]
	ldr	x0, [sp, 24]
	ldp	x29, x30, [sp], 32
	ret
	.size	one, .-one
	.align	2
	.p2align 5,,15
	.arch armv8-a+sve2
	.type	one._Msve2, %function
one._Msve2:
	stp	x29, x30, [sp, -32]!
	mov	x29, sp
	bl	one_caller
	str	x0, [sp, 24]
	ldr	x0, [sp, 24]
	ldp	x29, x30, [sp], 32
	ret
	.size	one._Msve2, .-one._Msve2
	.pushsection	.text
	.section	.text.startup.__cloneprune1__Msve2,"axG",%progbits,__cloneprune1__Msve2,comdat
	.align	2
	.type	__cloneprune1__Msve2_init, %function
__cloneprune1__Msve2_init:
	hint	34 // bti c
	stp	x29, x30, [sp, -96]!
	mov	x29, sp
	stp	xzr, xzr, [sp, 56]
	stp	xzr, xzr, [sp, 72]
	str	xzr, [sp, 88]
	adrp	x0, :got:__cloneprune1__Msve2_getauxval
	ldr	x0, [x0, :got_lo12:__cloneprune1__Msve2_getauxval]
	cbnz	x0, .L__cloneprune1__Msve2_32
	mov	x0, 28719
	movk	x0, 0x6f72, lsl 16
	movk	x0, 0x2f63, lsl 32
	movk	x0, 0x6573, lsl 48
	mov	x1, 26220
	movk	x1, 0x612f, lsl 16
	movk	x1, 0x7875, lsl 32
	movk	x1, 0x76, lsl 48
	stp	x0, x1, [sp, 24]
	mov	x8, 56
	mov	x0, 0
	add	x1, sp, 24
	mov	x2, 0
#APP
	svc 0
#NO_APP
	mov	x5, x0
	add	x1, sp, 40
	mov	x8, 63
	mov	x2, 16
.L__cloneprune1__Msve2_5:
	mov	x0, x5
#APP
	svc 0
#NO_APP
	cmp	x0, 16
	bne	.L__cloneprune1__Msve2_33
	ldr	x3, [sp, 40]
	cmp	x3, 26
	cset	w4, eq
	cmp	w4, 0
	ccmp	x3, 16, 4, eq
	bne	.L__cloneprune1__Msve2_5
	ubfiz	x4, x4, 3, 1
	add	x0, sp, 56
	ldr	x3, [sp, 48]
	str	x3, [x0, x4]
	b	.L__cloneprune1__Msve2_5
.L__cloneprune1__Msve2_32:
	mov	x0, 16
	bl	__cloneprune1__Msve2_getauxval
	str	x0, [sp, 56]
	mov	x0, 26
	bl	__cloneprune1__Msve2_getauxval
	str	x0, [sp, 64]
	b	.L__cloneprune1__Msve2_3
.L__cloneprune1__Msve2_33:
	mov	x8, 57
	mov	x0, x5
	mov	x1, 0
	mov	x2, 0
#APP
	svc 0
#NO_APP
.L__cloneprune1__Msve2_3:
	mov	x0, 1
	add	x4, sp, 56
	adrp	x3, __cloneprune1__Msve2_needs
	add	x3, x3, :lo12:__cloneprune1__Msve2_needs
.L__cloneprune1__Msve2_8:
	add	x1, x4, x0, lsl 3
	ldr	x2, [x1, -8]
	add	x1, x3, x0, lsl 3
	ldr	x1, [x1, -8]
	bics	xzr, x1, x2
	bne	.L__cloneprune1__Msve2_1
	add	x0, x0, 1
	cmp	x0, 6
	bne	.L__cloneprune1__Msve2_8
	adrp	x0, :got:__cloneprune1__Msve2_environ
	ldr	x0, [x0, :got_lo12:__cloneprune1__Msve2_environ]
	mov	w1, 1
	cbz	x0, .L__cloneprune1__Msve2_9
	ldr	x4, [x0]
	mov	x5, 0
	adrp	x6, __cloneprune1__Msve2_needs+40
	cbnz	x4, .L__cloneprune1__Msve2_10
	b	.L__cloneprune1__Msve2_9
.L__cloneprune1__Msve2_12:
	mov	x5, x2
.L__cloneprune1__Msve2_10:
	ldr	x2, [x4]
	cmp	x2, 0
	ccmp	x5, 0, 0, ne
	bne	.L__cloneprune1__Msve2_34
	add	x4, x4, 8
	add	x0, x6, :lo12:__cloneprune1__Msve2_needs+40
.L__cloneprune1__Msve2_11:
	ldrb	w1, [x0]
	cbz	w1, .L__cloneprune1__Msve2_12
	add	x0, x0, 1
	ldrb	w3, [x2], 1
	cmp	w3, w1
	beq	.L__cloneprune1__Msve2_11
	mov	x2, 0
	b	.L__cloneprune1__Msve2_12
.L__cloneprune1__Msve2_34:
	cbz	x5, .L__cloneprune1__Msve2_22
	ldrb	w0, [x5]
	mov	w1, 1
	cbz	w0, .L__cloneprune1__Msve2_9
	adrp	x4, __cloneprune1__Msve2_needs+40
	add	x4, x4, :lo12:__cloneprune1__Msve2_needs+40
	b	.L__cloneprune1__Msve2_29
.L__cloneprune1__Msve2_22:
	mov	w1, 1
	b	.L__cloneprune1__Msve2_9
.L__cloneprune1__Msve2_24:
	mov	w1, 0
.L__cloneprune1__Msve2_9:
	adrp	x0, __cloneprune1__Msve2
	strb	w1, [x0, #:lo12:__cloneprune1__Msve2]
.L__cloneprune1__Msve2_1:
	ldp	x29, x30, [sp], 96
	ret
.L__cloneprune1__Msve2_35:
	mov	w1, 1
	b	.L__cloneprune1__Msve2_9
.L__cloneprune1__Msve2_36:
	ldrb	w0, [x2]
	cbz	w0, .L__cloneprune1__Msve2_35
.L__cloneprune1__Msve2_29:
	ldrb	w0, [x4], 1
	cbnz	w0, .L__cloneprune1__Msve2_29
	ldrb	w0, [x4]
	cbz	w0, .L__cloneprune1__Msve2_24
	mov	x0, x4
	mov	x2, x5
.L__cloneprune1__Msve2_16:
	ldrb	w1, [x0]
	cbz	w1, .L__cloneprune1__Msve2_36
	add	x0, x0, 1
	ldrb	w3, [x2], 1
	cmp	w3, w1
	beq	.L__cloneprune1__Msve2_16
	b	.L__cloneprune1__Msve2_29
	.size	__cloneprune1__Msve2_init, .-__cloneprune1__Msve2_init
	.weakref	__cloneprune1__Msve2_getauxval,getauxval
	.weakref	__cloneprune1__Msve2_environ,__environ
	.hidden	__cloneprune1__Msve2
	.hidden	__cloneprune1__Msve2_needs
	.section	.rodata.__cloneprune1__Msve2,"aG",%progbits,__cloneprune1__Msve2,comdat
	.balign 8
__cloneprune1__Msve2_needs:
	.quad	4212227
	.quad	2
	.quad	0
	.quad	0
	.quad	0
	.asciz	"CLONEPRUNE_CPU="
	.asciz	"sve2"
	.asciz	"sve2-aes"
	.asciz	"sve2-bitperm"
	.asciz	"sve2-sha3"
	.byte	0
	.section	.bss.__cloneprune1__Msve2,"awG",%nobits,__cloneprune1__Msve2,comdat
	.weak	__cloneprune1__Msve2
	.hidden	__cloneprune1__Msve2
__cloneprune1__Msve2:
	.zero	1
	.section	.init_array.00001,"awG",%init_array,__cloneprune1__Msve2,comdat
	.balign 8
	.quad	__cloneprune1__Msve2_init
	.popsection
	.section	.note.GNU-stack,"",@progbits
