/*
 * Usage: measure FILE SECONDS COMMAND [ARG...]
 * Runs a command, for at most SECONDS, and writes what it used to FILE. Python cannot do this for
 * itself: a child's peak memory starts at the size of the process that forked it.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
	FAILED = 125,
	NS_PER_MICROSECOND = 1000,
};

static uint64_t cpu_ns(const struct rusage *usage)
{
	return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_SECOND +
	       (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_MICROSECOND;
}

/* Such as the addr2line processes that perf leaves behind. */
static uint64_t orphans_cpu_ns(void)
{
	struct rusage usage;
	uint64_t total_ns = 0;

	while (wait4(-1, NULL, 0, &usage) > 0)
		total_ns += cpu_ns(&usage);
	return total_ns;
}

int main(int argc, char **argv)
{
	FILE *out = argc > 3 ? fopen(argv[1], "we") : NULL;
	uint64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
	struct rusage usage;
	int status;

	if (!out || prctl(PR_SET_CHILD_SUBREAPER, 1)) {
		fputs("usage: measure FILE SECONDS COMMAND [ARG...]\n", stderr);
		return FAILED;
	}

	pid_t pid = fork();

	if (!pid) {
		alarm((unsigned)strtoul(argv[2], NULL, 10));
		execvp(argv[3], argv + 3);
		perror(argv[3]);
		_exit(FAILED);
	}
	fprintf(out, "pid %d\n", pid);
	fflush(out);
	if (pid < 0 || wait4(pid, &status, 0, &usage) < 0)
		return FAILED;
	fprintf(out, "wall_ns %" PRIu64 "\n", clock_read_ns(CLOCK_MONOTONIC) - start_ns);
	fprintf(out, "cpu_ns %" PRIu64 "\npeak_kb %ld\n", cpu_ns(&usage), usage.ru_maxrss);
	fprintf(out, "orphans_cpu_ns %" PRIu64 "\n", orphans_cpu_ns());
	fclose(out);
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
