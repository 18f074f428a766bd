#include "binary/elf/build_id.h"

#include <elf.h>
#include <stdio.h>

#include "base/reader.h"

struct build_id build_id_of(const void *bytes, size_t size)
{
	struct build_id id = { .size = MIN(size, BUILD_ID_MAX) };

	memcpy(id.bytes, bytes, id.size);
	return id;
}

struct build_id build_id_from_notes(const void *notes, size_t size)
{
	for (struct reader in = reader_of(notes, size); reader_left(&in);) {
		uint64_t name_size = reader_u32(&in);
		uint64_t value_size = reader_u32(&in);
		uint32_t type = reader_u32(&in);
		const char *name = reader_bytes(&in, roundup(name_size, 4));
		const void *value = reader_bytes(&in, value_size);

		if (!in.failed && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			return build_id_of(value, value_size);
		reader_bytes(&in, -value_size % 4);
	}
	return (struct build_id){ 0 };
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
	struct build_id padded_a = build_id_of(a->bytes, a->size);
	struct build_id padded_b = build_id_of(b->bytes, b->size);

	return a->size && b->size && memcmp(padded_a.bytes, padded_b.bytes, BUILD_ID_MAX) == 0;
}

char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; i < MIN(id->size, BUILD_ID_MAX); i++)
		snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}

bool build_id_parse(const char *hex, struct build_id *out)
{
	size_t length = strlen(hex);

	if (length % 2 || length / 2 > BUILD_ID_MAX || hex[strspn(hex, "0123456789abcdef")])
		return false;
	for (*out = (struct build_id){ 0 }; *hex; hex += 2)
		out->bytes[out->size++] = strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);
	return true;
}

char *build_id_path(const struct build_id *id, const char *folder, const char *suffix)
{
	char text[BUILD_ID_TEXT_SIZE] = "";

	build_id_format(id, text);
	return xasprintf("%s/.build-id/%.2s/%s%s", folder, text, text + 2, suffix);
}
