package testbed

import (
	"fmt"
	"os"
	"strings"
)

// Memory names one of Linux's figures for a process's memory.
type Memory string

const (
	// PeakResident is the most that a process has ever had resident.
	PeakResident Memory = "VmHWM"
	// ResidentFiles is what it now has resident of the files that it maps.
	ResidentFiles Memory = "RssFile"
)

// MiB returns one figure for the process. Without Linux's /proc, the error matches fs.ErrNotExist.
func (p *Process) MiB(figure Memory) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), string(figure)+":")
	var kibibytes float64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("no %s in the status of %s: %w", figure, p.name(), err)
	}
	return kibibytes / 1024, nil
}
