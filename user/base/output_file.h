/*
 * A file that takes its name only when it is whole. Until then it is NAME.partial, or
 * NAME.2.partial and so on if that is taken, and is locked. It is made with a user's rights,
 * belongs to that user, and has mode 0600. No symbolic link on its path is followed unless it is
 * that user's or root's.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/identity.h"

enum earlier_file {
	EARLIER_REPLACED,
	EARLIER_KEPT, /* as NAME.old */
};

struct output_file;

/* `user`, which may be NULL for ourselves, must outlive the file. Errors name the path. */
int output_file_open(const char *path, const struct identity *user, struct output_file **out,
		     struct error *err);

/* Removes the file unless it was committed or abandoned. */
void output_file_free(struct output_file *file);
DEFINE_AUTO(output_file)

/* Write through one of these, which the file owns. The descriptor can also be read. */
int output_file_fd(const struct output_file *file);
FILE *output_file_stream(struct output_file *file);

/* Gives the file its name, unless writing to the stream failed. */
int output_file_commit(struct output_file *file, enum earlier_file earlier, struct error *err);

/* Leaves the file under its partial name, and returns that path. */
const char *output_file_abandon(struct output_file *file);

/* A growable array of the partial files of `path` that nobody is writing; free each and all. */
char **output_file_leftovers(const char *path, const struct identity *user);
