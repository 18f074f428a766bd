/* Finds the objects behind the mappings of a perf.data file, and notes those that it cannot. */
#pragma once

#include "capture/perf_data/perf_header.h"
#include "capture/perf_record.h"
#include "capture/resolver.h"

struct recorded_maps;

struct recorded_maps *recorded_maps_new(struct object_set *objects,
					const struct perf_header *header);
void recorded_maps_free(struct recorded_maps *maps);

/* Makes the EVENT_MAP for an mmap record. False if the record maps no code. */
bool recorded_maps_follow(struct recorded_maps *maps, const struct perf_mmap *mmap,
			  struct event *event);

/* The notes name only those files that the samples lead to. */
void recorded_maps_note_sample(struct recorded_maps *maps, const struct resolved_sample *sample);
void recorded_maps_add_notes(const struct recorded_maps *maps, struct capture_info *info);
