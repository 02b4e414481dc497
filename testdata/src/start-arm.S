	.cfi_sections .debug_frame
	.arm
	.text
	.globl _start, quit

	.type _start, %function
_start:
	.cfi_startproc
	.cfi_undefined lr
	mov fp, #0
	bl main
	b quit
	.cfi_endproc
	.size _start, . - _start

	.type quit, %function
quit:
	.cfi_startproc
	mov r7, #1 /* exit */
	mov r0, #0
	svc 0
	.cfi_endproc
	.size quit, . - quit

/* Exception tables name these, but nothing throws. */
	.globl __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1
__aeabi_unwind_cpp_pr0:
__aeabi_unwind_cpp_pr1:
	udf #0

	.section .note.GNU-stack, "", %progbits
