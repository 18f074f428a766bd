/* Opens the very file that a live process has mapped, whatever has since become of its path. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/live_process.h"
#include "binary/object_set.h"

/*
 * `path` is the mapping's, less any " (deleted)". `process` is NULL if it is gone, and `access` is
 * the last view that it is known to have had. Returns NULL if no ELF file fits; `is_final` then
 * says whether the file was found, so that looking again is of no use.
 */
struct elf_file *mapped_file_open(const struct live_file *mapping, const char *path,
				  const struct live_process *process,
				  const struct file_access *access, bool *is_final);

/*
 * The device that, with its inode number, tells the mapping's file from all others. That is the
 * mapping's own, except on btrfs: all subvolumes share it there, and their inode numbers repeat.
 */
dev_t mapped_file_device(const struct live_file *mapping, const struct file_access *access);

/* The vDSO of this process, which every 64-bit process shares; or NULL. */
struct elf_file *mapped_file_own_vdso(void);

/* The path of the link in /proc to the file that a task has mapped over just that range. To be
 * freed. */
char *mapped_file_link(pid_t tid, uint64_t start, uint64_t end);
