// Package logging sets up the log of the process, into which client-go's also goes.
//
// It imports no other package of jobherald.
package logging

import (
	"log/slog"
	"os"

	"golang.org/x/term"
	"k8s.io/klog/v2"
)

// The values of --log-format.
const (
	Auto = "auto"
	Text = "text"
	JSON = "json"
)

// Levels are the values of --log-level.
var Levels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// New writes to stderr, and takes in what client-go and other libraries log.
func New(format string, level slog.Level) *slog.Logger {
	opts := &slog.HandlerOptions{Level: level}
	isAutoOnTerminal := format == Auto && term.IsTerminal(int(os.Stderr.Fd()))
	if format == Text || isAutoOnTerminal {
		return Use(slog.NewTextHandler(os.Stderr, opts))
	}
	return Use(slog.NewJSONHandler(os.Stderr, opts))
}

// Use makes handler the log of the whole process.
func Use(handler slog.Handler) *slog.Logger {
	log := slog.New(handler)
	slog.SetDefault(log)
	klog.SetSlogLogger(log)
	return log
}
