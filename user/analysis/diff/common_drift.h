/*
 * What the functions of two recordings say of the machine: how far its speed shifted for all of
 * them, and how noisy it was. Any of them may really have changed, so none is fully trusted.
 */
#pragma once

#include "base/array.h"

struct witness {
	double change; /* the logarithm of its ratio */
	double sampling_variance;
	double drift_variance; /* expected of its own drift */
};

struct shift {
	double mean, variance;
	double noisiness; /* multiplies the expected variance of a function's own drift */
};

struct common_drift;

/* `witnesses` is a growable array, and `variance` that of the shift before any is heard. */
struct common_drift *common_drift_new(const struct witness *witnesses, double variance);
void common_drift_free(struct common_drift *drift);
DEFINE_AUTO(common_drift)

/* By all witnesses but one, so that no function is its own reference. SIZE_MAX leaves none out. */
struct shift common_drift_without(const struct common_drift *drift, size_t witness);
