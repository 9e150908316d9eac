// Package crashtest has a file system that tests can crash from any goroutine.
package crashtest

import (
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// FS is Pebble's crashable file system, less a deadlock: its ReuseForWrite takes a
// read lock twice, and a CrashClone that arrives in between stops both for good.
type FS struct {
	*vfs.MemFS
	mu sync.Mutex
}

// New returns an empty file system.
func New() *FS { return &FS{MemFS: vfs.NewCrashableMem()} }

// CrashClone returns what a crash at this moment would leave.
func (fs *FS) CrashClone(config vfs.CrashCloneCfg) *vfs.MemFS {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.MemFS.CrashClone(config)
}

// ReuseForWrite implements vfs.FS.
func (fs *FS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	return fs.MemFS.ReuseForWrite(from, to, category)
}
