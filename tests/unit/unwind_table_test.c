/* Checks the rows of the system's own libraries against libdw, and against each other. */
#include "binary/unwind/unwind_compiler.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/array.h"
#include "base/file.h"
#include "binary/x86/x86.h"

#define LIBRARIES "/usr/lib/x86_64-linux-gnu/"

/* A copy of a file, which a test may alter before compiling it. */
struct image {
	char *bytes;
	size_t size;
	Elf *elf;
	struct elf_layout layout;
	struct unwind_compiler *compiler;
	uint64_t base;		      /* of the first piece */
	struct unwind_table **pieces; /* growable array */
};

static struct image image_read(const char *path)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FILE_BYTES struct file_bytes file = { 0 };
	struct error err;

	assert_int_equal(file_load(fd, &file, &err), 0);
	return (struct image){ .bytes = memory_copy(file.data, file.size), .size = file.size };
}

static void image_open(struct image *image)
{
	image->elf = elf_memory(image->bytes, image->size);
	assert_true(elf_layout_read(image->elf, &image->layout));
	image->compiler = unwind_compiler_new(&image->layout, NULL, NULL);
	assert_non_null(image->compiler);
}

static void image_compile(struct image *image)
{
	image_open(image);

	struct address_range code = unwind_compiler_code(image->compiler);

	image->base = rounddown(code.start, UNWIND_PIECE_BYTES);
	for (uint64_t addr = image->base; addr < code.end; addr += UNWIND_PIECE_BYTES)
		arrput(image->pieces, unwind_compiler_piece(image->compiler, addr));
}

static const struct unwind_rule *image_rule(const struct image *image, uint64_t addr)
{
	static const struct unwind_rule no_rule;
	uint64_t index = (addr - image->base) / UNWIND_PIECE_BYTES;

	if (index >= arrlenu(image->pieces) || !image->pieces[index])
		return &no_rule;
	return unwind_table_find(image->pieces[index], addr);
}

static void image_release(struct image *image)
{
	array_for_each(piece, image->pieces)
		unwind_table_free(*piece);
	arrfree(image->pieces);
	unwind_compiler_free(image->compiler);
	elf_layout_release(&image->layout);
	elf_end(image->elf);
	free(image->bytes);
}

#define AUTO_IMAGE __attribute__((cleanup(image_release))) struct image

static unsigned dwarf_reg_of(const struct unwind_rule *rule, enum cpu_reg reg)
{
	static const uint8_t i386_numbers[] = { 0, 2, 1, 3, 6, 7, 5, 4 };

	return rule->flags & UNWIND_32_BIT ? i386_numbers[reg] : reg;
}

static void assert_same_cfa(const struct unwind_rule *rule, Dwarf_Frame *frame, uint64_t addr)
{
	Dwarf_Op *ops;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);

	bool is_expression = ops[0].atom != DW_OP_bregx;
	bool is_deref = count > 1 && ops[1].atom == DW_OP_deref;
	uint64_t offset = is_expression ? ops[0].number : ops[0].number2;

	if (count == 9 && addr % 16 >= (unsigned)ops[4].atom - DW_OP_lit0) /* a PLT */
		offset += 1U << (ops[6].atom - DW_OP_lit0);
	assert_int_equal(dwarf_reg_of(rule, rule->cfa_reg),
			 is_expression ? (unsigned)ops[0].atom - DW_OP_breg0 : ops[0].number);
	assert_int_equal(rule->cfa_offset, offset);
	assert_int_equal(!!(rule->flags & UNWIND_DEREF), is_deref);
	assert_int_equal(rule->cfa_addend, is_deref && count == 3 ? ops[2].number : 0);
}

static void assert_same_place(const struct unwind_rule *rule, Dwarf_Frame *frame, unsigned reg,
			      enum unwind_place place, int64_t offset)
{
	Dwarf_Op space[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, (int)reg, space, &ops, &count), 0);

	bool is_at_cfa = count == 2 && ops[1].atom == DW_OP_plus_uconst;

	if (place == PLACE_AT_CFA && offset) {
		assert_true(is_at_cfa);
		assert_int_equal(offset, ops[1].number);
	} else if (place == PLACE_AT_SP || place == PLACE_AT_FP) {
		assert_int_equal(ops[count - 1].atom - DW_OP_breg0,
				 dwarf_reg_of(rule, place == PLACE_AT_SP ? CPU_SP : CPU_BP));
		assert_int_equal(offset, ops[count - 1].number);
	} else if (place == PLACE_IN_REG) {
		assert_int_equal(dwarf_reg_of(rule, offset), ops[0].number);
	} else if (is_at_cfa) { /* it must have been popped */
		assert_int_equal(place, PLACE_SAME);
		assert_int_equal(rule->cfa_reg, CPU_SP);
		assert_true(rule->cfa_offset + (int64_t)ops[1].number < 0);
	}
}

/* Returns whether there was a rule to compare. */
static bool compare_at(const struct image *image, Dwarf_CFI *cfi, uint64_t addr)
{
	const struct unwind_rule *rule = image_rule(image, addr);
	AUTO_FREE Dwarf_Frame *frame = NULL;
	bool is_signal;

	if (dwarf_cfi_addrframe(cfi, addr, &frame) != 0)
		return false;
	assert_int_not_equal(rule->kind, UNWIND_NO_RULE);
	if (rule->kind != UNWIND_CFA)
		return false;

	int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	assert_int_equal(!!(rule->flags & UNWIND_SIGNAL), is_signal);
	assert_same_cfa(rule, frame, addr);
	assert_same_place(rule, frame, return_column, rule->ra_place, rule->ra_offset);
	assert_same_place(rule, frame, dwarf_reg_of(rule, CPU_BP), rule->fp_place, rule->fp_offset);
	assert_same_place(rule, frame, dwarf_reg_of(rule, CPU_BX), rule->base_place,
			  rule->base_offset);
	return true;
}

static void assert_well_formed(const struct unwind_table *table)
{
	array_for_each(row, table->rows)
		assert_true(row == table->rows ||
			    (row[-1].offset < row->offset && row[-1].rule != row->rule));
	assert_int_equal(table->base % UNWIND_PIECE_BYTES, 0);
	assert_in_range(arrlast(table->rows).offset, 1, UNWIND_PIECE_BYTES);
	assert_int_equal(arrlast(table->rows).rule, 0);
}

/* On both sides of every row's start, and at steps shorter than a function, to find any left out.
 */
static void rows_agree_with_libdw(void **state)
{
	enum {
		STRIDE = 16
	};
	AUTO_IMAGE image = image_read(*state);
	size_t rows = 0, compared = 0, unsupported = 0;

	image_compile(&image);

	Dwarf_CFI *cfi = dwarf_getcfi_elf(image.elf);
	struct address_range code = unwind_compiler_code(image.compiler);

	for (uint64_t addr = code.start; addr < code.end; addr += STRIDE)
		if (image_rule(&image, addr)->kind == UNWIND_NO_RULE)
			compare_at(&image, cfi, addr);
	array_for_each(piece, image.pieces) {
		const struct unwind_table *table = *piece;

		if (!table)
			continue;
		assert_well_formed(table);
		rows += arrlenu(table->rows);
		array_for_each(row, table->rows) {
			compare_at(&image, cfi, table->base + row->offset - 1);
			compared += compare_at(&image, cfi, table->base + row->offset);
			unsupported += table->rules[row->rule].kind == UNWIND_UNSUPPORTED;
		}
	}
	dwarf_cfi_end(cfi);
	assert_true(compared > rows / 2);
	assert_in_range(unsupported, 0, 10); /* longjmp, setcontext and their like */
}

static void assert_same_table(const struct unwind_table *a, const struct unwind_table *b)
{
	assert_int_equal(!a, !b);
	if (!a || !b)
		return;
	assert_int_equal(arrlenu(a->rows), arrlenu(b->rows));
	assert_memory_equal(a->rows, b->rows, arrlenu(a->rows) * sizeof(*a->rows));
	assert_int_equal(arrlenu(a->rules), arrlenu(b->rules));
	assert_memory_equal(a->rules, b->rules, arrlenu(a->rules) * sizeof(*a->rules));
}

static void a_piece_does_not_depend_on_those_before(void **state)
{
	AUTO_IMAGE image = image_read(*state);

	image_compile(&image);
	for (size_t i = 0; i < arrlenu(image.pieces); i++) {
		AUTO(unwind_compiler) *fresh = unwind_compiler_new(&image.layout, NULL, NULL);
		AUTO(unwind_table) *alone =
			unwind_compiler_piece(fresh, image.base + i * UNWIND_PIECE_BYTES);

		assert_same_table(alone, image.pieces[i]);
	}
}

static void drop_section_headers(struct image *image)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)image->bytes;

	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
}

/* The fourth byte of .eh_frame_hdr is the encoding of its table. */
static void drop_search_table(struct image *image, const struct image *whole)
{
	const uint8_t *header = elf_layout_segment(&whole->layout, PT_GNU_EH_FRAME).bytes;

	image->bytes[(const char *)header - whole->bytes + 3] = (char)DW_EH_PE_omit;
}

static void assert_same_functions(struct image *image, struct image *whole)
{
	struct address_range code = unwind_compiler_code(whole->compiler), known, found;
	size_t count = 0;

	image_compile(image);
	for (uint64_t addr = code.start; addr < code.end; addr++) {
		bool is_known = unwind_compiler_function(whole->compiler, addr, &known);

		assert_int_equal(unwind_compiler_function(image->compiler, addr, &found), is_known);
		if (!is_known)
			continue;
		assert_memory_equal(&found, &known, sizeof(known));
		addr = known.end - 1;
		assert_memory_equal(image_rule(image, addr), image_rule(whole, addr),
				    sizeof(struct unwind_rule));
		count++;
	}
	assert_true(count > 1000);
}

static void section_headers_and_the_search_table_are_not_needed(void **state UNUSED)
{
	AUTO_IMAGE whole = image_read(LIBRARIES "libc.so.6");
	AUTO_IMAGE no_sections = image_read(LIBRARIES "libc.so.6");
	AUTO_IMAGE no_table = image_read(LIBRARIES "libc.so.6");
	AUTO_IMAGE neither = image_read(LIBRARIES "libc.so.6");

	image_compile(&whole);
	drop_section_headers(&no_sections);
	assert_same_functions(&no_sections, &whole);
	drop_search_table(&no_table, &whole);
	assert_same_functions(&no_table, &whole);
	drop_section_headers(&neither);
	drop_search_table(&neither, &whole);
	assert_same_functions(&neither, &whole);
}

static void the_loader_entry_is_a_root(void **state)
{
	AUTO_IMAGE image = image_read(*state);
	GElf_Ehdr header;

	image_compile(&image);
	gelf_getehdr(image.elf, &header);
	assert_int_equal(image_rule(&image, header.e_entry)->kind, UNWIND_ROOT);
	assert_int_equal(image_rule(&image, header.e_entry + 20)->kind, UNWIND_ROOT);
	assert_int_equal(image_rule(&image, 0)->kind, UNWIND_NO_RULE);
}

/* libc is no yardstick here: the unwind data of its multi-precision assembly is itself wrong. */
static void inferred_frames_agree_with_the_compiler(void **state)
{
	AUTO_IMAGE whole = image_read(*state);
	AUTO_IMAGE blank = image_read(*state);
	size_t total = 0, right = 0, wrong = 0;
	struct x86_instruction next;

	image_compile(&whole);

	struct elf_extent frames = elf_layout_section(whole.elf, ".eh_frame");
	struct elf_extent text = elf_layout_section(whole.elf, ".text");
	struct x86_code code = { text.bytes, text.size, text.addr, false };

	memset(blank.bytes + ((const char *)frames.bytes - whole.bytes), 0, frames.size);
	image_compile(&blank);
	for (uint64_t addr = code.addr; x86_decode_flow(&code, addr, &next); addr += next.length) {
		const struct unwind_rule *known = image_rule(&whole, addr);
		const struct unwind_rule *inferred = image_rule(&blank, addr);

		if (known->kind != UNWIND_CFA || next.decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
			continue;
		total++;
		if (inferred->kind == UNWIND_CFA && inferred->cfa_reg == known->cfa_reg)
			*(inferred->cfa_offset == known->cfa_offset ? &right : &wrong) += 1;
	}
	print_message("%zu instructions: %zu right, %zu wrong\n", total, right, wrong);
	assert_true(right > total / 100 * 95);
	assert_true(wrong <= total / 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(rows_agree_with_libdw, LIBRARIES "libc.so.6"),
		cmocka_unit_test_prestate(rows_agree_with_libdw, LIBRARIES "ld-linux-x86-64.so.2"),
		cmocka_unit_test_prestate(rows_agree_with_libdw, LIBRARIES "libcrypto.so.3"),
		cmocka_unit_test_prestate(rows_agree_with_libdw, "/usr/lib32/libc.so.6"),
		cmocka_unit_test_prestate(a_piece_does_not_depend_on_those_before,
					  LIBRARIES "libc.so.6"),
		cmocka_unit_test_prestate(a_piece_does_not_depend_on_those_before,
					  "/usr/lib/x86_64-linux-musl/libc.so"),
		cmocka_unit_test(section_headers_and_the_search_table_are_not_needed),
		cmocka_unit_test_prestate(the_loader_entry_is_a_root,
					  LIBRARIES "ld-linux-x86-64.so.2"),
		cmocka_unit_test_prestate(the_loader_entry_is_a_root, "/usr/lib32/ld-linux.so.2"),
		cmocka_unit_test_prestate(inferred_frames_agree_with_the_compiler,
					  LIBRARIES "libsqlite3.so.0"),
		cmocka_unit_test_prestate(inferred_frames_agree_with_the_compiler,
					  LIBRARIES "libzstd.so.1"),
	};

	elf_version(EV_CURRENT);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
