package cmd

import (
	"log/slog"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
	"k8s.io/klog/v2"
)

const (
	formatAuto = "auto"
	formatText = "text"
	formatJSON = "json"
)

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

// newLogger writes to stderr, and takes in what client-go and other libraries log.
func newLogger(format string, level slog.Level) *slog.Logger {
	opts := &slog.HandlerOptions{Level: level}
	if format == formatText || format == formatAuto && term.IsTerminal(int(os.Stderr.Fd())) {
		return useLogger(slog.NewTextHandler(os.Stderr, opts))
	}
	return useLogger(slog.NewJSONHandler(os.Stderr, opts))
}

func useLogger(handler slog.Handler) *slog.Logger {
	log := slog.New(handler)
	slog.SetDefault(log)
	klog.SetSlogLogger(log)
	return log
}

// printable keeps text from a file or a server from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case strconv.IsGraphic(r):
			return r
		case r == '\t', r == '\n':
			return ' '
		}
		return utf8.RuneError
	}, text)
}

func plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(count) + " " + noun + "s"
}
