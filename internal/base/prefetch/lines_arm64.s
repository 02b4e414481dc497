#include "textflag.h"

TEXT ·stream(SB), NOSPLIT, $0-16
	MOVD p+0(FP), R0
	MOVD n+8(FP), R1
loop:
	PRFM (R0), PLDL1STRM
	ADD  $64, R0
	SUBS $64, R1
	BGT  loop
	RET

TEXT ·line(SB), NOSPLIT, $0-8
	MOVD p+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET
