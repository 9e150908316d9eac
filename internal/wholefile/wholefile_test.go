package wholefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestFileIsReplacedOnlyByAWholeOne(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "backup")
	attempt := func(content string, failure error, want string) {
		t.Helper()
		err := Write(name, func(w io.Writer) error {
			_, err := io.WriteString(w, content)
			return errors.Join(err, failure)
		})
		got, _ := os.ReadFile(name)
		entries, _ := os.ReadDir(dir)
		if !errors.Is(err, failure) || string(got) != want || len(entries) != min(len(want), 1) {
			t.Errorf("after writing %q: error %v, content %q, files %v", content, err, got, entries)
		}
	}
	attempt("half", io.ErrUnexpectedEOF, "")
	attempt("first", nil, "first")
	attempt("half", io.ErrUnexpectedEOF, "first")
	attempt("second", nil, "second")
	if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("others can read the file: %v, %v", info, err)
	}
}
