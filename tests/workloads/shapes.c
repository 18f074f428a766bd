/*
 * One function for each way that C code reaches its data. Each spends its time in a locked addition
 * to one known place. Usage: shapes [SECONDS_EACH]
 */
#include <stdlib.h>
#include <time.h>

#define CASE __attribute__((noinline)) void
#define BUMP(place) __atomic_fetch_add(&(place), 1, __ATOMIC_RELAXED)
#define REPEAT for (unsigned i = 0; i < rounds; i++)
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

struct item {
	int key;
	long count;
	long spare;
};

struct shelf {
	char tag;
	struct {
		long in, out;
	} totals;
	struct item items[40];
	union {
		long whole;
		char bytes[4];
	} either;
	unsigned low : 3, high : 7;
	struct shelf *next;
	struct item *loose;
	long tail[];
};

typedef struct {
	long first, second;
} pair;

struct head {
	long kind;
};

unsigned rounds = 4096;
unsigned long hits;
struct item table[64];
__thread pair mine;
static __thread long hidden;

CASE global(void)
{
	REPEAT BUMP(hits);
}

CASE function_static(void)
{
	static int calls;

	REPEAT BUMP(calls);
}

CASE global_array(void)
{
	REPEAT BUMP(table[i % 64].count);
}

CASE thread_struct(void)
{
	REPEAT BUMP(mine.second);
}

CASE thread_static(void)
{
	REPEAT BUMP(hidden);
}

CASE on_stack(void)
{
	struct item local = { 0 };

	ESCAPE(&local);
	REPEAT BUMP(local.spare);
	ESCAPE(&local);
}

CASE nested(struct shelf *shelf)
{
	REPEAT BUMP(shelf->totals.out);
}

CASE member_array(struct shelf *shelf)
{
	REPEAT BUMP(shelf->items[i % 32].count);
}

CASE flexible(struct shelf *shelf)
{
	REPEAT BUMP(shelf->tail[i % 32]);
}

CASE in_union(struct shelf *shelf)
{
	REPEAT BUMP(shelf->either.whole);
}

CASE through_loads(struct shelf *shelf)
{
	REPEAT BUMP(shelf->next->next->loose->count);
}

CASE stepping(struct item *items, struct item *end)
{
	for (unsigned i = 0; i < rounds / 64; i++)
		for (struct item *item = items; item != end; item++)
			BUMP(item->spare);
}

static inline __attribute__((always_inline)) void bump_first(pair *both)
{
	BUMP(both->first);
}

CASE inlined(void *untyped)
{
	REPEAT bump_first(untyped);
}

__attribute__((noinline)) static struct item *pick(struct shelf *shelf)
{
	ESCAPE(shelf);
	return shelf->loose;
}

CASE returned(struct shelf *shelf)
{
	REPEAT BUMP(pick(shelf)->key);
}

/* Only the address can tell what these two touch. */
CASE untyped_global(void *untyped)
{
	REPEAT BUMP(((long *)untyped)[1]);
}

CASE cast(struct head *head)
{
	REPEAT BUMP(((struct item *)head)->spare);
}

int main(int argc, char **argv)
{
	clock_t ticks = (argc > 1 ? atof(argv[1]) : 0.1) * CLOCKS_PER_SEC;
	struct shelf *shelf = calloc(1, sizeof(*shelf) + 32 * sizeof(long));
	struct item *items = calloc(64, sizeof(*items));

	shelf->next = shelf;
	shelf->loose = items;
#define RUN(call)                                                                                  \
	for (clock_t end = clock() + ticks; clock() < end;)                                        \
	call
	RUN(global());
	RUN(function_static());
	RUN(global_array());
	RUN(thread_struct());
	RUN(thread_static());
	RUN(on_stack());
	RUN(nested(shelf));
	RUN(member_array(shelf));
	RUN(flexible(shelf));
	RUN(in_union(shelf));
	RUN(through_loads(shelf));
	RUN(stepping(items, items + 64));
	RUN(inlined(items));
	RUN(returned(shelf));
	RUN(untyped_global(&table[5]));
	RUN(cast((struct head *)items));
	return 0;
}
