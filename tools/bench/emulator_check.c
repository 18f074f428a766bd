/*
 * Compares the branch emulator with single-stepping, on one program.
 * Usage: emulator_check [-v] POINTS COMMAND [ARG...]
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/stepping_check.h"

enum {
	MEAN_GAP_US = 1500
};

static const double REQUIRED_PERCENT = 99.9;

static double percent(uint64_t part, uint64_t whole)
{
	return 100.0 * (double)part / (double)MAX(whole, 1);
}

int main(int argc, char **argv)
{
	bool is_verbose = argc > 1 && !strcmp(argv[1], "-v");
	struct stepping_totals totals;

	if (argc < 3 + is_verbose) {
		fputs("usage: emulator_check [-v] POINTS COMMAND [ARG...]\n", stderr);
		return 2;
	}

	struct stepping_config config = { .argv = argv + 2 + is_verbose,
					  .points = strtoull(argv[1 + is_verbose], NULL, 10),
					  .mean_gap_us = MEAN_GAP_US,
					  .seed = 1,
					  .lists_ends = is_verbose };
	if (!stepping_check(&config, &totals)) {
		fprintf(stderr, "cannot run %s under ptrace\n", config.argv[0]);
		return 1;
	}

	double identical = percent(totals.identical_records, totals.records);
	printf("%-10s %6" PRIu64 " points %7" PRIu64 " records %8.3f%% identical, %" PRIu64
	       " wrong registers, %.1f records a point, %.0f%% full\n",
	       basename(config.argv[0]), totals.points, totals.records, identical,
	       totals.wrong_registers, percent(totals.records, totals.points) / 100,
	       percent(totals.ends[TRACE_FULL], totals.points));
	return identical < REQUIRED_PERCENT;
}
