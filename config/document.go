package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"
)

// maxProblems keeps the report readable when the wrong file was given.
const maxProblems = 100

// document is a parsed file and the problems found in it so far.
type document struct {
	path  string
	lines []string
	root  *yaml.Node

	problems []problem
	// Advice on unknown keys waits until every sink has told which keys it knows.
	unknown []unknownKey
	known   map[string][]string // keys by the path of their section
}

type problem struct {
	line int
	text string
}

func (d *document) report(line int, text string) {
	d.problems = append(d.problems, problem{line, text})
}

func (d *document) err() error {
	problems := slices.Clone(d.problems)
	for _, key := range d.unknown[:min(len(d.unknown), maxProblems+1)] {
		problems = append(problems, problem{key.line, d.explain(key)})
	}
	slices.SortStableFunc(problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	problems = slices.Compact(problems) // an anchor's problem comes once for each alias

	var errs []error
	for i, p := range problems {
		if i == maxProblems {
			errs = append(errs, fmt.Errorf("%s: more problems follow these %d", d.path, maxProblems))
			break
		}
		errs = append(errs, fmt.Errorf("%s:%d: %s", d.path, max(p.line, 1), p.text))
	}
	return errors.Join(errs...)
}
