/*
 * Which upstream version of Linux a kernel is, and whether the sampler is safe on it.
 *
 * With CONFIG_HARDENED_USERCOPY, a BPF program that reads user memory into a map used to take the
 * lock of the vmalloc areas. If its interrupt had arrived while that lock was held, the machine
 * hung. Linux 6.4 ended that, and 6.1.36 and 6.3.10 took the same change. Series 6.2 never did.
 */
#pragma once

#include <stdbool.h>

/* All that a kernel says of its version. */
struct kernel_names {
	const char *release;   /* uname -r */
	const char *build;     /* uname -v */
	const char *signature; /* Ubuntu's /proc/version_signature, or NULL */
};

struct kernel_version {
	unsigned major, minor;
	unsigned patch; /* 0 if it cannot be told */
};

enum kernel_fitness {
	KERNEL_FIT,
	KERNEL_TOO_OLD,
	KERNEL_CAN_DEADLOCK,
};

struct kernel_version kernel_version_parse(const struct kernel_names *names);
enum kernel_fitness kernel_version_fitness(struct kernel_version version);
