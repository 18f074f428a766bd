#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <bpf/bpf.h>
#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/file.h"
#include "binary/dwarf/dwarf_function.h"
#include "binary/object_set.h"
#include "tests/support/scratch_root.h"

/* A copy of this very program is the file under test. */
struct fixture {
	struct scratch_root *root;
	char *path;
	struct object_set *set;
	struct live_file mapping;
};

extern const char __executable_start[]; /* NOLINT: the linker's name */

/* clang-format off */
enum { PROBE_LINE = __LINE__ + 1 };
static void probe(void) { abort(); }
/* clang-format on */

static void write_copy(const char *path)
{
	AUTO_FD int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	AUTO_FD int copy = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
	AUTO_FILE_BYTES struct file_bytes bytes = { 0 };
	struct error err;

	assert_int_equal(file_load(self, &bytes, &err), 0);
	assert_int_equal(file_write_all(copy, bytes.data, bytes.size), 0);
}

static struct fixture *fixture_new(void)
{
	struct fixture *fixture = NEW(struct fixture);
	struct stat status;

	fixture->root = scratch_root_new();
	fixture->path = xasprintf("%s/program", fixture->root->path);
	fixture->set = object_set_new(&(struct object_search){ 0 });
	write_copy(fixture->path);
	assert_int_equal(stat(fixture->path, &status), 0);
	fixture->mapping = (struct live_file){ getpid(), getpid(), .path = fixture->path,
					       .device = status.st_dev, .inode = status.st_ino };
	return fixture;
}

static void fixture_free(struct fixture *fixture)
{
	object_set_free(fixture->set);
	scratch_root_free(fixture->root);
	free(fixture->path);
	free(fixture);
}
DEFINE_AUTO(fixture)

static uint64_t addr_of(const struct object *object, const void *function)
{
	return (uintptr_t)function - (uintptr_t)__executable_start + object_info(object)->load_base;
}

static const char *name_of(struct object *object, const void *function)
{
	struct symbol symbol;

	return object_symbol(object, addr_of(object, function), &symbol) && symbol.name
		       ? symbol.name
		       : "none";
}

static int open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	if (!folder)
		abort();
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void gives_names_lines_and_code(void **state UNUSED)
{
	AUTO(fixture) *fixture = fixture_new();
	struct object *object = object_set_live_file(fixture->set, &fixture->mapping);
	uint64_t addr = addr_of(object, probe);
	struct source_frame frames[MAX_INLINE_DEPTH];
	struct dwarf_function function;
	size_t size;

	assert_string_equal(name_of(object, probe), "probe");
	assert_memory_equal(object_bytes(object, addr, &size), probe, 4);
	assert_int_equal(object_source(object, addr, frames), 1);
	assert_true(object_dwarf_function(object, addr, &function));
	assert_string_equal(dwarf_diename(&function.die), "probe");
	assert_int_equal(frames[0].line, PROBE_LINE);
	assert_non_null(strstr(frames[0].file, "tests/unit/object_set_test.c"));
}

static void gives_the_lines_of_several_addresses(void **state UNUSED)
{
	AUTO(fixture) *fixture = fixture_new();
	struct object *object = object_set_live_file(fixture->set, &fixture->mapping);
	uint64_t addrs[] = { UINT64_MAX, addr_of(object, probe), UINT64_MAX };
	struct source_frame frames[ARRAY_SIZE(addrs)][MAX_INLINE_DEPTH];
	size_t depths[ARRAY_SIZE(addrs)];

	object_sources(object, addrs, ARRAY_SIZE(addrs), frames, depths);
	assert_true(depths[0] == 0 && depths[1] == 1 && depths[2] == 0);
	assert_int_equal(frames[1][0].line, PROBE_LINE);

	assert_int_equal(truncate(fixture->path, 0), 0);
	object_sources(object, addrs, ARRAY_SIZE(addrs), frames, depths);
	assert_int_equal(depths[1], 0);
}

static void refuses_another_file_at_the_path(void **state UNUSED)
{
	AUTO(fixture) *fixture = fixture_new();
	struct live_file other_inode = fixture->mapping, other_build = fixture->mapping;

	other_inode.inode = 1;
	other_build.build_id = build_id_of("other", 5);
	assert_true(object_info(object_set_live_file(fixture->set, &other_inode))->is_missing);
	assert_true(object_info(object_set_live_file(fixture->set, &other_build))->is_missing);
	assert_true(object_info(object_set_recorded_file(fixture->set, fixture->path,
							 &other_build.build_id))
			    ->is_missing);
}

static void refuses_a_file_written_since_it_was_mapped(void **state UNUSED)
{
	AUTO(fixture) *fixture = fixture_new();

	fixture->mapping.mapped_ns = 1;
	assert_true(object_info(object_set_live_file(fixture->set, &fixture->mapping))->is_missing);
}

static void survives_truncation(void **state UNUSED)
{
	AUTO(fixture) *fixture = fixture_new();
	struct object *object = object_set_live_file(fixture->set, &fixture->mapping);
	struct source_frame frames[MAX_INLINE_DEPTH];
	size_t size;
	const volatile uint8_t *code = object_bytes(object, addr_of(object, probe), &size);

	assert_string_equal(name_of(object, probe), "probe");
	assert_int_equal(truncate(fixture->path, 0), 0);
	assert_int_equal(code[0], 0);
	assert_string_equal(name_of(object, probe), "probe");
	assert_string_equal(name_of(object, write_copy), "none");
	assert_int_equal(object_source(object, addr_of(object, probe), frames), 0);
	assert_null(object_bytes(object, addr_of(object, probe), &size));

	/* The next process to map that inode gets what it holds by then. */
	write_copy(fixture->path);
	assert_int_equal(truncate(fixture->path, 64 << 20), 0);
	fixture->mapping.pid = fixture->mapping.tid = getppid();
	assert_string_equal(
		name_of(object_set_live_file(fixture->set, &fixture->mapping), write_copy),
		"write_copy");
}

static void finds_the_file_of_a_child_that_is_gone(void **state UNUSED)
{
	AUTO(fixture) *fixture = fixture_new();
	pid_t child = fork();

	if (!child)
		_exit(0);
	assert_int_equal(waitpid(child, NULL, 0), child);
	object_set_note_fork(fixture->set, getpid(), child);
	fixture->mapping.pid = fixture->mapping.tid = child;
	assert_string_equal(name_of(object_set_live_file(fixture->set, &fixture->mapping), probe),
			    "probe");
}

static void short_processes_leave_nothing_behind(void **state UNUSED)
{
	enum {
		UNUSED_PID = 1 << 23
	};
	AUTO(fixture) *fixture = fixture_new();
	struct object *first = object_set_live_file(fixture->set, &fixture->mapping);
	int descriptors = open_descriptors();

	for (pid_t pid = UNUSED_PID; pid < UNUSED_PID + 20000; pid++) {
		fixture->mapping.pid = fixture->mapping.tid = pid;
		object_set_note_fork(fixture->set, getpid(), pid);
		object_set_note_exec(fixture->set, pid);
		assert_ptr_equal(object_set_live_file(fixture->set, &fixture->mapping), first);
		object_set_note_exit(fixture->set, pid - 3);
	}
	assert_int_equal(object_set_count(fixture->set), 1);
	assert_int_equal(open_descriptors(), descriptors);
}

static size_t close_unowned(struct object_set *set)
{
	size_t count = 0;

	for (struct object *object; (object = object_set_next_unowned(set)); count++)
		object_set_close(set, object);
	return count;
}

static void a_deleted_file_is_closed_with_its_last_owner(void **state UNUSED)
{
	AUTO(fixture) *fixture = fixture_new();
	int descriptors = open_descriptors();
	struct object *object = object_set_live_file(fixture->set, &fixture->mapping);
	struct object_info first = *object_info(object);

	object_hold(object);
	assert_int_equal(unlink(fixture->path), 0);
	assert_int_equal(object_burden(object), BURDEN_FILE);
	assert_int_equal(close_unowned(fixture->set), 0);
	assert_string_equal(name_of(object, probe), "probe");

	object_release(object);
	assert_int_equal(close_unowned(fixture->set), 1);
	object_set_note_exit(fixture->set, getpid());
	assert_int_equal(open_descriptors(), descriptors);

	const struct object_info *next =
		object_info(object_set_live_file(fixture->set, &fixture->mapping));
	assert_true(next->is_missing);
	assert_int_equal(next->index, first.index);
	assert_int_not_equal(next->serial, first.serial);
}

static void a_few_files_that_still_exist_linger_for_a_moment(void **state UNUSED)
{
	enum {
		FILES = 200
	};
	AUTO(fixture) *fixture = fixture_new();

	for (int i = 0; i < FILES; i++) {
		AUTO_FREE char *path = xasprintf("%s%d", fixture->path, i);

		assert_int_equal(link(fixture->path, path), 0);
		fixture->mapping.path = path;
		assert_false(object_info(object_set_live_file(fixture->set, &fixture->mapping))
				     ->is_missing);
	}

	size_t at_once = close_unowned(fixture->set);
	assert_in_range(at_once, FILES - 64, FILES - 1);
	usleep(500000);
	assert_int_equal(at_once + close_unowned(fixture->set), FILES);
}

static void generated_code_goes_with_its_process(void **state UNUSED)
{
	AUTO(object_set) *set = object_set_new(&(struct object_search){ 0 });

	for (int i = 0; i < 10; i++) {
		object_set_live_jit(set, getpid(), getpid());
		assert_int_equal(close_unowned(set), 0);
		(i % 2 ? object_set_note_exit : object_set_note_exec)(set, getpid());
		assert_int_equal(close_unowned(set), 1);
	}
	assert_int_equal(object_set_count(set), 1);
}

static void another_machines_recording_gets_none_of_our_names(void **state UNUSED)
{
	AUTO(fixture) *fixture = fixture_new();
	struct build_id none = { 0 }, other = build_id_of("other", 5);
	struct object_set *set = fixture->set;

	assert_false(object_info(object_set_recorded_file(set, fixture->path, &none))->is_missing);
	object_set_note_foreign(set, true);
	assert_true(object_info(object_set_recorded_file(set, fixture->path, &none))->is_missing);
	assert_true(object_info(object_set_recorded_file(set, VDSO_PATH, &none))->is_missing);
	assert_true(object_info(object_set_recorded_kernel(set, KERNEL_PATH, &none))->is_missing);

	const struct object_info *module = object_info(
		object_set_recorded_kernel(set, "/lib/modules/6.1/snd-pcm.ko.xz", &other));
	assert_true(module->is_missing);
	assert_string_equal(module->name, "[snd_pcm]");

	AUTO(object_set) *under_symfs =
		object_set_new(&(struct object_search){ .symfs = fixture->root->path });
	object_set_note_foreign(under_symfs, true);
	assert_string_equal(
		name_of(object_set_recorded_file(under_symfs, "/program", &none), probe), "probe");
}

/* It is attached to nothing, and never runs. */
static int load_bpf_program(const char *name, uint64_t *runtime_addr)
{
	const struct bpf_insn returns_zero[] = { { .code = BPF_ALU64 | BPF_MOV },
						 { .code = BPF_JMP | BPF_EXIT } };
	struct bpf_prog_info info = { .nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)runtime_addr };
	uint32_t info_size = sizeof(info);
	int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, name, "Dual MIT/GPL", returns_zero,
			       ARRAY_SIZE(returns_zero), NULL);

	assert_int_equal(bpf_obj_get_info_by_fd(fd, &info, &info_size), 0);
	return fd;
}

static void names_a_bpf_program_only_while_it_is_loaded(void **state UNUSED)
{
	AUTO(object_set) *set = object_set_new(&(struct object_search){ 0 });
	uint64_t runtime_addr = 0, addr;
	struct symbol symbol;
	size_t size;

	object_set_prefetch_kernel(set);
	object_set_live_kernel(set, UINT64_MAX, &addr);
	assert_int_equal(addr, 0);

	AUTO_FD int fd = load_bpf_program("latecomer", &runtime_addr);
	struct object *object = object_set_live_kernel(set, runtime_addr + 1, &addr);

	assert_int_equal(addr, 1);
	assert_true(object_symbol(object, addr, &symbol));
	assert_non_null(strstr(symbol.name, "_latecomer"));
	assert_non_null(object_bytes(object, 0, &size));
	assert_int_equal(size, symbol.size);

	/* Some kernels keep the program in its place until no CPU can be running it. */
	close(TAKE_FD(fd));
	for (int tries = 0;
	     tries < 1000 && object_set_live_kernel(set, runtime_addr + 1, &addr) == object;
	     tries++)
		usleep(10000);
	assert_ptr_not_equal(object_set_live_kernel(set, runtime_addr + 1, &addr), object);
	assert_true(object_symbol(object, 1, &symbol));
	assert_non_null(strstr(symbol.name, "_latecomer"));
}

static void bpf_programs_that_come_and_go_do_not_pile_up(void **state UNUSED)
{
	AUTO(object_set) *set = object_set_new(&(struct object_search){ 0 });

	for (int i = 0; i < 1000; i++) {
		AUTO_FREE char *name = xasprintf("passer_%d", i);
		uint64_t runtime_addr = 0, addr;
		AUTO_FD int fd = load_bpf_program(name, &runtime_addr);
		struct object *object = object_set_live_kernel(set, runtime_addr, &addr);

		assert_non_null(strstr(object_info(object)->name, name));
		while ((object = object_set_next_unowned(set)))
			object_set_close(set, object);
	}
	assert_in_range(object_set_count(set), 1, 300);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gives_names_lines_and_code),
		cmocka_unit_test(gives_the_lines_of_several_addresses),
		cmocka_unit_test(refuses_another_file_at_the_path),
		cmocka_unit_test(refuses_a_file_written_since_it_was_mapped),
		cmocka_unit_test(survives_truncation),
		cmocka_unit_test(names_a_bpf_program_only_while_it_is_loaded),
		cmocka_unit_test(bpf_programs_that_come_and_go_do_not_pile_up),
		cmocka_unit_test(finds_the_file_of_a_child_that_is_gone),
		cmocka_unit_test(short_processes_leave_nothing_behind),
		cmocka_unit_test(a_deleted_file_is_closed_with_its_last_owner),
		cmocka_unit_test(a_few_files_that_still_exist_linger_for_a_moment),
		cmocka_unit_test(generated_code_goes_with_its_process),
		cmocka_unit_test(another_machines_recording_gets_none_of_our_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
