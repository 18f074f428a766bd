/* Copies a piece of the kernel's code for the loader, which runs it as a system call. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 piece_addr, piece_size;
__u8 piece[4096];

SEC("syscall")
int read_piece(void)
{
	__u64 size = piece_size;

	return size > sizeof(piece) || bpf_probe_read_kernel(piece, size, (void *)piece_addr);
}
