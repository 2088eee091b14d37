// Package flagvalue has the types of flags that check their own values.
//
// It may import config, and no other package of cmd.
package flagvalue

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/jobherald/jobherald/config"
)

// DNSLabel is a flag that holds a Kubernetes name.
type DNSLabel string

func (l *DNSLabel) String() string { return string(*l) }

// Type implements pflag.Value.
func (l *DNSLabel) Type() string { return "name" }

// Set implements pflag.Value.
func (l *DNSLabel) Set(value string) error {
	if value != "" && len(validation.IsDNS1123Label(value)) > 0 {
		return errors.New("give one name, in lower-case letters, digits and inner hyphens")
	}
	*l = DNSLabel(value)
	return nil
}

// Enum is a flag that takes one of a few words.
type Enum struct {
	Value   string
	options []string
}

// AddEnum registers the flag, with the first option as its default.
func AddEnum(command *cobra.Command, name, shorthand, usage string, options ...string) *Enum {
	e := &Enum{options[0], options}
	command.Flags().VarP(e, name, shorthand, usage)
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(options, cobra.ShellCompDirectiveNoFileComp)))
	return e
}

func (e *Enum) String() string { return e.Value }

// Type implements pflag.Value.
func (e *Enum) Type() string { return strings.Join(e.options, "|") }

// Set implements pflag.Value.
func (e *Enum) Set(value string) error {
	if !slices.Contains(e.options, value) {
		return fmt.Errorf("use one of %s", strings.Join(e.options, ", "))
	}
	e.Value = value
	return nil
}

// Duration takes a duration as the config file does, days included.
type Duration struct{ time.Duration }

// String is empty for zero, so that the help names no default.
func (d *Duration) String() string {
	if d.Duration == 0 {
		return ""
	}
	return d.Duration.String()
}

// Type implements pflag.Value.
func (d *Duration) Type() string { return "duration" }

// Set implements pflag.Value.
func (d *Duration) Set(value string) (err error) {
	d.Duration, err = config.ParseDuration(value)
	if err != nil {
		return fmt.Errorf("it %w", err)
	}
	return nil
}

// StuckAfter takes the place of watch.stuckAfter.
type StuckAfter struct{ time.Duration }

// Register adds --stuck-after to the command.
func (f *StuckAfter) Register(command *cobra.Command) {
	f.Duration = config.Defaults().Watch.StuckAfter
	command.Flags().Var(f, "stuck-after", "how long a Job without the jobherald/stuck-after annotation may be unable to move")
}

// Type implements pflag.Value.
func (f *StuckAfter) Type() string { return "duration" }

// Set implements pflag.Value.
func (f *StuckAfter) Set(value string) error {
	var parsed Duration
	err := parsed.Set(value)
	if err == nil && parsed.Duration == 0 {
		return errors.New("it must be more than 0s")
	}
	f.Duration = parsed.Duration
	return err
}
