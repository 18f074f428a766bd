#include "binary/kernel/kallsyms.h"

#include <endian.h>
#include <string.h>
#include <xxhash.h>

#include "base/array.h"
#include "base/intern.h"

enum {
	PAGE_BYTES = 4096
};

struct kallsyms_line {
	uint64_t addr;
	char type;
	char *name;
	char *module; /* in brackets, or NULL */
};

struct kallsyms_parser {
	struct kallsyms *list;
	const struct idmap *bpf_sizes;
	struct intern *part_names;  /* whose ids are the parts' indexes */
	struct idmap part_by_start; /* of each function outside the kernel proper */
	uint64_t text_start, text_end;
};

/* Eight hex digits at once: each byte becomes its value, and then neighbours are joined. */
static uint64_t eight_digits(const char *text)
{
	uint64_t word;

	memcpy(&word, text, sizeof(word));
	word = be64toh(word);
	word = (word & 0x0f0f0f0f0f0f0f0f) + 9 * (word >> 6 & 0x0101010101010101);
	word = (word | word >> 4) & 0x00ff00ff00ff00ff;
	word = (word | word >> 8) & 0x0000ffff0000ffff;
	return (word | word >> 16) & 0xffffffff;
}

/* "ADDRESS TYPE NAME", where the address has 16 digits, or 8 in a 32-bit kernel. */
static bool parse_line(char *start, char *end, struct kallsyms_line *out)
{
	char *at = start;

	for (out->addr = 0; end - at > 8 && *at != ' '; at += 8)
		out->addr = out->addr << 32 | eight_digits(at);
	if (end - at < 4 || at[0] != ' ' || at[2] != ' ' || !out->addr)
		return false;
	*end = '\0';
	out->type = at[1];
	out->name = at + 3;
	out->module = memchr(out->name, '\t', end - out->name);
	if (out->module)
		*out->module++ = '\0';
	return true;
}

static void assign_part(struct kallsyms_parser *parser, const char *name, uint64_t addr)
{
	uint32_t index = intern_string(parser->part_names, name);
	struct kallsyms *list = parser->list;

	if (index == arrlenu(list->parts))
		arrput(list->parts, ((struct kernel_part){ name, addr }));
	list->parts[index].base = MIN(list->parts[index].base, addr);
	*idmap_slot(&parser->part_by_start, addr) = index;
}

static void add_line(struct kallsyms_parser *parser, const struct kallsyms_line *line)
{
	struct raw_symbol symbol = { line->addr, line->name, MAX_KERNEL_FUNCTION_BYTES,
				     line->type == 'T' ? RANK_EXPORTED : RANK_LOCAL, true };

	if ((line->type | 0x20) != 't' && (line->type | 0x20) != 'w')
		return;
	if (line->module) {
		bool is_bpf = strcmp(line->module, "[bpf]") == 0;
		uint32_t size = idmap_get(parser->bpf_sizes, line->addr);

		symbol.is_unsized = size == NO_ID;
		symbol.size = MIN(size, symbol.size);
		assign_part(parser, is_bpf ? line->name : line->module, line->addr);
	} else if (strcmp(line->name, "_text") == 0 || strcmp(line->name, "_stext") == 0) {
		parser->text_start = MIN(parser->text_start, line->addr);
		symbol.rank = RANK_LABEL;
	} else if (strcmp(line->name, "_etext") == 0) {
		parser->text_end = line->addr;
		symbol.name = NULL;
	}
	arrput(parser->list->functions.symbols, symbol);
}

/*
 * A function ends where the next of its part begins. Of the last, only the rest of its page is
 * sure, since what follows may be code that was loaded after the list was read.
 */
static void place_parts(struct kallsyms_parser *parser)
{
	struct kallsyms *list = parser->list;

	array_for_each(symbol, list->functions.symbols) {
		uint32_t part = idmap_get(&parser->part_by_start, symbol->start);

		if (part == NO_ID)
			continue;
		if (symbol->is_unsized &&
		    idmap_get(&parser->part_by_start, symbol->start + symbol->size) != part)
			symbol->size = MIN(symbol->size, PAGE_BYTES - symbol->start % PAGE_BYTES);
		range_map_add(&list->part_by_addr, symbol->start, symbol->start + symbol->size,
			      part);
	}
	if (parser->text_start < parser->text_end) {
		range_map_add(&list->part_by_addr, parser->text_start, parser->text_end,
			      arrlenu(list->parts));
		arrput(list->parts, ((struct kernel_part){ NULL, parser->text_start }));
	}
}

struct kallsyms *kallsyms_parse(char *text, const struct idmap *bpf_sizes)
{
	struct kallsyms *list = NEW(struct kallsyms);
	struct kallsyms_parser parser = { list, bpf_sizes, intern_new(), .text_start = UINT64_MAX };

	list->text = text;
	for (char *at = text; at && *at;) {
		char *end = strchrnul(at, '\n');
		char *next = end + (*end == '\n');
		struct kallsyms_line line;

		if (parse_line(at, end, &line))
			add_line(&parser, &line);
		at = next;
	}
	symbol_table_seal(&list->functions);
	place_parts(&parser);
	intern_free(parser.part_names);
	idmap_clear(&parser.part_by_start);
	return list;
}

void kallsyms_free(struct kallsyms *list)
{
	if (!list)
		return;
	free(list->text);
	symbol_table_clear(&list->functions);
	arrfree(list->parts);
	range_map_clear(&list->part_by_addr);
	idmap_clear(&list->program_by_start);
	idmap_clear(&list->function_by_name_hash);
	free(list);
}

const struct kernel_part *kallsyms_part_at(struct kallsyms *list, uint64_t runtime_addr)
{
	uint32_t index = range_map_find(&list->part_by_addr, runtime_addr);

	return index == NO_ID ? NULL : &list->parts[index];
}

const struct kernel_part *kallsyms_part_named(const struct kallsyms *list, const char *name)
{
	array_for_each(part, list->parts)
		if (name && part->name ? strcmp(part->name, name) == 0 : part->name == name)
			return part;
	return NULL;
}

static void index_names(struct kallsyms *list)
{
	const struct raw_symbol *symbols = list->functions.symbols;

	array_for_each(symbol, symbols) {
		if (!symbol->name)
			continue;

		uint32_t *index = idmap_slot(&list->function_by_name_hash,
					     XXH3_64bits(symbol->name, strlen(symbol->name)));
		*index = *index == NO_ID ? (size_t)(symbol - symbols) : arrlenu(symbols);
	}
}

const struct raw_symbol *kallsyms_only_named(struct kallsyms *list, const char *name)
{
	if (!kh_size(&list->function_by_name_hash.table))
		index_names(list);

	uint32_t index = idmap_get(&list->function_by_name_hash, XXH3_64bits(name, strlen(name)));
	return index < arrlenu(list->functions.symbols) ? &list->functions.symbols[index] : NULL;
}
