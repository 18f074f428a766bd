#include "cli/options.h"

#include <errno.h>
#include <string.h>

#include "cli/hint.h"
#include "cli/number.h"
#include "cli/option_draft.h"

/* An option with a short form has that letter as its key. */
enum option_key {
	KEY_CGROUP = 256,
	KEY_SYMFS,
	KEY_DELAY,
	KEY_OFF_CPU,
	KEY_NO_BRANCH,
	KEY_PER_TASK,
	KEY_METHOD,
	KEY_AS_ROOT,
	KEY_SORT,
	KEY_HIERARCHY,
	KEY_TUI,
	KEY_DIFF,
	KEY_DIFF_BY,
	KEY_BEFORE,
	KEY_AFTER,
	KEY_FAIL_ABOVE,
	KEY_COMM,
	KEY_TID,
	KEY_OBJECT,
	KEY_FOCUS,
	KEY_IGNORE,
	KEY_TIME,
	KEY_TOP,
	KEY_PERCENT_LIMIT,
	KEY_FORMAT,
	KEY_WITH_SOURCE,
	KEY_DOCTOR,
	KEY_FIRST_VIEW, /* and one more for each row of named_views */
};

/* In the order of --help. */
enum option_group {
	GROUP_SOURCE = 1,
	GROUP_RECORDING,
	GROUP_VIEW,
	GROUP_DIFF,
	GROUP_FILTER,
	GROUP_OUTPUT,
};

enum {
	MAX_FREQUENCY_HZ = 1000000,
	MAX_REGRESSION_PERCENT = 1000000,
};

static const char usage_text[] = "[-- COMMAND [ARG...]]";

static const char help_text[] =
	"Show where a program spends its time.\n"
	"\n"
	"  sudo bpfprof -p PID        record until Ctrl-C, report, save bpfprof.data\n"
	"  sudo bpfprof -- COMMAND    the same for a command and its children\n"
	"  bpfprof --branch           branches and hot blocks of that recording\n"
	"  bpfprof -o report.html     its flame graph and tables, in one page\n"
	"  bpfprof --diff             the last two recordings, compared\n"
	"\v"
	"See bpfprof(1) for sort keys, formats and exit statuses.";

/* A row without a group is in that of the row before. */
static const struct argp_option fixed_options[] = {
	{ .doc = "Source (default: " DEFAULT_PROFILE "):", GROUP_SOURCE },
	{ "pid", 'p', "PID,...", .doc = "Attach to processes; follow threads and children" },
	{ "thread", 't', "TID,...", .doc = "Attach to single threads" },
	{ "all", 'a', .doc = "Record the whole system" },
	{ "cgroup", KEY_CGROUP, "PATH", .doc = "Record one cgroup" },
	{ "input", 'i', "FILE", .doc = "Read a profile or perf.data; repeat to merge" },
	{ "symfs", KEY_SYMFS, "DIR", .doc = "Look for perf.data's binaries under DIR" },
	{ "event", 'e', "EVENT", .doc = "Event to sample (repeatable), or to read" },

	{ .doc = "Recording:", GROUP_RECORDING },
	{ "freq", 'F', "HZ", .doc = "Samples a second (default: 999)" },
	{ "count", 'c', "PERIOD", .doc = "Events between samples" },
	{ "cpu", 'C', "CPUS", .doc = "Only on these CPUs, such as 0,2-3" },
	{ "duration", 'd', "SECONDS", .doc = "Stop after this long" },
	{ "delay", KEY_DELAY, "SECONDS", .doc = "Wait this long before sampling" },
	{ "off-cpu", KEY_OFF_CPU, .doc = "Record time spent blocked, too" },
	{ "no-branch", KEY_NO_BRANCH, .doc = "Take no branch records" },
	{ "per-task", KEY_PER_TASK, .doc = "Never interrupt other programs' CPUs" },
	{ "method", KEY_METHOD, "METHOD", .doc = "bpf or stack-copy (default: BPF if it can)" },
	{ "as-root", KEY_AS_ROOT, .doc = "Under sudo, run the command as root" },

	{ .doc = "View (default: functions and hot call paths):", GROUP_VIEW },
	{ "sort", KEY_SORT, "KEY,...", .doc = "Group by comm, object, function, line and more" },
	{ "hierarchy", KEY_HIERARCHY, .doc = "Nest the groups" },
	{ "tui", KEY_TUI, .doc = "Browse all views; live while recording" },
	{ "diff", KEY_DIFF, .doc = "Compare OLD NEW, or the last two recordings" },

	{ .doc = "With --diff:", GROUP_DIFF },
	{ "diff-by", KEY_DIFF_BY, "MEASURE", .doc = "absolute, rate, share, or weights OLD:NEW" },
	{ "before", KEY_BEFORE, "DIR", .doc = "The old source tree, for perf.data" },
	{ "after", KEY_AFTER, "DIR", .doc = "The new source tree, for perf.data" },
	{ "fail-above", KEY_FAIL_ABOVE, "PERCENT", .doc = "Exit with 3 on a larger regression" },

	{ .doc = "Filters:", GROUP_FILTER },
	{ "comm", KEY_COMM, "NAME,...", .doc = "Only threads of these names" },
	{ "tid", KEY_TID, "TID,...", .doc = "Only these threads" },
	{ "object", KEY_OBJECT, "NAME,...", .doc = "Only samples in these programs or libraries" },
	{ "focus", KEY_FOCUS, "REGEX", .doc = "Only stacks with a matching function" },
	{ "ignore", KEY_IGNORE, "REGEX", .doc = "No stacks with a matching function" },
	{ "time", KEY_TIME, "FROM-TO", .doc = "Only these seconds of the recording" },
	{ "top", KEY_TOP, "N", .doc = "At most N rows in a table" },
	{ "percent-limit", KEY_PERCENT_LIMIT, "P", .doc = "No rows under P percent" },

	{ .doc = "Output:", GROUP_OUTPUT },
	{ "format", KEY_FORMAT, "FORMAT", .doc = "text, json, csv, folded, llvm-profgen or bolt" },
	{ "output", 'o', "FILE", .doc = ".data .html .svg .folded .json .csv .pb.gz .txt" },
	{ "with-source", KEY_WITH_SOURCE, .doc = "Put source text in exported files" },
	{ "quiet", 'q', .doc = "No notes, and no report without --format" },
	{ "verbose", 'v', .doc = "Say more, such as why BPF was refused" },
	{ "doctor", KEY_DOCTOR, .doc = "Say what this machine supports" },
	{ "help", 'h', .doc = "Show this help" },
	{ "version", 'V', .doc = "Show the version" },
};

/* Each group's parser returns 0 or -1. */
typedef int group_parser(struct option_draft *draft, int key, const char *arg);

static int parse_source(struct option_draft *draft, int key, const char *arg)
{
	struct options *options = draft->options;

	switch (key) {
	case 'p':
		return parse_ids(arg, &options->record.pids, draft->err);
	case 't':
		return parse_ids(arg, &options->record.tids, draft->err);
	case 'a':
		options->record.whole_system = true;
		break;
	case KEY_CGROUP:
		options->record.cgroup_path = arg;
		break;
	case 'i':
		arrput(options->inputs, arg);
		break;
	case KEY_SYMFS:
		options->symfs = arg;
		break;
	case 'e':
		arrput(options->record.events, arg);
		break;
	}
	return 0;
}

static int parse_method(const char *name, enum method_choice *out, struct error *err)
{
	if (strcmp(name, "bpf") == 0)
		*out = CHOOSE_BPF;
	else if (strcmp(name, "stack-copy") == 0)
		*out = CHOOSE_STACK_COPY;
	else
		return error_set(err, "'%s' is not a method; use bpf or stack-copy", name);
	return 0;
}

static int parse_recording(struct option_draft *draft, int key, const char *arg)
{
	struct options *options = draft->options;
	struct record_config *record = &options->record;

	switch (key) {
	case 'F':
		return parse_count(arg, MAX_FREQUENCY_HZ, &record->frequency_hz, draft->err);
	case 'c':
		return parse_count(arg, INT64_MAX, &record->period, draft->err);
	case 'C':
		record->cpu_list = arg;
		break;
	case 'd':
		if (parse_seconds(arg, &options->duration_ns, draft->err) < 0)
			return -1;
		return options->duration_ns ? 0 : error_set(draft->err, "it must be more than 0");
	case KEY_DELAY:
		return parse_seconds(arg, &options->delay_ns, draft->err);
	case KEY_OFF_CPU:
		arrput(record->events, BLOCKED_TIME_EVENT);
		break;
	case KEY_NO_BRANCH:
		draft->no_branch = true;
		break;
	case KEY_PER_TASK:
		record->per_task = true;
		break;
	case KEY_METHOD:
		return parse_method(arg, &record->method, draft->err);
	case KEY_AS_ROOT:
		options->as_root = true;
		break;
	}
	return 0;
}

static int parse_view(struct option_draft *draft, int key, const char *arg)
{
	struct options *options = draft->options;

	switch (key) {
	case KEY_SORT:
		options->view_options.sort_keys = arg;
		return 0;
	case KEY_HIERARCHY:
		options->view_options.hierarchy = true;
		return 0;
	case KEY_TUI:
		options->tui = true;
		return 0;
	case KEY_DIFF:
		options->diff.is_wanted = true;
		return 0;
	}

	const struct view *view = &named_views[key - KEY_FIRST_VIEW];
	if (options->view && options->view != view)
		return error_set(draft->err, "it cannot go with --%s; choose one view",
				 options->view->option.name);
	options->view = view;
	options->view_options.subject = arg;
	return 0;
}

static int parse_diff(struct option_draft *draft, int key, const char *arg)
{
	struct diff_options *diff = &draft->options->diff.options;

	switch (key) {
	case KEY_DIFF_BY:
		return diff_parse_measure(arg, diff, draft->err);
	case KEY_BEFORE:
		diff->source_dirs[OLD] = arg;
		break;
	case KEY_AFTER:
		diff->source_dirs[NEW] = arg;
		break;
	case KEY_FAIL_ABOVE:
		diff->has_gate = true;
		return parse_percent(arg, MAX_REGRESSION_PERCENT, &diff->gate_percent, draft->err);
	}
	return 0;
}

/* Keeping only the last would quietly show something other than what was asked for. */
static int set_once(const char **text, const char *arg, struct error *err)
{
	if (*text)
		return error_set(err, "give it once, with all of its values");
	*text = arg;
	return 0;
}

static int parse_filter(struct option_draft *draft, int key, const char *arg)
{
	struct view_options *limits = &draft->options->view_options;
	struct filter *filter = &draft->options->filter;

	switch (key) {
	case KEY_COMM:
		return set_once(&filter->comms, arg, draft->err);
	case KEY_TID:
		return set_once(&filter->tids, arg, draft->err);
	case KEY_OBJECT:
		return set_once(&filter->objects, arg, draft->err);
	case KEY_FOCUS:
		return set_once(&filter->focus, arg, draft->err);
	case KEY_IGNORE:
		return set_once(&filter->ignore, arg, draft->err);
	case KEY_TIME:
		return parse_time_range(arg, &filter->from_ns, &filter->to_ns, draft->err);
	case KEY_TOP:
		return parse_count(arg, UINT32_MAX, &limits->top, draft->err);
	case KEY_PERCENT_LIMIT:
		return parse_percent(arg, 100, &limits->percent_limit, draft->err);
	}
	return 0;
}

static int add_output_file(struct options *options, const char *path, struct error *err)
{
	struct export_request request = { .path = path };

	if (path_has_extension(path, PROFILE_EXTENSION)) {
		if (options->save_path)
			return error_set(err, "name only one " PROFILE_EXTENSION " file");
		options->save_path = path;
		return 0;
	}
	if (format_by_path(path, &request.format, err) < 0)
		return -1;
	arrput(options->exports, request);
	return 0;
}

static int parse_output(struct option_draft *draft, int key, const char *arg)
{
	struct options *options = draft->options;

	switch (key) {
	case KEY_FORMAT:
		return format_by_name(arg, &options->format, draft->err);
	case 'o':
		return add_output_file(options, arg, draft->err);
	case KEY_WITH_SOURCE:
		options->view_options.with_source = true;
		break;
	case KEY_DOCTOR:
		options->doctor = true;
		break;
	case 'q':
		draft->quiet = true;
		break;
	case 'v':
		draft->verbose = true;
		break;
	}
	return 0;
}

static group_parser *const group_parsers[] = {
	[GROUP_SOURCE] = parse_source, [GROUP_RECORDING] = parse_recording,
	[GROUP_VIEW] = parse_view,     [GROUP_DIFF] = parse_diff,
	[GROUP_FILTER] = parse_filter, [GROUP_OUTPUT] = parse_output,
};

static int parse_option(const struct argp_option *option, const char *arg,
			struct option_draft *draft)
{
	if (option->group == GROUP_RECORDING)
		draft->recording_option = option->name;
	if (option->group == GROUP_DIFF)
		draft->diff_option = option->name;

	if (arg && !*arg)
		error_format(draft->err, "its value is empty");
	else if (group_parsers[option->group](draft, option->key, arg) == 0)
		return 0;
	if (option->key < KEY_CGROUP)
		return error_wrap(draft->err, "-%c", option->key);
	return error_wrap(draft->err, "--%s", option->name);
}

/* An argument that is not an option. */
static int parse_word(struct argp_state *state, struct option_draft *draft)
{
	char **word = &state->argv[state->next - 1];
	struct diff_request *diff = &draft->options->diff;

	if (state->quoted) {
		draft->options->command = word;
		state->next = state->argc;
	} else if (diff->is_wanted && !diff->old_runs) {
		diff->old_runs = *word;
	} else if (diff->is_wanted && !diff->new_runs) {
		diff->new_runs = *word;
	} else if (diff->is_wanted) {
		return error_set(draft->err,
				 "--diff takes two files; join repeated runs with commas");
	} else {
		return hint_for_stray_word(state->argv, word, draft->err);
	}
	return 0;
}

static error_t parse_key(int key, char *arg, struct argp_state *state)
{
	struct option_draft *draft = state->input;

	switch (key) {
	case 'h':
		argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
		return 0;
	case 'V':
		puts("bpfprof " BPFPROF_VERSION);
		exit(EXIT_SUCCESS);
	case ARGP_KEY_ARG:
		return parse_word(state, draft) < 0 ? EINVAL : 0;
	case ARGP_KEY_END:
		if (!state->quoted || draft->options->command)
			return 0;
		error_format(draft->err, "give a command after --");
		return EINVAL;
	}
	for (const struct argp_option *row = state->root_argp->options; row->group; row++)
		if (row->key == key)
			return parse_option(row, arg, draft) < 0 ? EINVAL : 0;
	return ARGP_ERR_UNKNOWN;
}

/* The fixed options and those of the views, each with its group, and then an empty row. */
static struct argp_option *list_options(void)
{
	struct argp_option *rows = NULL;
	int group = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fixed_options); i++) {
		arrput(rows, fixed_options[i]);
		group = arrlast(rows).group ?: group;
		arrlast(rows).group = group;
	}
	for (int i = 0; named_views[i].option.name; i++) {
		arrput(rows, named_views[i].option);
		arrlast(rows).key = KEY_FIRST_VIEW + i;
		arrlast(rows).group = GROUP_VIEW;
	}
	arrput(rows, (struct argp_option){ 0 });
	return rows;
}

static char *trim_help(int key, const char *text, UNUSED void *input)
{
	return key == ARGP_KEY_HELP_DUP_ARGS_NOTE ? NULL : (char *)text;
}

int options_parse(int argc, char **argv, struct options *out, struct error *err)
{
	AUTO_ARRAY struct argp_option *rows = list_options();
	struct argp argp = { rows, parse_key, usage_text, help_text, .help_filter = trim_help };
	struct option_draft draft = { .options = out, .err = err };

	*out = (struct options){ .view_options.percent_limit = -1 };
	argp_err_exit_status = EXIT_USAGE;
	if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER | ARGP_NO_HELP, NULL, &draft) != 0)
		return -1;
	return option_draft_settle(&draft);
}

void options_clear(struct options *options)
{
	arrfree(options->record.pids);
	arrfree(options->record.tids);
	arrfree(options->record.events);
	arrfree(options->inputs);
	arrfree(options->exports);
}
