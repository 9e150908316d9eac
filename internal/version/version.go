// Package version tells which build of sorsa is running.
package version

import "runtime/debug"

// stamped is set by the linker in release builds.
var stamped string

// String returns the release version, or else what the Go toolchain recorded.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
