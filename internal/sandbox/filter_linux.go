package sandbox

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// auditArch returns how seccomp names this processor, or 0 for one that the filter was not written for.
func auditArch() uint32 {
	return map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
}

// modeCalls returns the system calls that change a file's mode or access list by its path.
func modeCalls() []uint32 {
	calls := []uint32{unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_SETXATTRAT}
	if runtime.GOARCH == "amd64" {
		calls = append(calls, 90) // chmod, which arm64 lacks
	}
	return calls
}

// filter returns the seccomp program for declared access. The only sockets
// that it allows are the Internet's, and those only with network, since the
// machine's own services would act for the program unconfined. It also refuses
// io_uring, which makes sockets by itself, the kernel's keyrings, and more.
// Unless group is 0, the program can join that process group and no other.
func filter(network bool, group int, more ...uint32) []unix.SockFilter {
	const (
		numberAt, archAt, firstAt, secondAt = 0, 4, 16, 24
		x32                                 = 0x40000000 // a second numbering of amd64's calls
		socketType                          = 0xf
	)
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	// skip passes over yes or no instructions, as the test holds or not.
	skip := func(test uint16, value uint32, yes, no uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: yes, Jf: no}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW}
	refuse := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)}

	program := []unix.SockFilter{
		load(archAt), skip(unix.BPF_JEQ, auditArch(), 1, 0), refuse,
		load(numberAt), skip(unix.BPF_JGE, x32, 0, 1), refuse,
	}
	refused := append([]uint32{unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY}, more...)
	if !network {
		refused = append(refused, unix.SYS_SOCKET)
	}
	if group != 0 {
		refused = append(refused, unix.SYS_SETSID)
		program = append(program, skip(unix.BPF_JEQ, unix.SYS_SETPGID, 0, 4), load(secondAt), skip(unix.BPF_JEQ, uint32(group), 1, 0), refuse, allow)
	}
	for _, call := range refused {
		program = append(program, skip(unix.BPF_JEQ, call, 0, 1), refuse)
	}
	return append(program,
		skip(unix.BPF_JEQ, unix.SYS_SOCKET, 0, 5),
		load(firstAt), skip(unix.BPF_JEQ, unix.AF_INET, 2, 0), skip(unix.BPF_JEQ, unix.AF_INET6, 1, 0), refuse, allow,
		// One end of a pair of datagram sockets could send to any other.
		skip(unix.BPF_JEQ, unix.SYS_SOCKETPAIR, 0, 5),
		load(secondAt), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: socketType},
		skip(unix.BPF_JEQ, unix.SOCK_STREAM, 2, 0), skip(unix.BPF_JEQ, unix.SOCK_SEQPACKET, 1, 0), refuse,
		allow,
	)
}
