#include "cli/hint.h"

#include <string.h>
#include <sys/stat.h>

#include "base/array.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"

struct perf_command {
	const char *name;
	const char *option; /* ours that does its job, or NULL if none is needed */
	bool records;
};

static const struct perf_command perf_commands[] = {
	{ "record", NULL, true },
	{ "top", "--tui", true },
	{ "report", NULL, false },
	{ "script", "--samples", false },
	{ "annotate", "--annotate", false },
	{ "diff", "--diff", false },
};

struct perf_option {
	const char *name;
	const char *ours; /* NULL if it is not needed */
	bool takes_value;
};

/* Those that differ from ours, and those whose value must not be taken for the command. */
static const struct perf_option perf_options[] = {
	{ "-g", NULL, false },
	{ "--call-graph", NULL, true },
	{ "--stdio", NULL, false },
	{ "--children", NULL, false },
	{ "--no-children", NULL, false },
	{ "--inline", NULL, false },
	{ "-z", NULL, false },
	{ "-ag", "-a", false },
	{ "-b", "--branch", false },
	{ "--total-cycles", "--blocks", false },
	{ "--header-only", "--info", false },
	{ "-s", "--sort", true },
	{ "-G", "--cgroup", true },
	{ "-F", "-F", true },
	{ "-c", "-c", true },
	{ "-C", "-C", true },
	{ "-e", "-e", true },
	{ "-i", "-i", true },
	{ "-o", "-o", true },
	{ "-p", "-p", true },
	{ "-t", "-t", true },
};

static void append(char **text, const char *more)
{
	for (; *more; more++)
		arrput(*text, *more);
}

char *shell_join(char *const *words)
{
	AUTO_ARRAY char *text = NULL;

	for (char *const *word = words; *word; word++) {
		bool is_plain = **word && !(*word)[strspn(*word, SHELL_SAFE)];

		append(&text, word == words ? "" : " ");
		append(&text, is_plain ? "" : "'");
		for (const char *at = *word; *at; at++)
			append(&text, *at == '\'' ? "'\\''" : (char[]){ *at, 0 });
		append(&text, is_plain ? "" : "'");
	}
	arrput(text, 0);
	return xstrdup(text);
}

static const struct perf_option *find_perf_option(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(perf_options); i++) {
		size_t length = strlen(perf_options[i].name);

		if (strcspn(word, "=") == length && memcmp(word, perf_options[i].name, length) == 0)
			return &perf_options[i];
	}
	return NULL;
}

/* Adds our form of the option at `word`, and returns the word after it. */
static char *const *translate_option(char *const *word, const char ***call)
{
	const struct perf_option *option = find_perf_option(*word);
	const char *value = strchr(*word, '=');

	if (!option) {
		arrput(*call, *word);
		return word + 1;
	}
	if (value)
		value++;
	else if (option->takes_value && word[1])
		value = *++word;
	if (option->ours)
		arrput(*call, option->ours);
	if (option->ours && value)
		arrput(*call, value);
	return word + 1;
}

static int suggest_call(const struct perf_command *command, char *const *word, struct error *err)
{
	AUTO_ARRAY const char **call = NULL;

	arrput(call, "bpfprof");
	if (command->option)
		arrput(call, command->option);
	while (*word && strcmp(*word, "--") != 0 && (**word == '-' || !command->records))
		word = translate_option(word, &call);
	if (*word && strcmp(*word, "--") != 0)
		arrput(call, "--");
	while (*word)
		arrput(call, *word++);

	bool lacks_target = command->records && arrlenu(call) == 1U + !!command->option;
	arrput(call, NULL);
	AUTO_FREE char *text = shell_join((char *const *)call);
	return error_set(err, "there is no '%s' command; run: %s%s", command->name, text,
			 lacks_target ? " -p PID" : "");
}

static bool is_data_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && !(status.st_mode & S_IXUSR);
}

int hint_for_stray_word(char *const *argv, char *const *word, struct error *err)
{
	for (size_t i = 0; word == argv + 1 && i < ARRAY_SIZE(perf_commands); i++)
		if (strcmp(*word, perf_commands[i].name) == 0)
			return suggest_call(&perf_commands[i], word + 1, err);

	if (strcmp(word[-1], "--annotate") == 0 || strcmp(word[-1], "--types") == 0)
		return error_set(err, "unexpected '%s'; write %s=%s", *word, word[-1], *word);
	if (is_data_file(*word))
		return error_set(err, "unexpected '%s'; to read a file, write -i %s", *word, *word);
	if (**word && !(*word)[strspn(*word, "0123456789")])
		return error_set(err, "unexpected '%s'; to attach, write -p PID[,PID...]", *word);

	AUTO_FREE char *command = shell_join(word);
	return error_set(err, "unexpected '%s'; to run a command, write -- %s", *word, command);
}
