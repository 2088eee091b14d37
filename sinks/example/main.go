// Example is jobherald with one more kind of sink, which writes each event to a file of its own:
//
//	sinks:
//	  - name: archive
//	    files: {directory: /var/lib/job-events}
//
// Copy it into a module of your own to start one.
package main

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jobherald/jobherald/cmd"
	"github.com/jobherald/jobherald/sinks"
)

func main() {
	cmd.Main(sinks.Kind{Name: "files", New: newFiles})
}

type files struct {
	Directory string `yaml:"directory"`
}

func newFiles(setup sinks.Setup) sinks.Sink {
	sink := &files{}
	setup.Block.Decode(sink)
	if sink.Directory == "" {
		setup.Block.Errorf("directory", "is missing; say where the events go")
	}
	return sink
}

// Send names the file by the event's ID, so that a repeat leaves no second copy.
func (f *files) Send(_ context.Context, delivery sinks.Delivery) error {
	err := os.WriteFile(filepath.Join(f.Directory, delivery.Event.ID+".json"), delivery.Body, 0o600)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	return err
}
