//go:build unix && !linux

package proc

import (
	"errors"
	"os/exec"
)

func startTied(*exec.Cmd) error {
	return errors.New("/bin/sh, which ends children if this process dies, did not start")
}
