/*
 * Each function gets a value by some idiom, then calls its own reached_ function if that value is
 * right and wrong() if not. What it prints does not depend on how long it ran.
 * Usage: idioms SECONDS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noipa))
#define IDIOM(name, is_right)                                                                      \
	KEEP static void reached_##name(void)                                                      \
	{                                                                                          \
		reached++;                                                                         \
	}                                                                                          \
	KEEP static void name(void)                                                                \
	{                                                                                          \
		(is_right) ? reached_##name() : wrong();                                           \
	}

struct pair {
	long first, second;
};

static volatile long reached, turn;
static __thread volatile long local = 7;
static char text[64] = "a string of some length", copy[64];
static struct pair pairs[2] = { { 3, 4 } };

KEEP static void wrong(void)
{
	abort();
}

KEEP static long by_table(long choice)
{
	switch (choice) {
	case 0:
		return turn & 0;
	case 1:
		return turn ? 1 : reached;
	case 2:
		return local - 5;
	case 3:
		return pairs[0].first;
	case 4:
		return pairs[0].second;
	default:
		return choice;
	}
}

KEEP static char by_rep(void)
{
	char *to = copy, *from = text;
	size_t size = 20;

	copy[12] = 0;
	asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
	return copy[12];
}

KEEP static long by_vector(void)
{
	pairs[1].second = 0;
	asm volatile("movups %1, %%xmm3; movups %%xmm3, %0"
		     : "=m"(pairs[1])
		     : "m"(pairs[0])
		     : "xmm3");
	return pairs[1].second;
}

IDIOM(jump_table, by_table(turn % 5) == turn % 5)
IDIOM(thread_local, local == 7)
IDIOM(rep_string, by_rep() == 's')
IDIOM(vector_move, by_vector() == 4)
IDIOM(library_call, strlen(text) == 23)

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;

	while ((double)clock() < seconds * CLOCKS_PER_SEC) {
		for (int i = 0; i < 10000; i++) {
			turn++;
			jump_table();
			thread_local();
			rep_string();
			vector_move();
			library_call();
		}
	}
	printf("%ld %s\n", reached - 5 * turn, copy);
	return 0;
}
