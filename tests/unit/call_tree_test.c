#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

#include "analysis/call_nodes.h"
#include "analysis/costs.h"
#include "tests/support/profile_fixture.h"

enum {
	ROUNDS = 40,
	SAMPLES = 200,
	LETTERS = 5,
	DEPTH = 7,
};

/* The naive model: a stack is a word, a letter for each function, after a '!' if it was cut. */
struct model {
	char stacks[SAMPLES][DEPTH + 2];
	uint64_t periods[SAMPLES];
	struct profile *profile;
};

static void model_fill(struct model *model, unsigned seed)
{
	model->profile = fixture_profile("");
	for (int i = 0; i < SAMPLES; i++) {
		bool is_cut = rand_r(&seed) % 8 == 0;
		char *word = stpcpy(model->stacks[i], is_cut ? "!" : "");
		char line[256], *at = stpcpy(line, "app");

		for (int level = 0, depth = 1 + rand_r(&seed) % DEPTH; level < depth; level++) {
			*word = (char)('a' + rand_r(&seed) % LETTERS);
			int choice = rand_r(&seed);

			at += sprintf(at, ";%s%c@f.c:%d", level && choice % 3 == 0 ? "^" : "",
				      *word++, 1 + choice % 2);
		}
		*word = '\0';
		model->periods[i] = 1 + rand_r(&seed) % 50;
		sprintf(at, " period=%lu end=%d", model->periods[i],
			is_cut ? STACK_NO_RULE : STACK_ROOT);
		fixture_add_sample(model->profile, line);
	}
}

enum place {
	ANYWHERE,
	AT_ROOT,
	AT_LEAF,
	WHOLE,
	AT_FIRST_OF_LAST_LETTER,
};

static bool holds(const char *stack, const char *part, enum place place)
{
	size_t length = strlen(part);
	const char *end =
		place == AT_LEAF ? strchr(stack, '\0') - 1 : strchr(stack, part[length - 1]);

	if (place == ANYWHERE || place == AT_ROOT)
		return place == AT_ROOT ? strstr(stack, part) == stack
					: strstr(stack, part) != NULL;
	if (place == WHOLE)
		return strcmp(stack, part) == 0;
	return end && (size_t)(end + 1 - stack) >= length &&
	       strncmp(end + 1 - length, part, length) == 0;
}

static void check_weight(const struct model *model, const char *part, enum place place,
			 struct weight weight)
{
	struct weight expected = { 0 };

	for (int i = 0; i < SAMPLES; i++) {
		if (holds(model->stacks[i], part, place))
			weight_merge(&expected, (struct weight){ 1, model->periods[i] });
	}
	assert_int_equal(weight.samples, expected.samples);
	assert_int_equal(weight.period, expected.period);
}

static char letter(const struct profile *profile, uint32_t function)
{
	return function == FUNCTION_INCOMPLETE ? (char)'!' : *function_name(profile, function);
}

/* Outermost first. */
static char *spell(const struct call_nodes *tree, uint32_t node, bool is_top_down, char *word)
{
	uint32_t depth = tree->nodes[node].depth;

	word[depth] = '\0';
	for (; node; node = tree->nodes[node].parent) {
		uint32_t level = tree->nodes[node].depth;

		word[is_top_down ? level - 1 : depth - level] =
			letter(tree->profile, tree->nodes[node].function);
	}
	return word;
}

static char *spell_run(const struct call_tree *tree, uint32_t run, char *word)
{
	uint32_t call = tree->runs[run].last, depth = call_run_depth(&tree->runs[run], call);

	for (word[depth] = '\0'; call; call = path_trie_parent(&tree->calls, call))
		word[--depth] = letter(tree->profile, call_tree_function(tree, call));
	return word;
}

static void check_tree(const struct model *model, const struct call_tree *calls, enum place place)
{
	AUTO(call_nodes) *tree = call_nodes_new(calls);
	char word[DEPTH + 2];

	assert_true(arrlenu(tree->nodes) > 1);
	for (uint32_t i = 1; i < arrlenu(tree->nodes); i++) {
		const struct call_node *node = &tree->nodes[i];

		check_weight(model, spell(tree, i, place == AT_ROOT, word), place, node->total);
		assert_in_range(node->end, i + 1, tree->nodes[node->parent].end);
		if (node->end < tree->nodes[node->parent].end)
			assert_true(node->total.period >= tree->nodes[node->end].total.period);
	}
}

static void check_costs(const struct model *model, const struct call_tree *tree)
{
	AUTO_ARRAY struct function_cost *functions = costs_by_function(tree);
	size_t path_count;
	AUTO_ARRAY struct path_cost *paths = costs_of_heaviest_paths(tree, SIZE_MAX, &path_count);
	char word[DEPTH + 2];

	assert_int_equal(arrlenu(paths), path_count);
	assert_int_equal(arrlenu(functions), LETTERS);
	array_for_each(cost, functions) {
		char name = letter(tree->profile, cost->function);
		AUTO_ARRAY struct call_cost *callers = costs_of_callers(tree, cost->function);
		AUTO_ARRAY struct call_cost *callees = costs_of_callees(tree, cost->function);

		check_weight(model, (char[]){ name, 0 }, AT_LEAF, cost->self);
		check_weight(model, (char[]){ name, 0 }, ANYWHERE, cost->total);
		assert_true(callers && callees);
		array_for_each(call, callers)
			check_weight(model,
				     (char[]){ letter(tree->profile, call->function), name, 0 },
				     ANYWHERE, call->weight);
		array_for_each(call, callees)
			check_weight(model,
				     (char[]){ name, letter(tree->profile, call->function), 0 },
				     ANYWHERE, call->weight);
	}
	array_for_each(path, paths)
		check_weight(model, spell_run(tree, path->leaf, word), WHOLE, path->weight);

	size_t count;
	AUTO_ARRAY struct path_cost *heaviest = costs_of_heaviest_paths(tree, 7, &count);
	assert_int_equal(count, arrlenu(paths));
	assert_int_equal(arrlenu(heaviest), 7);
	for (size_t i = 0; i < MIN(arrlenu(heaviest), arrlenu(paths)); i++)
		assert_int_equal(heaviest[i].leaf, paths[i].leaf);
}

static void check_folding_keeps_costs(const struct call_tree *tree)
{
	AUTO(call_tree) *folded = call_tree_fold(tree, FOLD_RECURSION);
	AUTO_ARRAY struct function_cost *before = costs_by_function(tree);
	AUTO_ARRAY struct function_cost *after = costs_by_function(folded);

	assert_true(folded->call_count < tree->call_count);
	for (size_t i = 0; i < LETTERS; i++) {
		assert_int_equal(after[i].self.period, before[i].self.period);
		assert_int_equal(after[i].total.period, before[i].total.period);
	}
}

static void agrees_with_a_naive_model(void **state UNUSED)
{
	for (unsigned seed = 0; seed < ROUNDS; seed++) {
		struct model model;
		uint32_t leaves[SAMPLES];
		bool is_chosen[LETTERS] = { true };
		char word[DEPTH + 2];

		model_fill(&model, seed);
		AUTO(profile) *profile = model.profile;
		AUTO(selection) *selection = fixture_select(profile, NULL);
		AUTO(call_tree) *tree = call_tree_new(selection, leaves);
		AUTO(call_tree) *bottom_up = call_tree_bottom_up(tree, 0);
		AUTO(call_tree) *pruned = call_tree_bottom_up(tree, 100);
		AUTO(call_tree) *callers = call_tree_callers(tree, is_chosen, 0);
		size_t heavy = 0;

		for (int i = 0; i < SAMPLES; i++)
			assert_string_equal(spell_run(tree, leaves[i], word), model.stacks[i]);
		check_tree(&model, tree, AT_ROOT);
		check_tree(&model, bottom_up, AT_LEAF);
		check_tree(&model, pruned, AT_LEAF);
		check_tree(&model, callers, AT_FIRST_OF_LAST_LETTER);
		check_costs(&model, tree);
		check_folding_keeps_costs(tree);
		array_for_each(run, bottom_up->runs)
			heavy += run->total.period >= 100 ? call_run_length(run) : 0;
		assert_int_equal(pruned->call_count + 1, heavy);
	}
}

static void check_folded_order(unsigned seed, int samples)
{
	static const char *const names[] = { "f", "f.cold", "f1", "f_", "f<int>", "f g", "lib`f" };
	AUTO(profile) *profile = fixture_profile("");

	for (int i = 0; i < samples; i++) {
		char line[256], *at = stpcpy(line, names[rand_r(&seed) % 5]);

		for (int depth = 1 + rand_r(&seed) % 3; depth; depth--)
			at += sprintf(at, ";%s", names[rand_r(&seed) % ARRAY_SIZE(names)]);
		fixture_add_sample(profile, line);
	}

	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO_FREE char *text = fixture_export(selection, output_folded);
	const char *previous = "";
	unsigned long total = 0;
	for (char *rest = text, *line; *(line = strsep(&rest, "\n")); previous = line) {
		char *count = strrchr(line, ' ');

		total += strtoul(count, NULL, 10);
		count[1] = '\0';
		assert_true(strcmp(previous, line) < 0);
	}
	assert_int_equal(total, samples);
}

/* Many samples make every call branch, and few leave runs of several. */
static void folded_lines_are_in_byte_order(void **state UNUSED)
{
	check_folded_order(1, 2000);
	for (unsigned seed = 0; seed < ROUNDS; seed++)
		check_folded_order(seed, 30);
}

static void folds_recursion_and_the_kernel(void **state UNUSED)
{
	AUTO(profile) *profile =
		fixture_profile("t;main;f;f;f;main;f;read;kernel`sys;kernel`schedule\n"
				"t;main;f;read\n"
				"k;kernel`kthread;kernel`schedule\n");
	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(call_tree) *whole = call_tree_new(selection, NULL);
	AUTO(call_tree) *folded = call_tree_fold(whole, FOLD_RECURSION | FOLD_KERNEL);
	AUTO(call_nodes) *tree = call_nodes_new(folded);

	assert_int_equal(arrlenu(tree->nodes), 6);
	assert_true(tree->nodes[2].is_recursive);
	assert_string_equal(function_name(profile, tree->nodes[3].function), "read");
	assert_int_equal(call_nodes_self(tree, 3).samples, 2);
	assert_string_equal(function_name(profile, tree->nodes[5].function), "schedule");
}

static void takes_the_deepest_stack(void **state UNUSED)
{
	AUTO(profile) *profile = fixture_profile("t;f");
	struct sample *sample = profile->samples;

	for (int depth = 1; depth < PROFILE_MAX_DEPTH; depth++)
		sample->stack = profile_add_stack(profile, sample->stack, 0);

	AUTO(selection) *selection = fixture_select(profile, NULL);
	AUTO(call_tree) *tree = call_tree_new(selection, NULL);
	AUTO(call_tree) *bottom_up = call_tree_bottom_up(tree, 0);
	AUTO_ARRAY struct function_cost *costs = costs_by_function(tree);
	assert_int_equal(bottom_up->max_depth, PROFILE_MAX_DEPTH);
	assert_int_equal(costs->total.samples, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(agrees_with_a_naive_model),
		cmocka_unit_test(folded_lines_are_in_byte_order),
		cmocka_unit_test(folds_recursion_and_the_kernel),
		cmocka_unit_test(takes_the_deepest_stack),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
