package logging

import (
	"context"
	"errors"
	"log/slog"

	"github.com/go-logr/logr"
)

// ForLibraries returns the logger to give to the Kubernetes libraries. They log an error
// when a request is cancelled, as happens at every stop, and that is left out.
func ForLibraries(logger *slog.Logger) logr.Logger {
	return logr.FromSlogHandler(withoutCancellations{logger.Handler()})
}

type withoutCancellations struct{ slog.Handler }

func (h withoutCancellations) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && errors.Is(err, context.Canceled) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}

func (h withoutCancellations) WithAttrs(attrs []slog.Attr) slog.Handler {
	return withoutCancellations{h.Handler.WithAttrs(attrs)}
}

func (h withoutCancellations) WithGroup(name string) slog.Handler {
	return withoutCancellations{h.Handler.WithGroup(name)}
}
