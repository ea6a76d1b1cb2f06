package sandbox

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data; arguments are read by their low half.
const (
	callNumber = 0
	callArch   = 4
	firstArg   = 16
	secondArg  = 24
)

type filter = []unix.SockFilter

// filterCalls closes the ways out that namespaces leave open.
func filterCalls() error {
	arch, ok := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64, "riscv64": unix.AUDIT_ARCH_RISCV64}[runtime.GOARCH]
	if !ok {
		return fmt.Errorf("%s is not supported", runtime.GOARCH)
	}
	const x32 = 0x40000000
	allow := filter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}}
	// In a user namespace of its own, a program could shed the mounts that cover protected files.
	noUserNamespace := slices.Concat(load(firstArg), when(unix.BPF_JSET, unix.CLONE_NEWUSER, fail(unix.EPERM)), allow)
	is := func(k uint32, then ...filter) filter { return when(unix.BPF_JEQ, k, slices.Concat(then...)) }

	// A Unix socket in the workspace leads to a process outside.
	unixSockets := fail(unix.EACCES)
	if confineSockets() {
		unixSockets = allow
	}

	program := slices.Concat(
		load(callArch), is(arch, load(callNumber),
			when(unix.BPF_JGE, x32, fail(unix.ENOSYS)),
			// Other families, such as vsock, belong to no namespace.
			is(unix.SYS_SOCKET, load(firstArg),
				is(unix.AF_INET, allow), is(unix.AF_INET6, allow), is(unix.AF_NETLINK, allow), is(unix.AF_UNIX, unixSockets), fail(unix.EACCES)),
			// Half a datagram pair can send to any path.
			is(unix.SYS_SOCKETPAIR, load(secondArg), filter{{Code: unix.BPF_ALU | unix.BPF_AND, K: 0xf}},
				is(unix.SOCK_STREAM, allow), is(unix.SOCK_SEQPACKET, allow), unixSockets),
			is(unix.SYS_UNSHARE, noUserNamespace),
			is(unix.SYS_CLONE, noUserNamespace),
			// A filter cannot see what these two are asked to do. Callers fall back to older calls.
			is(unix.SYS_CLONE3, fail(unix.ENOSYS)),
			is(unix.SYS_IO_URING_SETUP, fail(unix.ENOSYS)),
			// The user's key ring and the kernel's log belong to no namespace.
			is(unix.SYS_KEYCTL, fail(unix.ENOSYS)),
			is(unix.SYS_ADD_KEY, fail(unix.ENOSYS)),
			is(unix.SYS_REQUEST_KEY, fail(unix.ENOSYS)),
			is(unix.SYS_SYSLOG, fail(unix.EPERM)),
			allow),
		fail(unix.ENOSYS),
	)
	prog := unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&prog))); errno != 0 {
		return errno
	}
	return nil
}

func load(offset uint32) filter {
	return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func fail(errno unix.Errno) filter {
	return filter{{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}}
}

// when runs then, which must return, if the loaded value passes the test.
func when(test uint16, k uint32, then filter) filter {
	return append(filter{{Code: unix.BPF_JMP | test, K: k, Jf: uint8(len(then))}}, then...)
}
