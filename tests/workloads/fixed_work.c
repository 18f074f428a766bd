/*
 * A fixed amount of work in twelve functions, three of them bound by memory.
 * Usage: fixed_work ROUNDS PERCENT, where `target` does PERCENT of its usual work. One round makes
 * each function a phase of its own; many rounds interleave them.
 */
#include <stdlib.h>

enum {
	STEPS = 60000000,
	CELLS = 1 << 20
};

static volatile unsigned long sink;
static unsigned long cells[CELLS];

#define KERNEL(name, step)                                                                         \
	__attribute__((noipa)) static void name(long n)                                            \
	{                                                                                          \
		unsigned long x = sink | 1;                                                        \
                                                                                                   \
		for (long i = 0; i < n; i++)                                                       \
			x = (step);                                                                \
		sink = x;                                                                          \
	}

KERNEL(target, x * 6364136223846793005UL + (x >> 29))
KERNEL(square, (x * x) + (x >> 3) + 9)
KERNEL(rotate, (x << 7 | x >> 57) * 11 + 5)
KERNEL(shift, x ^ (x << 13) ^ (x >> 7) ^ i)
KERNEL(scale, (x ^ x >> 17) * 31 + i)
KERNEL(divide, (x | 1UL << 40) % (i + 3) + i)
KERNEL(mix, (x ^ x >> 33) * 0xff51afd7ed558ccdUL + 1)
KERNEL(fold, (x >> 32) + (x & 0xffffffff) * 4294957665UL)
KERNEL(swap, __builtin_bswap64(x) * 2654435761UL + i)
KERNEL(stream, x + cells[i % CELLS]++)
KERNEL(stride, x + cells[i * 72 % CELLS]++)
KERNEL(scatter, x + cells[i * 2654435761UL % CELLS]++)

int main(int argc, char **argv)
{
	long rounds = argc > 2 ? atol(argv[1]) : 1000, percent = argc > 2 ? atol(argv[2]) : 100;

	for (long round = 0; round < rounds; round++) {
		/* Rounds of one length could keep step with the timer. */
		long n = STEPS / rounds * (rounds > 1 ? 50 + rand() % 100 : 100) / 100;

		square(n);
		stream(n);
		rotate(n);
		shift(n);
		stride(n / 4);
		target(n * 7 * percent / 100);
		scale(n);
		divide(n / 4);
		scatter(n / 2);
		mix(n);
		fold(n);
		swap(n);
	}
	return 0;
}
