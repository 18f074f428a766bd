/*
 * Makes, runs and deletes COUNT distinct programs in the current folder. Each
 * is a copy of this one with a build id of its own. Program N is named tN, and
 * spends 3 ms of CPU time in a function named work_N, with N in six digits.
 * It is deleted once LAG later ones have run. Usage: turnover COUNT [LAG]
 */
#define _GNU_SOURCE
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

__attribute__((noipa)) void work_000000(void)
{
	for (clock_t end = clock() + 3 * CLOCKS_PER_SEC / 1000; clock() < end;)
		for (int i = 0; i < 100000; i++)
			sink += i;
}

static void check(int is_fine, const char *what)
{
	if (!is_fine) {
		perror(what);
		exit(1);
	}
}

/* The name is in the symbol table and in the debug information. */
static void renumber(char *image, size_t size, long number)
{
	static const Elf64_Nhdr note = { 4, 20, NT_GNU_BUILD_ID };
	char old[32], new[32];
	char *id = memmem(image, size, &note, sizeof(note));
	int length = sprintf(old, "work_%06ld", number - 1);

	check(id != NULL, "build id");
	memcpy(id + sizeof(note) + note.n_namesz, &number, sizeof(number));
	sprintf(new, "work_%06ld", number);
	for (char *at = image; (at = memmem(at, image + size - at, old, length));)
		memcpy(at, new, length);
}

static char *name_of(long number)
{
	static char name[32];

	sprintf(name, "t%06ld", number);
	return name;
}

static void run(char *name, const char *image, size_t size)
{
	int fd = open(name, O_WRONLY | O_CREAT | O_EXCL, 0755), status;

	check(write(fd, image, size) == (ssize_t)size && close(fd) == 0, name);
	check(posix_spawn(NULL, name, NULL, NULL, (char *[]){ name, NULL }, environ) == 0, name);
	check(wait(&status) > 0 && status == 0, name);
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		work_000000();
		return 0;
	}

	long count = atol(argv[1]), lag = argc > 2 ? atol(argv[2]) : 0;
	int self = open("/proc/self/exe", O_RDONLY);
	size_t size = lseek(self, 0, SEEK_END);
	char *image = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, self, 0);

	check(image != MAP_FAILED, "mmap");
	for (long number = 1; number <= count + lag; number++) {
		if (number <= count) {
			renumber(image, size, number);
			run(name_of(number), image, size);
		}
		if (number > lag)
			unlink(name_of(number - lag));
	}
	return 0;
}
