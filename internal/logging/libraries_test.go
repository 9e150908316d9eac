package logging_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/sorsa-gitops/sorsa/internal/logging"
)

func TestALibraryLogsEveryErrorButACancellation(t *testing.T) {
	var log strings.Builder
	library := logging.ForLibraries(slog.New(slog.NewTextHandler(&log, nil))).WithValues("kind", "Lease")
	library.Error(fmt.Errorf("read: %w", context.Canceled), "stopped")
	library.Error(io.ErrUnexpectedEOF, "cut off")
	if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, `msg="cut off" kind=Lease`) {
		t.Errorf("got %q", got)
	}
}
