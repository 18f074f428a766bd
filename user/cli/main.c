#include <fcntl.h>

#include "cli/actions.h"
#include "cli/signals.h"

/* Were one of them left closed, the next file opened would take its place and receive a report. */
static void reserve_standard_streams(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		continue;
	fd_cleanup(&fd);
}

/* Where perf keeps copies of the binaries that it recorded; NULL if that is not known. */
static char *find_build_id_cache(const struct invoker *invoker)
{
	const char *chosen = getenv("PERF_BUILDID_DIR");
	const char *home = invoker ? invoker->home : getenv("HOME");

	return chosen ? xstrdup(chosen) : home ? xasprintf("%s/.debug", home) : NULL;
}

static action_fn *choose_action(const struct options *options)
{
	if (options->doctor)
		return action_doctor;
	if (options_record(options))
		return action_record;
	return options->diff.is_wanted ? action_diff : action_read;
}

/* A listing can run to gigabytes, and stdio would write it a page at a time. */
static void enlarge_output_buffer(void)
{
	static char buffer[256 << 10];

	if (!isatty(STDOUT_FILENO))
		setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
}

int main(int argc, char **argv)
{
	AUTO_OPTIONS struct options options;
	struct error err;

	memory_tune();
	reserve_standard_streams();
	enlarge_output_buffer();
	signals_survive_write_errors();
	if (options_parse(argc, argv, &options, &err) < 0)
		return action_fail(&err, EXIT_USAGE);

	AUTO(invoker) *invoker = invoker_find();
	AUTO_FREE char *build_id_cache = find_build_id_cache(invoker);
	const struct identity *user = invoker ? &invoker->identity : NULL;
	struct invocation call = {
		&options, invoker, user, { options.symfs, build_id_cache, .user = user }
	};

	return choose_action(&options)(&call);
}
