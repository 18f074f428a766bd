#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>

#include "base/array.h"
#include "binary/symbol_table.h"

static struct symbol_table table_of(const struct raw_symbol *symbols, size_t count)
{
	struct symbol_table table = { 0 };

	for (size_t i = 0; i < count; i++)
		arrput(table.symbols, symbols[i]);
	symbol_table_seal(&table);
	return table;
}

static const char *name_at(const struct symbol_table *table, uint64_t addr)
{
	const struct raw_symbol *symbol = symbol_table_find(table, addr);

	return symbol ? symbol->name : "none";
}

static void picks_the_public_alias_in_any_order(void **state UNUSED)
{
	struct raw_symbol aliases[] = {
		{ 16, "__libc_free", 8, RANK_EXPORTED, false },
		{ 16, "cfree@GLIBC_2.2.5", 8, RANK_EXPORTED, false },
		{ 16, "free@@GLIBC_2.2.5", 8, RANK_EXPORTED, false },
		{ 16, "f", 8, RANK_LOCAL, false },
		{ 16, "a", 99, RANK_EXPORTED, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		struct raw_symbol first = aliases[0];
		struct symbol_table table = table_of(aliases, ARRAY_SIZE(aliases));

		assert_string_equal(name_at(&table, 20), "free@@GLIBC_2.2.5");
		symbol_table_clear(&table);
		memmove(aliases, aliases + 1, sizeof(aliases) - sizeof(first));
		aliases[ARRAY_SIZE(aliases) - 1] = first;
	}
}

static void names_only_what_a_symbol_covers(void **state UNUSED)
{
	const struct raw_symbol symbols[] = {
		{ 200, "assembly", 1000, RANK_LABEL, true },
		{ 100, "outer", 50, RANK_LOCAL, false },
		{ 110, "entry", 10, RANK_LOCAL, false },
		{ 130, "label", 1000, RANK_LABEL, true },
		{ 300, "last", 10, RANK_LOCAL, false },
	};
	struct symbol_table table = table_of(symbols, ARRAY_SIZE(symbols));

	assert_string_equal(name_at(&table, 99), "none");
	assert_string_equal(name_at(&table, 115), "entry");
	assert_string_equal(name_at(&table, 120), "outer");
	assert_string_equal(name_at(&table, 149), "outer");
	assert_string_equal(name_at(&table, 150), "none");
	assert_string_equal(name_at(&table, 299), "assembly");
	assert_string_equal(name_at(&table, 310), "none");
	symbol_table_clear(&table);
}

/* Symbols that crowd together in places, with a far outlier, in no order. */
static void finds_what_a_scan_finds(void **state UNUSED)
{
	enum {
		COUNT = 300,
		SIZE = 3
	};
	struct raw_symbol symbols[COUNT];
	struct symbol_table learnt = { 0 };

	for (uint64_t i = 0; i < COUNT; i++) {
		uint64_t rank = i * 7 % COUNT;

		symbols[i] =
			(struct raw_symbol){ 10 + rank * 4 + rank * rank / 64, "f", .size = SIZE };
		symbol_table_insert(&learnt, symbols[i]);
	}
	for (int has_outlier = 0; has_outlier < 2; has_outlier++) {
		struct symbol_table sealed = table_of(symbols, COUNT);

		if (has_outlier) {
			arrput(sealed.symbols,
			       ((struct raw_symbol){ UINT64_MAX - 8, "far", .size = 8 }));
			symbol_table_seal(&sealed);
			assert_string_equal(name_at(&sealed, UINT64_MAX - 1), "far");
		}
		for (uint64_t addr = 0; addr < 3000; addr++) {
			const struct raw_symbol *by_sealed = symbol_table_find(&sealed, addr);
			const struct raw_symbol *by_learnt = symbol_table_find(&learnt, addr);
			uint64_t start = 0;

			for (size_t i = 0; i < COUNT; i++)
				if (addr - symbols[i].start < SIZE)
					start = symbols[i].start;
			assert_int_equal(by_sealed ? by_sealed->start : 0, start);
			assert_int_equal(by_learnt ? by_learnt->start : 0, start);
		}
		symbol_table_clear(&sealed);
	}
	symbol_table_clear(&learnt);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(picks_the_public_alias_in_any_order),
		cmocka_unit_test(names_only_what_a_symbol_covers),
		cmocka_unit_test(finds_what_a_scan_finds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
