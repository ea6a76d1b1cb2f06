package sandbox

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// listen opens the plan's port, and hands it to the parent. A socket stays in the network that it was made in.
func (pl *plan) listen() error {
	if pl.Network {
		return errors.New("the network is not the sandbox's own")
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := unix.Bind(fd, &unix.SockaddrInet4{Port: pl.Listen, Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return err
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return err
	}
	return handOver(fd)
}

// handOver gives the parent a file, at most once and before any reply.
func handOver(fd int) error { return unix.Sendmsg(parentFD, []byte{0}, unix.UnixRights(fd), nil, 0) }

// receive reads the helper's first byte, which either carries a file or begins its reply.
func receive(helper int) (reply []byte, handed *os.File) {
	first := make([]byte, 1)
	control := make([]byte, unix.CmsgSpace(4))
	var n, size int
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		n, size, _, _, err = unix.Recvmsg(helper, first, control, unix.MSG_CMSG_CLOEXEC)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) > 0 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) > 0 {
			return nil, os.NewFile(uintptr(fds[0]), "sandbox")
		}
	}
	return first[:max(n, 0)], nil
}
