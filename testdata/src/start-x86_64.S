	.text
	.globl _start, quit

	.type _start, @function
_start:
	.cfi_startproc
	.cfi_undefined rip
	xor %ebp, %ebp
	call main
	jmp quit
	.cfi_endproc
	.size _start, . - _start

	.type quit, @function
quit:
	.cfi_startproc
	mov $60, %eax /* exit */
	xor %edi, %edi
	syscall
	.cfi_endproc
	.size quit, . - quit

	.section .note.GNU-stack, "", @progbits
