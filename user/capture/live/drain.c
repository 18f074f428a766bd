#include "capture/live/drain.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/clock.h"

enum {
	TICK_MS = 20,
	MANY_HURRIED_PASSES = 8,     /* in a second */
	MAX_QUEUED_BYTES = 64 << 20, /* past this the rings are left to fill, and count the loss */
};

struct drain_batch {
	struct order_item *items;
	size_t bytes;
	uint64_t whole_until_ns;
};

struct drain {
	drain_read_fn *read_rings;
	void *context;
	int epoll_fd, stop_fd, ready_fd;
	pthread_t thread;
	bool is_running;

	/* The drain thread's. */
	struct drain_batch reading;
	uint64_t spell_began_ns;
	unsigned hurried_passes;
	bool is_real_time;

	/* The engine's thread's. */
	struct order *order;
	uint64_t whole_until_ns;
	void *last_record;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t taken;
	struct drain_batch queued;
	bool is_stopping;
};

int drain_new(drain_read_fn *read_rings, void *context, struct drain **out, struct error *err)
{
	struct drain *drain = *out = NEW(struct drain);

	*drain = (struct drain){
		.read_rings = read_rings,
		.context = context,
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.stop_fd = eventfd(0, EFD_CLOEXEC),
		.ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.order = order_new(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.taken = PTHREAD_COND_INITIALIZER,
	};
	if (drain->epoll_fd < 0 || drain->stop_fd < 0 || drain->ready_fd < 0)
		return error_from_errno(err, "cannot wait for samples");
	drain_watch(drain, drain->stop_fd);
	return 0;
}

void drain_free(struct drain *drain)
{
	if (!drain)
		return;
	drain_stop(drain);
	drain_collect(drain);
	drain->whole_until_ns = UINT64_MAX;
	while (drain_next(drain))
		continue;
	order_free(drain->order);
	arrfree(drain->reading.items);
	fd_cleanup(&drain->epoll_fd);
	fd_cleanup(&drain->stop_fd);
	fd_cleanup(&drain->ready_fd);
	free(drain);
}

void drain_watch(struct drain *drain, int fd)
{
	/* By edge, since a ring is readable from its first record, and an ended task's for good. */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	epoll_ctl(drain->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

void drain_add(struct drain *drain, const struct order_item *item, size_t size)
{
	arrput(drain->reading.items, *item);
	drain->reading.bytes += size;
}

const struct order_item *drain_items_read(const struct drain *drain)
{
	return drain->reading.items;
}

void drain_hurry(struct drain *drain)
{
	drain->hurried_passes++;
}

/* Returns whether to go on. */
static bool pass_on(struct drain *drain, uint64_t whole_until_ns)
{
	struct drain_batch *from = &drain->reading, *to = &drain->queued;

	pthread_mutex_lock(&drain->lock);
	array_for_each(item, from->items)
		arrput(to->items, *item);
	to->bytes += from->bytes;
	to->whole_until_ns = whole_until_ns;
	eventfd_write(drain->ready_fd, 1);
	while (to->bytes > MAX_QUEUED_BYTES && !drain->is_stopping)
		pthread_cond_wait(&drain->taken, &drain->lock);
	bool goes_on = !drain->is_stopping;
	pthread_mutex_unlock(&drain->lock);

	arrclear(from->items);
	from->bytes = 0;
	return goes_on;
}

/*
 * Even at the highest ordinary priority, this thread now and then waits milliseconds for a CPU. At
 * a real-time one it never does, but it takes the target's CPU though another is idle. So that is
 * kept for the spells in which it is often hurried. A user is refused both.
 */
static void adjust_priority(struct drain *drain, uint64_t now_ns)
{
	bool is_spell_over = now_ns - drain->spell_began_ns > NS_PER_SECOND;
	bool is_hurried = drain->hurried_passes >= MANY_HURRIED_PASSES;

	if (is_hurried != drain->is_real_time && (is_hurried || is_spell_over)) {
		sched_setscheduler(0, is_hurried ? SCHED_FIFO : SCHED_OTHER,
				   &(struct sched_param){ .sched_priority = is_hurried });
		drain->is_real_time = is_hurried;
	}
	if (is_spell_over) {
		drain->spell_began_ns = now_ns;
		drain->hurried_passes = 0;
	}
}

/*
 * A mapping's record is in its ring before any code runs in it. So a pass that begins at some time
 * finds every record on which a sample from before that time depends.
 */
static void *run(void *argument)
{
	struct drain *drain = argument;
	struct epoll_event woken[16];
	uint64_t began_ns;

	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	do {
		epoll_wait(drain->epoll_fd, woken, ARRAY_SIZE(woken), TICK_MS);
		began_ns = clock_now_ns();
		drain->read_rings(drain->context, drain);
		adjust_priority(drain, began_ns);
	} while (pass_on(drain, began_ns));

	drain->read_rings(drain->context, drain);
	pass_on(drain, UINT64_MAX);
	return NULL;
}

int drain_start(struct drain *drain, struct error *err)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	errno = pthread_create(&drain->thread, NULL, run, drain);
	drain->is_running = errno == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return drain->is_running ? 0 : error_from_errno(err, "cannot start a thread");
}

void drain_stop(struct drain *drain)
{
	if (!drain->is_running)
		return;
	pthread_mutex_lock(&drain->lock);
	drain->is_stopping = true;
	pthread_cond_signal(&drain->taken);
	pthread_mutex_unlock(&drain->lock);
	eventfd_write(drain->stop_fd, 1);
	pthread_join(drain->thread, NULL);
	drain->is_running = false;
}

int drain_fd(const struct drain *drain)
{
	return drain->ready_fd;
}

uint64_t drain_collect(struct drain *drain)
{
	eventfd_t passes;

	eventfd_read(drain->ready_fd, &passes);
	pthread_mutex_lock(&drain->lock);
	struct drain_batch batch = drain->queued;
	drain->queued = (struct drain_batch){ .whole_until_ns = batch.whole_until_ns };
	pthread_cond_signal(&drain->taken);
	pthread_mutex_unlock(&drain->lock);

	array_for_each(item, batch.items)
		order_add(drain->order, item);
	arrfree(batch.items);
	return drain->whole_until_ns = batch.whole_until_ns;
}

void drain_insert(struct drain *drain, const struct order_item *item)
{
	order_add(drain->order, item);
}

const struct order_item *drain_next(struct drain *drain)
{
	const struct order_item *item = order_take(drain->order, drain->whole_until_ns);

	free(drain->last_record);
	drain->last_record = item ? item->record : NULL;
	return item;
}
