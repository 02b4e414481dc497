	.text
	.globl _start, quit

	.type _start, %function
_start:
	.cfi_startproc
	.cfi_undefined eip
	xor %ebp, %ebp
	call main
	jmp quit
	.cfi_endproc
	.size _start, . - _start

	.type quit, %function
quit:
	.cfi_startproc
	mov $1, %eax /* exit */
	xor %ebx, %ebx
	int $0x80
	.cfi_endproc
	.size quit, . - quit

	.section .note.GNU-stack, "", %progbits
