package cli

import (
	"context"
	"log/slog"
	"strconv"
	"strings"

	"github.com/toolcrib/toolcrib/internal/term"
)

// logJSON turns the log into lines of JSON, for a collector.
func (a *app) logJSON() {
	a.level.Set(min(a.level.Level(), slog.LevelInfo))
	a.log = slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: &a.level}))
	a.jsonLog = true
	slog.SetDefault(a.log)
}

// logStatus reports what a server is doing, such as reloading or stopping, at any log level.
func (a *app) logStatus(message string) {
	if a.jsonLog {
		a.log.Info(message)
	} else {
		a.stderr.printf("%s\n", message)
	}
}

// A logHandler writes each record as one terse line for a person.
type logHandler struct {
	out   *stream
	level slog.Leveler
	group string
	attrs string
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= h.level.Level()
}

func (h *logHandler) Handle(_ context.Context, r slog.Record) error {
	label := ""
	switch {
	case r.Level >= slog.LevelError:
		label = h.out.color.Red("error: ")
	case r.Level >= slog.LevelWarn:
		label = h.out.color.Yellow("warning: ")
	}
	attrs := h.attrs
	r.Attrs(func(attr slog.Attr) bool {
		attrs += formatAttr(h.group, attr)
		return true
	})
	// Further lines are indented, so that a message cannot pass for another record.
	message := strings.ReplaceAll(term.Safe(r.Message), "\n", "\n  ")
	h.out.printf("%s%s%s\n", label, message, h.out.color.Dim(attrs))
	return nil
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	next := *h
	for _, attr := range attrs {
		next.attrs += formatAttr(h.group, attr)
	}
	return &next
}

func (h *logHandler) WithGroup(name string) slog.Handler {
	next := *h
	next.group += name + "."
	return &next
}

func formatAttr(group string, attr slog.Attr) string {
	value := attr.Value.Resolve().String()
	if value == "" || attr.Key == "" {
		return ""
	}
	if strings.ContainsAny(value, " \"\n") {
		value = strconv.Quote(value)
	}
	return term.Line(" " + group + attr.Key + "=" + value)
}
