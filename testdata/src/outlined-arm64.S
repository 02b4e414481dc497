/* What clang -Oz makes of leaf functions that share a piece of code: they put
 * the return address aside to call it, and their CFI does not say so. */
.macro function name
	.type \name, %function
\name:
	.cfi_startproc
.endm
.macro end name
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

	.text
	.globl main

function piece
	mov x0, 0x1000000
1:	subs x0, x0, 1
	b.ne 1b
end piece

function in_register
	mov x2, x30
	bl piece
	mov x30, x2
end in_register

function on_stack
	str x30, [sp, -16]!
	bl piece
	ldr x30, [sp], 16
end on_stack

function main
	str x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x30, -16
	bl in_register
	bl on_stack
	ldr x30, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x30
end main

	.section .note.GNU-stack, "", %progbits
