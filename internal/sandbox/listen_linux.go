package sandbox

import (
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// listen opens the plan's port, and hands it to the parent. A socket stays in the network that it was made in.
func (pl *plan) listen() error {
	if pl.Listen == 0 {
		return nil
	}
	if pl.Network {
		return errors.New("the network is not the sandbox's own")
	}
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		err = errors.Join(unix.Bind(fd, &unix.SockaddrInet4{Port: pl.Listen, Addr: [4]byte{127, 0, 0, 1}}), unix.Listen(fd, unix.SOMAXCONN))
	}
	if err != nil {
		return err
	}
	return unix.Sendmsg(3, []byte{0}, unix.UnixRights(fd), nil, 0)
}

// receive reads the helper's first byte, which either carries a listener or begins its reply.
func receive(helper int) (reply []byte, listener net.Listener) {
	first, control := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	n, size, err := 0, 0, error(unix.EINTR)
	for errors.Is(err, unix.EINTR) {
		n, size, _, _, err = unix.Recvmsg(helper, first, control, unix.MSG_CMSG_CLOEXEC)
	}
	messages, _ := unix.ParseSocketControlMessage(control[:size])
	if len(messages) == 0 {
		return first[:max(n, 0)], nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	for _, fd := range fds {
		file := os.NewFile(uintptr(fd), "listener")
		listener, _ = net.FileListener(file)
		_ = file.Close()
	}
	return nil, listener
}

func (b *Box) stopListening() {
	if b.Listener != nil {
		_ = b.Listener.Close()
	}
}
