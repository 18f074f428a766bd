/* Answers questions about the kernel's code for the loader, which runs these as system calls. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 piece_addr, piece_size;
__u8 piece[4096];
char symbol[1024];

SEC("syscall")
int read_piece(void)
{
	__u64 size = piece_size;

	return size > sizeof(piece) || bpf_probe_read_kernel(piece, size, (void *)piece_addr);
}

SEC("syscall")
int describe_addr(void)
{
	static const char format[] = "%pS";

	return bpf_snprintf(symbol, sizeof(symbol), format, &piece_addr, sizeof(piece_addr)) < 0;
}

/* The kernel refuses those from whom /proc/kallsyms hides addresses. */
SEC("syscall")
int find_symbol(void)
{
	return bpf_kallsyms_lookup_name(symbol, sizeof(symbol), 0, &piece_addr) < 0;
}
