#include "textflag.h"

TEXT ·stream(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ n+8(FP), CX
loop:
	PREFETCHNTA (AX)
	ADDQ $64, AX
	SUBQ $64, CX
	JGT  loop
	RET

TEXT ·line(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), AX
	PREFETCHT0 (AX)
	RET
