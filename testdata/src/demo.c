/* A make-believe server, for a first look at the output. */
#include "fixture.h"

INLINED word hash(word x) {
	SPIN(x, 3000);
	return x;
}

INLINED word next_token(word x) {
	SPIN(x, 2000);
	return hash(x);
}

OUTLINED word parse_request(word x) {
	return next_token(x);
}

OUTLINED word find_row(word x) {
	SPIN(x, 4000);
	return hash(x);
}

INLINED word run_query(word x) {
	x = find_row(x);
	PIN(x);
	return x;
}

OUTLINED word write_reply(word x) {
	SPIN(x, 3000);
	return x;
}

OUTLINED word serve(word x) {
	x = write_reply(run_query(parse_request(x)));
	PIN(x);
	return x;
}

int main(void) {
	for (word request = 0; request < 4000; request++)
		serve(request);
	return 0;
}
