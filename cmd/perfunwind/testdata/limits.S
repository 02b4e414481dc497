// A program whose tables are past the limits: an expression that never ends, and 20,000 calls inlined in one another.
	.text
	.globl endless
	.type endless, @function
endless:
	.cfi_startproc
	.cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff // DW_CFA_def_cfa_expression: DW_OP_skip -3
	nop
	ret
	.cfi_endproc
	.size endless, . - endless

	.section .debug_abbrev
	.byte 1, 0x11, 1, 0x11, 1, 0x12, 0x0b, 0, 0 // a unit, with children, low_pc and high_pc
	.byte 2, 0x2e, 1, 0x11, 1, 0x12, 0x0b, 0, 0 // a function
	.byte 3, 0x1d, 1, 0x11, 1, 0x12, 0x0b, 0, 0 // an inlined call
	.byte 0

	.macro entry kind
	.byte \kind
	.quad endless
	.byte 2
	.endm

	.section .debug_info
	.long 2f - 1f
1:	.short 4
	.long 0
	.byte 8
	entry 1
	entry 2
	.rept 20000
	entry 3
	.endr
	.fill 20002
2:
