package sandbox

import "errors"

// Limits bound what all the processes of one sandbox use together. Past one, the sandbox is killed.
type Limits struct {
	// Processes is the most at once; the default is 512.
	Processes int
	// Memory is in bytes; the default is 4 GiB, or half of the machine's if that is less.
	// /tmp and /dev/shm, which are in memory too, each hold half as much besides.
	Memory int64
}

// Validate refuses limits that make no sense.
func (l Limits) Validate() error {
	if l.Processes < 0 || l.Memory < 0 {
		return errors.New("the limits on processes and memory cannot be negative")
	}
	return nil
}
