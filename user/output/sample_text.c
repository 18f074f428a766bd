#include "output/sample_text.h"

#include <inttypes.h>

#include "analysis/functions.h"
#include "analysis/words.h"
#include "base/clock.h"

/* A line for each function at a location, innermost first. To be freed. */
static char *location_text(const struct profile *profile, const struct location *location)
{
	const struct profile_object *object = &profile->objects[location->object];
	const char *path = profile_string(profile, object->path ?: object->name);
	AUTO_WORDS char **lines = NULL;

	for (uint32_t id = location->frame; id != NO_ID; id = profile->frames[id].caller) {
		const struct frame *frame = &profile->frames[id];
		const char *origin = frame->caller == NO_ID ? path : "inlined";
		char offset[16] = "";

		if (location->symbol_offset != NO_ID &&
		    !profile->functions[frame->function].is_unnamed)
			snprintf(offset, sizeof(offset), "+0x%" PRIx32, location->symbol_offset);
		arrput(lines, xasprintf("\t%16" PRIx64 " %s%s (%s)\n", location->addr,
					function_name(profile, frame->function), offset,
					*origin ? origin : UNKNOWN_NAME));
	}
	return words_join((const char **)lines, arrlenu(lines), "");
}

/* Right-aligned, and then `after`. Through printf, headings took most of the listing's time. */
static void write_number(uint64_t value, int width, char padding, const char *after, FILE *out)
{
	char text[sizeof("18446744073709551615")], *end = text + sizeof(text), *at = end;

	do
		*--at = (char)('0' + value % 10);
	while (value /= 10);
	while (end - at < width)
		*--at = padding;
	fwrite_unlocked(at, 1, end - at, out);
	fputs_unlocked(after, out);
}

static void write_heading(const struct profile *profile, const struct sample *sample, FILE *out)
{
	const struct thread *thread = &profile->threads[sample->thread];

	fputs_unlocked(thread->comm ? profile_string(profile, thread->comm) : UNKNOWN_NAME, out);
	fputc_unlocked(' ', out);
	if ((int32_t)thread->tid < 0)
		fprintf(out, "%7" PRId32 " ", (int32_t)thread->tid);
	else
		write_number(thread->tid, 7, ' ', " ", out);
	if (sample->cpu != NO_CPU) {
		fputc_unlocked('[', out);
		write_number(sample->cpu, 3, '0', "] ", out);
	}
	write_number(sample->time_ns / NS_PER_SECOND, 5, ' ', ".", out);
	write_number(sample->time_ns % NS_PER_SECOND / 1000, 6, '0', ": ", out);
	write_number(sample->period, 10, ' ', " ", out);
	fputs_unlocked(profile_string(profile, profile->events[sample->event].name), out);
	fputs_unlocked(":\n", out);
}

void sample_text_write(const struct sample_list *list, FILE *out)
{
	const struct profile *profile = list->profile;
	AUTO_FREE char **texts = xcalloc(arrlenu(profile->locations), sizeof(*texts));

	for (size_t i = 0; i < arrlenu(list->samples) && !ferror(out); i++) {
		const struct sample *sample = &profile->samples[list->samples[i]];

		write_heading(profile, sample, out);
		for (uint32_t stack = sample->stack; stack != NO_ID;
		     stack = profile->stacks[stack].parent) {
			uint32_t location = profile->stacks[stack].location;

			if (!texts[location])
				texts[location] =
					location_text(profile, &profile->locations[location]);
			fputs_unlocked(texts[location], out);
		}
		if (stack_is_cut(sample->end))
			fprintf(out, "\t%16x %s (%s)\n", 0,
				function_name(profile, FUNCTION_INCOMPLETE), UNKNOWN_NAME);
		fputc_unlocked('\n', out);
	}
	for (size_t i = 0; i < arrlenu(profile->locations); i++)
		free(texts[i]);
}
