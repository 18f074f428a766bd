#include "capture/sampler/btf_subset.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/idmap.h"
#include "base/reader.h"

/* The kernel's types, where they lie. libbpf would make two copies of them before reading one. */
struct kernel_types {
	struct reader types, strings;
	uint32_t *offsets; /* growable array: of each type, from id 1 on */
};

struct subset {
	const struct kernel_types *kernel;
	uint32_t *ids; /* growable array: the kernel's id of each of ours, from 1 on */
	struct idmap id_by_kernel_id;
	uint8_t *types; /* growable array */
	char *strings;	/* growable array */
};

/* With what follows its common part; 0 for a kind that is newer than these. */
static size_t size_of(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed, for_each_item;
	} extras[] = {
		[BTF_KIND_INT] = { sizeof(uint32_t), 0 },
		[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
		[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
		[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag), 0 },
		[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
	};
	unsigned kind = btf_kind(type);

	if (kind >= ARRAY_SIZE(extras))
		return 0;
	return sizeof(*type) + extras[kind].fixed +
	       (size_t)extras[kind].for_each_item * btf_vlen(type);
}

static bool index_types(struct kernel_types *kernel, const struct file_bytes *file)
{
	struct reader in = reader_of(file->data, file->size);
	const struct btf_header *header = (const void *)file->data;

	if (file->size < sizeof(*header) || header->magic != BTF_MAGIC)
		return false;
	reader_bytes(&in, header->hdr_len);

	struct reader strings = in;
	reader_bytes(&strings, header->str_off);
	kernel->strings = reader_part(&strings, header->str_len);
	reader_bytes(&in, header->type_off);
	in = kernel->types = reader_part(&in, header->type_len);
	while (reader_left(&in) >= sizeof(struct btf_type)) {
		size_t size = size_of((const void *)in.at);

		arrput(kernel->offsets, in.at - kernel->types.at);
		if (!size || !reader_bytes(&in, size))
			return false;
	}
	return arrlenu(kernel->offsets) && !strings.failed;
}

static const struct btf_type *type_at(const struct kernel_types *kernel, uint32_t id)
{
	return (const void *)(kernel->types.at + kernel->offsets[id - 1]);
}

static const char *string_at(const struct kernel_types *kernel, uint32_t offset)
{
	struct reader in = kernel->strings;

	reader_bytes(&in, offset);
	return reader_string(&in) ?: "";
}

static bool can_start_relocation(const struct btf_type *type)
{
	return type->name_off && (btf_is_composite(type) || btf_is_typedef(type));
}

static uint64_t name_hash(const char *name)
{
	return XXH3_64bits(name, strlen(name));
}

static bool add_names(struct idmap *names, const struct bpf_image *image)
{
	struct bpf_object *object = bpf_object__open_mem(image->bytes, image->size, NULL);
	const struct btf *btf = object ? bpf_object__btf(object) : NULL;
	bool has_types = btf;

	for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (can_start_relocation(type))
			*idmap_slot(names, name_hash(btf__name_by_offset(btf, type->name_off))) =
				id;
	}
	bpf_object__close(object);
	return has_types;
}

/* Our id for one of the kernel's types, which is queued to be copied if it is new. */
static uint32_t include_type(struct subset *subset, uint32_t kernel_id)
{
	if (!kernel_id || kernel_id > arrlenu(subset->kernel->offsets))
		return 0;

	uint32_t *id = idmap_slot(&subset->id_by_kernel_id, kernel_id);
	if (*id == NO_ID) {
		arrput(subset->ids, kernel_id);
		*id = arrlenu(subset->ids);
	}
	return *id;
}

static uint32_t include_string(struct subset *subset, uint32_t kernel_offset)
{
	const char *text = string_at(subset->kernel, kernel_offset);
	size_t offset = arrlenu(subset->strings), size = strlen(text) + 1;

	if (!*text)
		return 0;
	memcpy(arraddnptr(subset->strings, size), text, size);
	return offset;
}

/* Only pointers lead to functions, so none of the kinds that describe those comes here. */
static void copy_type(struct subset *subset, const struct btf_type *original)
{
	size_t size = size_of(original);
	struct btf_type *type = memcpy(arraddnptr(subset->types, size), original, size);

	type->name_off = include_string(subset, type->name_off);
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_typedef(type) || btf_is_mod(type)) {
		type->type = include_type(subset, type->type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = include_type(subset, btf_array(type)->type);
		btf_array(type)->index_type = include_type(subset, btf_array(type)->index_type);
	}
	for (int i = 0; i < btf_vlen(type); i++) {
		if (btf_is_composite(type)) {
			struct btf_member *member = &btf_members(type)[i];

			member->name_off = include_string(subset, member->name_off);
			member->type = include_type(subset, member->type);
		} else if (btf_is_any_enum(type)) {
			uint32_t *name = btf_is_enum(type) ? &btf_enum(type)[i].name_off
							   : &btf_enum64(type)[i].name_off;

			*name = include_string(subset, *name);
		}
	}
}

static void fill_subset(struct subset *subset, const struct idmap *names)
{
	const struct kernel_types *kernel = subset->kernel;

	arrput(subset->strings, '\0');
	for (uint32_t id = 1; id <= arrlenu(kernel->offsets); id++) {
		const struct btf_type *type = type_at(kernel, id);

		if (can_start_relocation(type) &&
		    idmap_get(names, name_hash(string_at(kernel, type->name_off))) != NO_ID)
			include_type(subset, id);
	}
	for (size_t i = 0; i < arrlenu(subset->ids); i++)
		copy_type(subset, type_at(kernel, subset->ids[i]));
}

static int write_subset(const struct subset *subset)
{
	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = arrlenu(subset->types),
				     .str_off = arrlenu(subset->types),
				     .str_len = arrlenu(subset->strings) };
	AUTO_FD int fd = memfd_create("btf", MFD_CLOEXEC);

	if (fd < 0 || file_write_all(fd, &header, sizeof(header)) < 0 ||
	    file_write_all(fd, subset->types, header.type_len) < 0 ||
	    file_write_all(fd, subset->strings, header.str_len) < 0)
		return -1;
	return TAKE_FD(fd);
}

int btf_subset_make(const struct bpf_image *images, size_t count)
{
	AUTO_IDMAP struct idmap names = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!add_names(&names, &images[i]))
			return -1;

	/* Newer kernels let the file be mapped, which takes no memory at all. */
	AUTO_FD int kernel_fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	AUTO_FILE_BYTES struct file_bytes file = { 0 };
	struct kernel_types kernel = { 0 };
	struct subset subset = { .kernel = &kernel };
	struct error ignored;
	int fd = -1;

	if (kernel_fd >= 0 && file_load(kernel_fd, &file, &ignored) == 0 &&
	    index_types(&kernel, &file)) {
		fill_subset(&subset, &names);
		fd = write_subset(&subset);
	}
	arrfree(kernel.offsets);
	arrfree(subset.ids);
	arrfree(subset.types);
	arrfree(subset.strings);
	idmap_clear(&subset.id_by_kernel_id);
	return fd;
}
