package statestore

import (
	"errors"
	"syscall"
)

const diskFullPrefix = "the disk is full: "

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// NoteDisk takes the outcome of a write to the data directory from outside the
// journal, such as a fetch, and reports whether it failed for lack of space.
// That shows in DiskProblem until such a write succeeds.
func (s *Store) NoteDisk(err error) (full bool) {
	if full = isDiskFull(err); full {
		s.SetLive(func(live *Live) { live.DiskProblem = diskFullPrefix + err.Error() })
	} else if err == nil {
		s.SetLive(func(live *Live) { live.DiskProblem = "" })
	}
	return full
}

// DiskProblem says why the data directory cannot be written, or returns "". It never waits for the journal.
func (s *Store) DiskProblem() string {
	select {
	case <-s.broken: // s.err is set before that, and never again
		return s.err.Error()
	default:
		return s.Live().DiskProblem
	}
}
