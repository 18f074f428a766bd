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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(picks_the_public_alias_in_any_order),
		cmocka_unit_test(names_only_what_a_symbol_covers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
