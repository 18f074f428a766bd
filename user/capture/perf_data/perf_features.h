/* The optional parts of a perf.data header, which perf calls features. Part of perf_header. */
#pragma once

#include "capture/perf_data/perf_header.h"

#define PERF_AUX_REFUSAL                                                                           \
	"AUX traces (Intel PT, CoreSight, ARM SPE) are not supported; `perf inject --itrace --strip` turns them into samples"

/* Where their contents go. */
struct perf_features {
	struct perf_header *header;
	struct capture_info *info;
	uint64_t seen; /* a bit for each feature */
};

/* Fails only for a kind of recording that is not supported. What is damaged is left unknown. */
int perf_features_read(struct perf_features *features, uint64_t feature, struct reader in,
		       struct error *err);

void perf_features_add_build_id(struct perf_header *header, const struct framed_record *record);
