// Package logging gives both programs the same --log-format and --log-level.
package logging

import (
	"fmt"
	"io"
	"log/slog"
)

// New returns the logger that the two flags ask for. Its errors name the flag at fault.
func New(w io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	if least.UnmarshalText([]byte(level)) != nil {
		return nil, fmt.Errorf("--log-level %q must be debug, info, warn or error", level)
	}
	switch options := (&slog.HandlerOptions{Level: least}); format {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format %q must be text or json", format)
}
