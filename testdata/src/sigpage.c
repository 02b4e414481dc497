/* 32-bit ARM signal handlers with no restorer. They return through the kernel's
 * [sigpage] mapping, which has no file. */
#include "fixture.h"

enum { SIGUSR1 = 10, SA_SIGINFO = 4, GETPID = 20, KILL = 37, RT_SIGACTION = 174 };

INLINED word system_call(word number, word a, word b, word c, word d) {
	register word r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c, r3 __asm__("r3") = d;
	register word r7 __asm__("r7") = number;
	__asm__ volatile("svc 0" : "+r"(r0) : "r"(r1), "r"(r2), "r"(r3), "r"(r7) : "memory");
	return r0;
}

#define HANDLER(name, mode) \
	__attribute__((target(mode))) OUTLINED void name(word x) { SPIN(x, 3000000); }

HANDLER(arm_plain, "arm")
HANDLER(arm_info, "arm")
HANDLER(thumb_plain, "thumb")
HANDLER(thumb_info, "thumb")

OUTLINED void interrupted(void (*handler)(word), word flags) {
	word action[5] = {(word)handler, flags, 0, 0, 0};
	system_call(RT_SIGACTION, SIGUSR1, (word)action, 0, 8);
	system_call(KILL, system_call(GETPID, 0, 0, 0, 0), SIGUSR1, 0, 0);
}

int main(void) {
	interrupted(arm_plain, 0);
	interrupted(arm_info, SA_SIGINFO);
	interrupted(thumb_plain, 0);
	interrupted(thumb_info, SA_SIGINFO);
	return 0;
}
