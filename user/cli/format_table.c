#include "cli/format_table.h"

#include <string.h>

#include "output/pgo.h"
#include "output/svg.h"

static const struct format formats[] = {
	{ "text", ".txt", FORMAT_FOR_PEOPLE, .write_report = output_text },
	{ "json", ".json", .write_report = output_json },
	{ "csv", ".csv", FORMAT_ONE_TABLE, .write_report = output_csv },
	{ "folded", ".folded", .write_selection = output_folded },
	{ NULL, ".html", FORMAT_FOR_PEOPLE | FORMAT_NEEDS_CODE, .write_page = output_html,
	  .write_diff = output_html_diff },
	{ NULL, ".svg", FORMAT_FOR_PEOPLE, .write_selection = output_svg,
	  .write_diff = output_svg_diff },
	{ NULL, ".pb.gz", FORMAT_NEEDS_LINES, .write_selection = output_pprof },
	{ "llvm-profgen", NULL, FORMAT_NEEDS_BRANCHES | FORMAT_NEEDS_CODE,
	  .write_selection = pgo_write_llvm_profgen },
	{ "bolt", NULL, FORMAT_NEEDS_BRANCHES | FORMAT_NEEDS_CODE,
	  .write_selection = pgo_write_bolt },
};

const struct format *format_default(void)
{
	return &formats[0];
}

bool path_has_extension(const char *path, const char *extension)
{
	size_t length = strlen(path), extension_length = strlen(extension);

	return length >= extension_length &&
	       strcmp(path + length - extension_length, extension) == 0;
}

static void add_choice(char *choices, size_t size, const char *choice)
{
	size_t used = strlen(choices);

	if (choice)
		snprintf(choices + used, size - used, "%s%s", used ? ", " : "", choice);
}

int format_by_name(const char *name, const struct format **out, struct error *err)
{
	char choices[256] = "";

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		*out = &formats[i];
		if (formats[i].name && strcmp(name, formats[i].name) == 0)
			return 0;
		add_choice(choices, sizeof(choices), formats[i].name);
	}
	return error_set(err, "'%s' is not one of %s", name, choices);
}

int format_by_path(const char *path, const struct format **out, struct error *err)
{
	char choices[256] = PROFILE_EXTENSION;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		*out = &formats[i];
		if (formats[i].extension && path_has_extension(path, formats[i].extension))
			return 0;
		add_choice(choices, sizeof(choices), formats[i].extension);
	}
	return error_set(err, "'%s' must end in one of %s", path, choices);
}
