package cmd

import (
	"cmp"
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

// The linker sets these for a release and for the image, which is built without the repository.
var version, revision string

func buildInfo() build {
	b := toolchainInfo()
	return build{cmp.Or(version, b.version), cmp.Or(revision, b.revision), b.goVersion}
}

// toolchainInfo reads what the Go toolchain has stamped, so that `go install` needs no flags.
func toolchainInfo() build {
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
