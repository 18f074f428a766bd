/*
 * Descends 1,000 calls, choosing one of two functions at random at each. Hardly any two samples
 * share more than their outermost frames, and a sample is 500 deep on average. Usage: maze
 * [SECONDS]
 */
#include <stdlib.h>
#include <time.h>

enum {
	DEPTH = 1000
};

static volatile int sink;

static int left(int depth);
static int right(int depth);

__attribute__((noipa)) static int coin(void)
{
	static unsigned long state = 1;

	state = state * 6364136223846793005UL + 1;
	return (int)(state >> 63);
}

__attribute__((noipa)) static int left(int depth)
{
	return depth ? (coin() ? left : right)(depth - 1) % 7 + 1 : 0;
}

__attribute__((noipa)) static int right(int depth)
{
	return depth ? (coin() ? left : right)(depth - 1) % 5 + 2 : 0;
}

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? atof(argv[1]) : 20;

	while (clock() < seconds * CLOCKS_PER_SEC)
		for (int i = 0; i < 100; i++)
			sink = left(DEPTH);
	return 0;
}
