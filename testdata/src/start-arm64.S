	.text
	.globl _start, quit

	.type _start, %function
_start:
	.cfi_startproc
	.cfi_undefined x30
	mov x29, 0
	bl main
	b quit
	.cfi_endproc
	.size _start, . - _start

	.type quit, %function
quit:
	.cfi_startproc
	mov x8, 93 /* exit */
	mov x0, 0
	svc 0
	.cfi_endproc
	.size quit, . - quit

	.section .note.GNU-stack, "", %progbits
