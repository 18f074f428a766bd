/* Numbers on the command line. Each parser takes all its text or fails, saying what it wanted. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* A decimal integer from 1 to `max`. */
int parse_count(const char *text, uint64_t max, uint64_t *out, struct error *err);

/* Comma-separated process or thread ids. Appends those that the growable array lacks. */
int parse_ids(const char *text, pid_t **ids, struct error *err);

/* Such as "2", "0.5", "10s" or "250ms". */
int parse_seconds(const char *text, uint64_t *out_ns, struct error *err);

/* "FROM-TO" in seconds. Either side may be empty, and then yields 0. */
int parse_time_range(const char *text, uint64_t *from_ns, uint64_t *to_ns, struct error *err);

/* From 0 to `max`, with or without a "%". */
int parse_percent(const char *text, double max, double *out, struct error *err);
