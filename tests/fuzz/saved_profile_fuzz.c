/*
 * Checksums and compression would stop random bytes at the door. So the input is tried as a file,
 * and also taken as edits to the decompressed sections of a valid one with two segments, which
 * is then sealed again.
 */
#include "base/reader.h"
#include "profile/merge.h"
#include "store/format.h"
#include "tests/support/made_profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever is accepted must be safe to follow, and must survive being saved again. */
static void try_file(const uint8_t *file, size_t size)
{
	AUTO(profile) *profile = NULL;
	AUTO(profile) *again = NULL;
	struct error err;

	if (made_read(file, size, &profile, &err) < 0)
		return;
	array_for_each(node, profile->stacks) {
		const struct location *at = &profile->locations[node->location];
		const struct code *code = profile_code_at(profile, at->object, at->addr);

		if (profile_outer_frame(profile, node->location)->caller != NO_ID ||
		    (code &&
		     profile_code_frame(profile, code, at->addr) >= arrlenu(profile->frames)))
			abort();
	}

	AUTO_ARRAY uint8_t *saved = made_file(profile);
	if (made_read(saved, arrlenu(saved), &again, &err) < 0 || made_difference(profile, again))
		abort();

	struct merge merge = merge_begin(again);
	merge_add(&merge, profile);
	merge_end(&merge, &err);
}

static void append_segment(uint8_t **sections, unsigned seed)
{
	AUTO(profile) *profile = made_profile(seed, 8);
	AUTO_ARRAY uint8_t *file = made_file(profile);
	AUTO_ARRAY uint8_t *unpacked = made_unpack(file);
	struct section_header divider = { .tag = DIVIDER_TAG };

	if (*sections)
		memcpy(arraddnptr(*sections, sizeof(divider)), &divider, sizeof(divider));
	memcpy(arraddnptr(*sections, arrlenu(unpacked)), unpacked, arrlenu(unpacked));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static uint8_t *valid;
	struct file_header header = { .magic = FORMAT_MAGIC, .version = FORMAT_VERSION };
	AUTO_FREE uint8_t *raw = xmalloc(sizeof(header) + size);

	memcpy(mempcpy(raw, &header, sizeof(header)), data, size);
	try_file(raw, sizeof(header) + size);

	if (!valid) {
		append_segment(&valid, 1);
		append_segment(&valid, 2);
	}
	AUTO_FREE uint8_t *sections = memory_copy(valid, arrlenu(valid));
	for (struct reader edits = reader_of(data, size); reader_left(&edits);) {
		size_t at = reader_u16(&edits) % (arrlenu(valid) + 1);
		uint8_t byte = reader_u8(&edits);

		if (at < arrlenu(valid))
			sections[at] = byte;
	}

	AUTO_ARRAY uint8_t *file = made_pack(sections, arrlenu(valid));
	try_file(file, arrlenu(file));
	return 0;
}
