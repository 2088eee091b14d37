package check

import (
	"errors"
	"fmt"
	"os"

	"gopkg.in/yaml.v3"

	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config"
)

// PrintWarning goes to stderr, so that stdout holds the config alone.
func PrintWarning(text string) { fmt.Fprintln(os.Stderr, "Warning: "+termui.Printable(text)) }

// PrintConfig prints the config with its defaults filled in and its secrets masked.
func PrintConfig(cfg *config.Config) error {
	encoder := yaml.NewEncoder(os.Stdout)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(cfg), encoder.Close())
}
