/* An ELF file, through everything that names an address in it. */
#include "binary/elf_object.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum {
		MAX_ADDRESSES = 64,
		STEP = 11
	};
	struct elf_file *file = elf_file_from_bytes(data, size);

	if (!file)
		return 0;

	/* Without a root, no link in the file leads anywhere. */
	AUTO(file_access) *access = file_access_new(-1, NULL);
	struct debug_places places = { .own = access };
	struct object_body body = elf_object_body(file, access, &places);
	struct object *object = object_new("fuzzed", &body);
	struct code_segment code = { 0 };

	object_code_segment(object, 0, &code);
	for (uint64_t i = 0; i < MAX_ADDRESSES; i++) {
		uint64_t addr = object_address(object, code.file_offset + code.size - i * STEP);
		struct source_frame frames[MAX_INLINE_DEPTH];
		struct symbol symbol;

		if (object_symbol(object, addr, &symbol) && addr - symbol.start >= symbol.size)
			abort();
		object_source(object, addr, frames);
		object_unwind_table(object, addr);
	}
	object_free(object);
	return 0;
}
