#include "process/tasks.h"

#include <assert.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/idmap.h"

/* A task's user stack is still walked for a moment after its exit record. */
#define MAPPED_AFTER_EXIT_NS (50 * NS_PER_MS)

/* Tearing down a large address space, which comes next, can take seconds. */
#define KEPT_AFTER_EXIT_NS (5 * NS_PER_SECOND)

struct comm {
	char text[COMM_SIZE]; /* empty if not known */
};

struct known_thread {
	struct comm comm;
	uint64_t exit_serial; /* tells this exit from others with the same id; 0 while alive */
};

/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it cannot see that khash has grown. */
KHASH_MAP_INIT_INT(threads, struct known_thread)

struct process {
	struct address_space *space;
	struct comm comm; /* the main thread's, which the others may outlive */
	khash_t(threads) * threads;
	uint32_t live_count;
	uint64_t last_exit_serial;
};

KHASH_MAP_INIT_INT(processes, struct process)

struct exit {
	struct task_id id;
	uint64_t time_ns, serial;
};

struct tasks {
	khash_t(processes) * processes;
	struct exit *exits;		      /* growable array, oldest first */
	size_t unmapped_count, expired_count; /* of the exits, from the oldest on */
	uint64_t last_serial;
};

static struct process *find_process(const struct tasks *tasks, pid_t pid)
{
	khint_t at = kh_get(processes, tasks->processes, pid);

	return at == kh_end(tasks->processes) ? NULL : &kh_value(tasks->processes, at);
}

static struct known_thread *find_thread(const struct process *process, pid_t tid)
{
	khint_t at = kh_get(threads, process->threads, tid);

	return at == kh_end(process->threads) ? NULL : &kh_value(process->threads, at);
}

/* Replaces any earlier thread with the same id. */
static struct known_thread *start_thread(struct process *process, pid_t tid, struct comm comm)
{
	int is_new;
	khint_t at = kh_put(threads, process->threads, tid, &is_new);

	assert(process->threads->vals);

	struct known_thread *thread = &kh_value(process->threads, at);

	if (is_new || thread->exit_serial)
		process->live_count++;
	*thread = (struct known_thread){ .comm = comm };
	return thread;
}

static void process_release(struct process *process)
{
	address_space_free(process->space);
	kh_destroy(threads, process->threads);
}

/* Replaces any earlier process with the same id, and takes over `space`. */
static struct process *start_process(struct tasks *tasks, pid_t pid, struct address_space *space,
				     struct comm comm)
{
	int is_new;
	khint_t at = kh_put(processes, tasks->processes, pid, &is_new);
	struct process *process = &kh_value(tasks->processes, at);

	if (!is_new)
		process_release(process);
	*process = (struct process){ .space = space, .comm = comm, .threads = kh_init(threads) };
	start_thread(process, pid, comm);
	return process;
}

static struct process *get_process(struct tasks *tasks, pid_t pid)
{
	return find_process(tasks, pid)
		       ?: start_process(tasks, pid, address_space_new(), (struct comm){ 0 });
}

static struct known_thread *get_thread(struct process *process, pid_t tid)
{
	return find_thread(process, tid) ?: start_thread(process, tid, (struct comm){ 0 });
}

static struct comm comm_of(const char *text)
{
	struct comm comm = { 0 };

	if (text)
		memcpy(comm.text, text, strnlen(text, COMM_SIZE - 1));
	return comm;
}

/* If this was the last exit from its process, the files that it mapped can be let go of. */
static void unmap_process(struct tasks *tasks, const struct exit *exit)
{
	struct process *process = find_process(tasks, exit->id.pid);

	if (!process || process->live_count || process->last_exit_serial != exit->serial)
		return;
	address_space_free(process->space);
	process->space = address_space_new();
}

static void forget_task(struct tasks *tasks, const struct exit *exit)
{
	struct process *process = find_process(tasks, exit->id.pid);
	const struct known_thread *thread = process ? find_thread(process, exit->id.tid) : NULL;

	if (!thread || thread->exit_serial != exit->serial)
		return;
	kh_del(threads, process->threads, kh_get(threads, process->threads, exit->id.tid));
	if (kh_size(process->threads))
		return;
	process_release(process);
	kh_del(processes, tasks->processes, kh_get(processes, tasks->processes, exit->id.pid));
}

static bool is_older(const struct tasks *tasks, size_t exit, uint64_t age_ns, uint64_t now_ns)
{
	return exit < arrlenu(tasks->exits) && now_ns > age_ns &&
	       tasks->exits[exit].time_ns < now_ns - age_ns;
}

void tasks_expire(struct tasks *tasks, uint64_t now_ns)
{
	while (is_older(tasks, tasks->unmapped_count, MAPPED_AFTER_EXIT_NS, now_ns))
		unmap_process(tasks, &tasks->exits[tasks->unmapped_count++]);
	while (is_older(tasks, tasks->expired_count, KEPT_AFTER_EXIT_NS, now_ns))
		forget_task(tasks, &tasks->exits[tasks->expired_count++]);

	/* Moving the queue only when most of it is spent keeps the cost per exit constant. */
	if (tasks->expired_count > arrlenu(tasks->exits) / 2) {
		arrdeln(tasks->exits, 0, tasks->expired_count);
		tasks->unmapped_count -= tasks->expired_count;
		tasks->expired_count = 0;
	}
}

struct tasks *tasks_new(void)
{
	struct tasks *tasks = NEW(struct tasks);

	tasks->processes = kh_init(processes);
	return tasks;
}

void tasks_free(struct tasks *tasks)
{
	struct process process;

	if (!tasks)
		return;
	kh_foreach_value(tasks->processes, process, process_release(&process));
	kh_destroy(processes, tasks->processes);
	arrfree(tasks->exits);
	free(tasks);
}

bool tasks_has_process(const struct tasks *tasks, pid_t pid)
{
	return find_process(tasks, pid) != NULL;
}

bool tasks_has_live_thread(const struct tasks *tasks, pid_t pid)
{
	const struct process *process = find_process(tasks, pid);

	return process && process->live_count;
}

pid_t *tasks_live_processes(const struct tasks *tasks)
{
	struct process process;
	pid_t pid, *pids = NULL;

	kh_foreach(tasks->processes, pid, process, if (process.live_count) arrput(pids, pid));
	return pids;
}

struct address_space *tasks_space(struct tasks *tasks, pid_t pid)
{
	return get_process(tasks, pid)->space;
}

const char *tasks_comm(const struct tasks *tasks, struct task_id id)
{
	const struct process *process = find_process(tasks, id.pid);

	if (!process)
		return NULL;

	const struct known_thread *thread = find_thread(process, id.tid);

	if (thread && thread->comm.text[0])
		return thread->comm.text;
	return process->comm.text[0] ? process->comm.text : NULL;
}

void tasks_set_comm(struct tasks *tasks, struct task_id id, const char *comm)
{
	struct comm name = comm_of(comm);
	struct process *process = get_process(tasks, id.pid);

	get_thread(process, id.tid)->comm = name;
	if (id.tid == id.pid)
		process->comm = name;
}

void tasks_fork(struct tasks *tasks, struct task_id parent, struct task_id child)
{
	struct comm comm = comm_of(tasks_comm(tasks, parent));

	if (child.tid != child.pid) {
		start_thread(get_process(tasks, child.pid), child.tid, comm);
		return;
	}

	const struct process *source = find_process(tasks, parent.pid);

	start_process(tasks, child.pid,
		      source ? address_space_copy(source->space) : address_space_new(), comm);
}

/* Whichever thread calls exec takes over the pid, and no exit is reported for its old id. */
void tasks_exec(struct tasks *tasks, pid_t pid)
{
	start_process(tasks, pid, address_space_new(),
		      comm_of(tasks_comm(tasks, (struct task_id){ pid, pid })));
}

bool tasks_exit(struct tasks *tasks, struct task_id id, uint64_t time_ns)
{
	tasks_expire(tasks, time_ns);

	struct process *process = find_process(tasks, id.pid);

	if (!process)
		return id.tid == id.pid;

	struct known_thread *thread = get_thread(process, id.tid);

	if (thread->exit_serial)
		return false;
	thread->exit_serial = process->last_exit_serial = ++tasks->last_serial;
	arrput(tasks->exits, ((struct exit){ id, time_ns, thread->exit_serial }));
	return --process->live_count == 0;
}
