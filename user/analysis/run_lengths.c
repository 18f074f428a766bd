#include "analysis/run_lengths.h"

#include <math.h>

enum {
	MAX_FOLLOWED_TRIPS = 32,
	MIN_RUNS = 10, /* to say how many end at a trip */
};

struct run_lengths {
	uint32_t went_on[MAX_FOLLOWED_TRIPS + 1], ended[MAX_FOLLOWED_TRIPS + 1];
};

void run_lengths_add(struct run_lengths **lengths, uint32_t trips, bool has_exited)
{
	if (!*lengths)
		*lengths = NEW(struct run_lengths);
	for (uint32_t trip = 0; trip < MIN(trips, MAX_FOLLOWED_TRIPS + 1); trip++)
		(*lengths)->went_on[trip]++;
	if (trips <= MAX_FOLLOWED_TRIPS)
		(*lengths)->ended[trips] += has_exited;
}

double run_lengths_mean(const struct run_lengths *entered, uint32_t longest, uint64_t exits)
{
	double surviving = 1, mean = 0;
	uint64_t followed = 0;

	if (!entered || longest > MAX_FOLLOWED_TRIPS)
		return NAN;
	for (uint32_t trip = 0; trip <= longest; trip++) {
		double went_on = entered->went_on[trip], ended = entered->ended[trip];

		if (went_on + ended == 0)
			return NAN;
		followed += entered->ended[trip];
		surviving *= went_on / (went_on + ended);
		mean += surviving;
	}
	return followed * 8 >= exits ? mean : NAN;
}

double run_lengths_long_mean(const struct run_lengths *entered, const struct run_lengths *rests)
{
	double surviving = 1, capped_mean = 0, unfinished = 1;
	uint32_t exits = 0;

	for (uint32_t trip = 0; entered && rests && trip < MAX_FOLLOWED_TRIPS; trip++) {
		double runs = entered->went_on[trip] + entered->ended[trip];
		double samples = rests->went_on[trip + 1] + rests->ended[trip + 1];

		if (MIN(runs, samples) < MIN_RUNS)
			break;
		surviving *= entered->went_on[trip] / runs;
		capped_mean += surviving;
		unfinished *= rests->went_on[trip + 1] / samples;
		exits += rests->ended[trip + 1];
	}
	return exits >= MIN_RUNS ? capped_mean / (1 - unfinished) : NAN;
}
