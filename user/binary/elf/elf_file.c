#include "binary/elf/elf_file.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

/* A sparse file costs its owner nothing, however long it would take us to read. */
#define MAX_FILE_BYTES (INT64_C(32) << 30)

/* A single fault maps this much of a file, so giving back less would gain nothing. */
#define MIN_RELEASED_BYTES (64 << 10)

static void *page_of(const void *addr)
{
	return (char *)addr - (uintptr_t)addr % getpagesize();
}

/* Makes the lost pages of a truncated file read as zeros. Any other bus error stays fatal. */
static void replace_lost_page(int number, siginfo_t *info, void *context UNUSED)
{
	if (info->si_code == BUS_ADRERR &&
	    mmap(page_of(info->si_addr), getpagesize(), PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED)
		return;
	signal(number, SIG_DFL);
	raise(number);
}

/* A zero follows the file, and ends any string in it. libelf writes to headers, so it may. */
static void *map_guarded(int fd, size_t size)
{
	const struct sigaction action = { .sa_sigaction = replace_lost_page,
					  .sa_flags = SA_SIGINFO };
	const int flags = MAP_PRIVATE | MAP_NORESERVE;
	void *room = mmap(NULL, size + 1, PROT_READ, flags | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED)
		return NULL;
	sigaction(SIGBUS, &action, NULL);
	if (mmap(room, size, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, 0) != MAP_FAILED)
		return room;
	munmap(room, size + 1);
	return NULL;
}

static const uint8_t *bytes_within(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	return offset <= file->size && size <= file->size - offset ? file->bytes + offset : NULL;
}

/* A separate debug file's segments say nothing of where its notes are, but its sections do. */
static struct build_id read_build_id(const struct elf_file *file)
{
	struct build_id id = { 0 };
	struct elf_section notes;

	if (elf_file_find_section(file, ".note.gnu.build-id", &notes))
		id = build_id_from_notes(notes.bytes, notes.header.sh_size);
	array_for_each(segment, file->layout.segments)
		if (segment->p_type == PT_NOTE && !id.size)
			id = build_id_from_notes(file->bytes + segment->p_offset,
						 segment->p_filesz);
	return id;
}

struct elf_file *elf_file_open(int fd, const char *path)
{
	if (fd < 0)
		return NULL;

	AUTO(elf_file) *file = NEW(struct elf_file);
	file->fd = fd;
	file->path = xstrdup(path);
	if (fstat(fd, &file->status) < 0 || file->status.st_size > MAX_FILE_BYTES)
		return NULL;
	file->size = file->status.st_size;
	file->bytes = map_guarded(fd, file->size);
	if (!file->bytes)
		return NULL;

	elf_version(EV_CURRENT);
	file->elf = elf_memory((char *)file->bytes, file->size);
	if (!elf_layout_read(file->elf, &file->layout))
		return NULL;
	file->build_id = read_build_id(file);
	return TAKE(file);
}

struct elf_file *elf_file_from_bytes(const void *bytes, size_t size)
{
	AUTO_FD int fd = memfd_create("elf", MFD_CLOEXEC);

	if (fd < 0 || file_write_all(fd, bytes, size) < 0)
		return NULL;
	return elf_file_open(TAKE_FD(fd), "");
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	if (file->bytes)
		munmap((void *)file->bytes, file->size + 1);
	close(file->fd);
	elf_layout_release(&file->layout);
	free(file->path);
	free(file);
}

bool elf_file_is_intact(const struct elf_file *file)
{
	struct stat now;

	return !file || (fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size &&
			 now.st_mtim.tv_sec == file->status.st_mtim.tv_sec &&
			 now.st_mtim.tv_nsec == file->status.st_mtim.tv_nsec);
}

static bool describe_section(const struct elf_file *file, Elf_Scn *handle, struct elf_section *out)
{
	size_t names;

	*out = (struct elf_section){ .handle = handle };
	if (!gelf_getshdr(handle, &out->header) || elf_getshdrstrndx(file->elf, &names) < 0)
		return false;
	out->name = elf_strptr(file->elf, names, out->header.sh_name) ?: "";
	if (out->header.sh_type != SHT_NOBITS)
		out->bytes = bytes_within(file, out->header.sh_offset, out->header.sh_size);
	return true;
}

bool elf_file_next_section(const struct elf_file *file, struct elf_section *section)
{
	return describe_section(file, elf_nextscn(file->elf, section->handle), section);
}

bool elf_file_section_at(const struct elf_file *file, size_t index, struct elf_section *out)
{
	return describe_section(file, elf_getscn(file->elf, index), out);
}

bool elf_file_find_section(const struct elf_file *file, const char *name, struct elf_section *out)
{
	for (*out = (struct elf_section){ 0 }; elf_file_next_section(file, out);)
		if (out->bytes && strcmp(out->name, name) == 0)
			return true;
	return false;
}

const char *elf_section_string(const struct elf_section *strings, uint64_t offset)
{
	if (!strings->bytes || offset >= strings->header.sh_size)
		return NULL;
	return (const char *)strings->bytes + offset;
}

void elf_section_release(const struct elf_section *section)
{
	if (!section->bytes)
		return;

	/* Pages shared with a neighbour stay: libelf may have written to them. */
	char *first = page_of(section->bytes + getpagesize() - 1);
	char *end = page_of(section->bytes + section->header.sh_size);
	if (end - first >= MIN_RELEASED_BYTES)
		madvise(first, end - first, MADV_DONTNEED);
}

void elf_file_release_pages(const struct elf_file *file)
{
	for (struct elf_section section = { 0 }; file && elf_file_next_section(file, &section);)
		if (!text_starts_with(section.name, ".debug"))
			elf_section_release(&section);
}
