/* One piece of work, done by a thread of its own while its owner gets on with something else. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

struct background {
	void (*work)(void *context);
	void *context;
	pthread_t thread;
	bool has_thread;
};

/* `job` must stay in place until it has been waited for, which must happen exactly once. */
void background_start(struct background *job, void (*work)(void *context), void *context);

/* Does the work now if no thread could be had for it. */
void background_wait(struct background *job);
