#include "analysis/code/source_text.h"

#include <string.h>

#include "base/text.h"
#include "symbolize/source.h"

struct open_source {
	struct source *source; /* NULL if it cannot be read */
	struct idmap by_hash;  /* the index of a line with that hash */
};

struct source_text {
	const struct profile *profile;
	const struct identity *user;
	struct idmap by_path;
	struct open_source *files; /* growable array */
	char *line;
};

struct source_text *source_text_new(const struct profile *profile, const struct identity *user)
{
	struct source_text *text = NEW(struct source_text);

	text->profile = profile;
	text->user = user;
	return text;
}

void source_text_free(struct source_text *text)
{
	if (!text)
		return;
	array_for_each(file, text->files) {
		source_free(file->source);
		idmap_clear(&file->by_hash);
	}
	arrfree(text->files);
	idmap_clear(&text->by_path);
	free(text->line);
	free(text);
}

static const struct open_source *open_file(struct source_text *text, uint32_t path)
{
	uint32_t *slot = idmap_slot(&text->by_path, path);

	if (*slot == NO_ID) {
		struct open_source file = {
			.source = source_open(profile_string(text->profile, path), text->user)
		};

		for (size_t i = 0; file.source && i < arrlenu(file.source->lines); i++)
			*idmap_slot(&file.by_hash, file.source->hashes[i]) = i;
		*slot = arrlenu(text->files);
		arrput(text->files, file);
	}
	return &text->files[*slot];
}

enum source_state source_text_line(struct source_text *text, const struct frame *frame,
				   const char **out)
{
	const struct source_file *saved = profile_source_file(text->profile, frame->file);

	*out = NULL;
	if (!saved || !frame->line || frame->line > saved->line_count)
		return SOURCE_UNCHECKED;

	const struct open_source *file = open_file(text, frame->file);
	if (!file->source)
		return SOURCE_MISSING;

	uint32_t index = frame->line - 1;
	uint32_t hash = text->profile->line_hashes[saved->first_hash + index];
	if (index >= arrlenu(file->source->lines) || file->source->hashes[index] != hash)
		index = idmap_get(&file->by_hash, hash);
	if (index == NO_ID)
		return SOURCE_CHANGED;

	const char *line = file->source->lines[index];
	free(text->line);
	text->line = xstrdup(line + strspn(line, " \t"));
	for (char *tab = text->line; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	*out = text_make_printable(text->line);
	return SOURCE_UNCHANGED;
}
