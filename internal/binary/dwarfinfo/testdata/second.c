#include "shared.h"

volatile int sink;

int second(int n) {
	int total = 0;
	while (n-- > 0)
		total += outer(n) * middle(total);
	return total;
}
