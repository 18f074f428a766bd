#include "base/background.h"

#include <signal.h>
#include <stddef.h>

static void *run(void *self)
{
	const struct background *job = self;

	job->work(job->context);
	return NULL;
}

void background_start(struct background *job, void (*work)(void *context), void *context)
{
	pthread_attr_t settings;
	sigset_t blocked;

	/* Signals are the main thread's business, but for the fault of reading a truncated file. */
	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	pthread_attr_init(&settings);
	pthread_attr_setsigmask_np(&settings, &blocked);
	*job = (struct background){ .work = work, .context = context };
	job->has_thread = pthread_create(&job->thread, &settings, run, job) == 0;
	pthread_attr_destroy(&settings);
}

void background_wait(struct background *job)
{
	if (job->has_thread)
		pthread_join(job->thread, NULL);
	else
		run(job);
}
