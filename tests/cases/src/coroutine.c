#include <ucontext.h>

#include "burn.h"

/* With an array of variable length too, the compiler needs a second register to find the frame. */
static FRAME int realigned(int size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char variable[size];

	aligned[0] = variable[0] = 0;
	outer(burn());
	return aligned[0] + variable[0];
}

static FRAME void coroutine(void)
{
	realigned(100);
}

int main(void)
{
	static char stack[1 << 18];
	static ucontext_t caller, callee;

	getcontext(&callee);
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine, 0);
	return swapcontext(&caller, &callee);
}
