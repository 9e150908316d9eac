package testbed

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Repo is a scratch Git repository: a working copy on the branch main, and the
// bare repository that it pushes to. The real git program does the work.
type Repo struct {
	// Dir is the working copy.
	Dir string
	// Remote is the bare repository's path, which is also a Git URL.
	Remote string

	t T
}

// NewRepo makes a repository with no commits.
func NewRepo(t T) *Repo {
	t.Helper()
	root := t.TempDir()
	r := &Repo{Dir: filepath.Join(root, "work"), Remote: filepath.Join(root, "deploy.git"), t: t}
	Must(t, os.Mkdir(r.Dir, 0o755))
	r.Git("init", "--bare", "--initial-branch=main", r.Remote)
	r.Git("-C", r.Remote, "config", "receive.autogc", "false")
	r.Git("-C", r.Remote, "config", "http.receivepack", "true")
	r.Git("init", "--initial-branch=main")
	r.Git("remote", "add", "origin", r.Remote)
	for key, value := range map[string]string{
		"user.name": "Author", "user.email": "author@example.com",
		"branch.main.remote": "origin", "branch.main.merge": "refs/heads/main",
		// Background maintenance would outlive the test, and global ignore rules are the user's.
		"gc.auto": "0", "maintenance.auto": "false", "core.excludesFile": os.DevNull, "core.attributesFile": os.DevNull,
	} {
		r.Git("config", key, value)
	}
	return r
}

// GitEnv returns this process's environment without the user's Git settings.
func GitEnv() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "GIT_") })
	return append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
}

// Git runs git in the working copy and returns its output, trimmed.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = r.Dir, GitEnv(), &stderr
	output, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s%s", strings.Join(args, " "), err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// Write creates or replaces a file.
func (r *Repo) Write(name, content string) {
	r.t.Helper()
	Must(r.t, os.WriteFile(r.makeRoomFor(name), []byte(content), 0o644))
}

// Read returns a file of the working copy.
func (r *Repo) Read(name string) string {
	r.t.Helper()
	content, err := os.ReadFile(filepath.Join(r.Dir, name))
	Must(r.t, err)
	return string(content)
}

// CopyFrom adds the files of a folder, such as os.DirFS of an example.
func (r *Repo) CopyFrom(files fs.FS) {
	r.t.Helper()
	Must(r.t, os.CopyFS(r.Dir, files))
}

// Remove deletes a file or folder, which must exist.
func (r *Repo) Remove(name string) {
	r.t.Helper()
	path := filepath.Join(r.Dir, name)
	_, err := os.Lstat(path)
	Must(r.t, err)
	Must(r.t, os.RemoveAll(path))
}

// Move renames a file or folder.
func (r *Repo) Move(from, to string) {
	r.t.Helper()
	Must(r.t, os.Rename(filepath.Join(r.Dir, from), r.makeRoomFor(to)))
}

func (r *Repo) makeRoomFor(name string) string {
	r.t.Helper()
	path := filepath.Join(r.Dir, name)
	Must(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// Commit commits every change, or none, and returns the commit's SHA.
func (r *Repo) Commit(message string) string {
	r.t.Helper()
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", message)
	return r.Head()
}

// Head returns the SHA of the working copy's last commit.
func (r *Repo) Head() string {
	r.t.Helper()
	return r.Git("rev-parse", "HEAD")
}

// Push pushes the current branch.
func (r *Repo) Push() {
	r.t.Helper()
	r.Git("push", "--quiet", "origin", "HEAD")
}

// ForcePush pushes the current branch over whatever the remote has.
func (r *Repo) ForcePush() {
	r.t.Helper()
	r.Git("push", "--quiet", "--force", "origin", "HEAD")
}

// CommitAndPush commits every change, pushes, and returns the commit's SHA.
func (r *Repo) CommitAndPush(message string) string {
	r.t.Helper()
	sha := r.Commit(message)
	r.Push()
	return sha
}
