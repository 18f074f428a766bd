#include "process/tasks.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/clock.h"
#include "binary/object_set.h"

enum {
	PROCESSES = 8,
	THREADS = 4,
	MINUTE_S = 60,
};

static struct object_set *objects;

static int set_up(void **state UNUSED)
{
	objects = object_set_new(&(struct object_search){ 0 });
	return 0;
}

static int tear_down(void **state UNUSED)
{
	object_set_free(objects);
	return 0;
}

static struct task_id id_of(int process, int thread)
{
	return (struct task_id){ 100 + process * THREADS, 100 + process * THREADS + thread };
}

/* Each space has one mapping, whose offset tells which space it is. */
static void mark_space(struct tasks *tasks, pid_t pid, uint64_t mark)
{
	address_space_insert(tasks_space(tasks, pid),
			     &(struct mapping){ 0, 1, mark, object_set_unknown(objects) });
}

static uint64_t mark_of(struct tasks *tasks, pid_t pid)
{
	const struct mapping *mapping = address_space_find(tasks_space(tasks, pid), 0);

	return mapping ? mapping->file_offset : 0;
}

struct model {
	unsigned live_threads; /* a bit for each */
	uint64_t mark;
	struct name {
		char text[COMM_SIZE];
	} names[THREADS];
};

/* A live thread does one thing. Process 0 never ends, so there is always one. */
static void act(struct tasks *tasks, struct model *models, uint64_t step, unsigned *seed)
{
	int process = rand_r(seed) % PROCESSES, thread = rand_r(seed) % THREADS;
	int child = rand_r(seed) % PROCESSES, sibling = 1 + rand_r(seed) % (THREADS - 1);
	struct model *model = &models[process];
	struct task_id id = id_of(process, thread);
	int action = rand_r(seed) % 8;

	if (!(model->live_threads & 1 << thread))
		return;
	if (action == 0 && !models[child].live_threads) {
		tasks_fork(tasks, id, id_of(child, 0));
		models[child] = (struct model){ 1, model->mark, { model->names[thread] } };
	} else if (action == 1 && !(model->live_threads & 1 << sibling)) {
		tasks_fork(tasks, id, id_of(process, sibling));
		model->live_threads |= 1 << sibling;
		model->names[sibling] = model->names[thread];
	} else if (action == 2) {
		tasks_exec(tasks, id.pid);
		*model = (struct model){ 1, 0, { model->names[0] } };
	} else if (action == 3) {
		snprintf(model->names[thread].text, COMM_SIZE, "name%u", (unsigned)step);
		tasks_set_comm(tasks, id, model->names[thread].text);
	} else if (action == 4) {
		mark_space(tasks, id.pid, model->mark = step);
	} else if (action == 5 && (process || thread)) {
		model->live_threads &= ~(1U << thread);
		assert_int_equal(tasks_exit(tasks, id, step * 10 * NS_PER_MS),
				 !model->live_threads);
	}
}

static void live_tasks_match_the_model(void **state UNUSED)
{
	AUTO(tasks) *tasks = tasks_new();
	struct model models[PROCESSES] = { { 1, 0, { { "first" } } } };
	unsigned seed = 1;

	tasks_set_comm(tasks, id_of(0, 0), "first");
	for (uint64_t step = 1; step < 50000; step++) {
		act(tasks, models, step, &seed);
		for (int i = 0; i < PROCESSES * THREADS; i++) {
			const struct model *model = &models[i / THREADS];
			struct task_id id = id_of(i / THREADS, i % THREADS);

			if (!(model->live_threads & 1 << i % THREADS))
				continue;
			assert_string_equal(tasks_comm(tasks, id), model->names[i % THREADS].text);
			assert_int_equal(mark_of(tasks, id.pid), model->mark);
		}
	}
}

static void an_exited_process_is_kept_for_a_while(void **state UNUSED)
{
	AUTO(tasks) *tasks = tasks_new();
	struct task_id id = id_of(0, 0);

	tasks_set_comm(tasks, id, "a name that is too long");
	mark_space(tasks, id.pid, 7);
	assert_true(tasks_exit(tasks, id, NS_PER_SECOND));
	tasks_exit(tasks, id_of(1, 0), NS_PER_SECOND + NS_PER_MS);
	assert_string_equal(tasks_comm(tasks, id), "a name that is ");
	assert_int_equal(mark_of(tasks, id.pid), 7);

	tasks_expire(tasks, NS_PER_SECOND + 100 * NS_PER_MS);
	assert_string_equal(tasks_comm(tasks, id), "a name that is ");
	assert_int_equal(mark_of(tasks, id.pid), 0);

	tasks_exit(tasks, id_of(2, 0), MINUTE_S * NS_PER_SECOND);
	assert_false(tasks_has_process(tasks, id.pid));
	assert_null(tasks_comm(tasks, id));
}

static void mappings_last_until_after_the_last_threads_exit(void **state UNUSED)
{
	AUTO(tasks) *tasks = tasks_new();
	struct task_id first = id_of(0, 0), second = id_of(0, 1);

	mark_space(tasks, first.pid, 7);
	tasks_fork(tasks, first, second);
	tasks_exit(tasks, first, NS_PER_SECOND);
	tasks_exit(tasks, second, NS_PER_SECOND + 40 * NS_PER_MS);
	tasks_expire(tasks, NS_PER_SECOND + 60 * NS_PER_MS);
	assert_int_equal(mark_of(tasks, first.pid), 7);
	tasks_expire(tasks, NS_PER_SECOND + 100 * NS_PER_MS);
	assert_int_equal(mark_of(tasks, first.pid), 0);
}

static void an_unknown_thread_has_its_process_name(void **state UNUSED)
{
	AUTO(tasks) *tasks = tasks_new();

	tasks_set_comm(tasks, id_of(0, 0), "main");
	assert_string_equal(tasks_comm(tasks, id_of(0, 1)), "main");
	assert_false(tasks_exit(tasks, id_of(0, 1), 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(live_tasks_match_the_model),
		cmocka_unit_test(an_exited_process_is_kept_for_a_while),
		cmocka_unit_test(mappings_last_until_after_the_last_threads_exit),
		cmocka_unit_test(an_unknown_thread_has_its_process_name),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
