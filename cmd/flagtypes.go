package cmd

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

// dnsLabel is a flag that holds a Kubernetes name.
type dnsLabel string

func (l *dnsLabel) String() string { return string(*l) }
func (l *dnsLabel) Type() string   { return "name" }

func (l *dnsLabel) Set(value string) error {
	if value != "" && len(validation.IsDNS1123Label(value)) > 0 {
		return errors.New("give one name, in lower-case letters, digits and inner hyphens")
	}
	*l = dnsLabel(value)
	return nil
}

// choice is a flag that takes one of a few words.
type choice struct {
	value   string
	options []string
}

// addChoice registers the flag, with the first option as its default.
func addChoice(command *cobra.Command, name, shorthand, usage string, options ...string) *choice {
	c := &choice{options[0], options}
	command.Flags().VarP(c, name, shorthand, usage)
	cobra.CheckErr(command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(options, cobra.ShellCompDirectiveNoFileComp)))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.options, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.options, value) {
		return fmt.Errorf("use one of %s", strings.Join(c.options, ", "))
	}
	c.value = value
	return nil
}

// durationFlag takes a duration as the config file does, days included.
type durationFlag struct{ time.Duration }

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) Set(value string) (err error) {
	if d.Duration, err = config.ParseDuration(value); err != nil {
		return fmt.Errorf("it %w", err)
	}
	return nil
}

// stuckAfterFlag takes the place of watch.stuckAfter.
type stuckAfterFlag struct{ durationFlag }

func (f *stuckAfterFlag) register(command *cobra.Command) {
	f.Duration = config.Watch{}.WithDefaults().StuckAfter
	command.Flags().Var(f, "stuck-after", "how long a Job without the jobherald/stuck-after annotation may be unable to move")
}

func (f *stuckAfterFlag) Set(value string) error {
	err := f.durationFlag.Set(value)
	if err == nil && f.Duration == 0 {
		return errors.New("it must be more than 0s")
	}
	return err
}
