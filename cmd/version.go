package cmd

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			build := buildInfo()
			fmt.Printf("jobherald %s (revision %s, %s, %s/%s)\n", build.version, build.revision, build.goVersion, runtime.GOOS, runtime.GOARCH)
		},
	}
}

type build struct{ version, revision, goVersion string }

// buildInfo reads what the Go toolchain has stamped, so that `go install` needs no flags.
func buildInfo() build {
	b := build{"devel", "unknown", runtime.Version()}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return b
	}
	if version := info.Main.Version; version != "" && version != "(devel)" {
		b.version = version
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			b.revision = setting.Value
		}
	}
	return b
}
