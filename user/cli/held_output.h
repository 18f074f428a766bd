/*
 * Keeps what is written to standard output and error off the terminal while the interactive view
 * has it, and prints it afterwards. Those of the two that are terminals become a pseudo-terminal,
 * so a command that inherits them buffers and colours its output as usual. A process of its own
 * does the copying: nothing is lost if we are killed, or if the command's children outlive us.
 */
#pragma once

#include "base/error.h"
#include "base/identity.h"

struct held_output;

/* Call before starting any thread. `user`, unless NULL, may open the streams again by name. */
int held_output_begin(const struct identity *user, struct held_output **out, struct error *err);

/* Prints what was held, and gives us our streams back. Others' later output is passed on. */
void held_output_free(struct held_output *held);
DEFINE_AUTO(held_output)

/* A file of what has been held so far, to be read with pread(). */
int held_output_fd(const struct held_output *held);
