// Loads a long BPF program called multiply, and has the kernel run it.
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
	static struct bpf_insn code[2000] = {{BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, 1}};
	for (int i = 1; i < 1999; i++) code[i] = (struct bpf_insn){BPF_ALU64 | BPF_MUL | BPF_K, 0, 0, 0, 3};
	code[1999].code = BPF_JMP | BPF_EXIT;
	static union bpf_attr load = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = 2000, .prog_name = "multiply"}, run;
	load.insns = (unsigned long)code;
	load.license = (unsigned long)"GPL";
	static char packet[64];
	run.test.prog_fd = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
	run.test.data_in = (unsigned long)packet;
	run.test.data_size_in = sizeof packet;
	run.test.repeat = 100000;
	if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) < 0) perror("bpf");
}
