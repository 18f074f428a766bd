/* outer -> interrupted -> (signal, on its own stack) on_alarm -> spin. */
#include "burn.h"

static flag *finished;

static FRAME void spin(void)
{
	while (!*finished)
		;
}

static FRAME void on_alarm(int sig __attribute__((unused)))
{
	spin();
}

static FRAME void interrupted(void)
{
	while (!*finished)
		;
}

FRAME void outer(flag *done)
{
	static char stack[1 << 16];

	finished = done;
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = SA_ONSTACK },
		  NULL);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL);
	interrupted();
}
