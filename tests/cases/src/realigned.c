/* outer -> realigned -> spin. The middle frame's CFA can only be read from memory. */
#include "burn.h"

static FRAME void spin(flag *done, volatile char *aligned, volatile char *grown)
{
	while (!*done)
		*aligned = *grown;
}

static FRAME void realigned(flag *done, int size)
{
	volatile char aligned[64] __attribute__((aligned(64))), grown[size];

	grown[0] = 0;
	spin(done, aligned, grown);
}

FRAME void outer(flag *done)
{
	realigned(done, 100);
}
