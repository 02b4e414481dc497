	.text
	.globl _start, quit

	.type _start, %function
_start:
	.cfi_startproc
	.cfi_undefined ra
	.option push
	.option norelax
	lla gp, __global_pointer$
	.option pop
	li s0, 0
	call main
	j quit
	.cfi_endproc
	.size _start, . - _start

	.type quit, %function
quit:
	.cfi_startproc
	li a7, 93 /* exit */
	li a0, 0
	ecall
	.cfi_endproc
	.size quit, . - quit

	.section .note.GNU-stack, "", %progbits
