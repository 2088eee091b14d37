// Package auditreport prints the findings of the audit command.
//
// It may import watcher, plural and, of cmd, only exit and termui.
package auditreport

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/watcher/audit"
)

// Report prints each finding as it comes, and keeps little more than counts.
type Report struct {
	format     string
	isColoured bool
	// target sends a fix to the cluster that was audited, and not to the shell's default one.
	target    []string
	namespace string
	counts    map[string]int
	// deletions holds the fix of each object that is to be deleted, for as long as more findings about it can come:
	// to the end for a stuck Job, and otherwise while it is the last one.
	deletions map[object]string
	last      object
}

type object struct{ namespace, resource, name string }

// findingJSON is a line of -o json. Scripts depend on it.
type findingJSON struct {
	Kind       string    `json:"kind"`
	Namespace  string    `json:"namespace"`
	Resource   string    `json:"resource"`
	Name       string    `json:"name"`
	Since      time.Time `json:"since,omitzero"`
	AgeSeconds *int64    `json:"ageSeconds,omitempty"`
	Pods       *int      `json:"pods,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Message    string    `json:"message"`
	Hint       string    `json:"hint,omitempty"`
	Fix        string    `json:"fix"`
}

// New takes the output format, and the --kubeconfig and --context that the audit was run with.
func New(format, kubeconfig, context string) *Report {
	r := &Report{format: format, isColoured: termui.TakesColour(os.Stdout), counts: map[string]int{}, deletions: map[object]string{}}
	if kubeconfig != "" {
		r.target = append(r.target, "--kubeconfig", kubeconfig)
	}
	if context != "" {
		r.target = append(r.target, "--context", context)
	}
	return r
}

// Print prints one finding.
func (r *Report) Print(f audit.Finding) error {
	r.counts[f.Kind]++
	fix, isShared := r.fixOf(f)
	if isShared && f.Kind == "invalid-annotation" {
		f.Hint = "" // it is about the fix that has been replaced
	}
	age := max(time.Since(f.Since), 0)
	if r.format == termui.FormatText {
		_, err := os.Stdout.WriteString(r.text(f, fix, isShared, age))
		return err
	}
	line := findingJSON{f.Kind, f.Namespace, f.Resource, f.Name, f.Since, nil, f.Pods, f.Reason, f.Message, f.Hint, fix}
	if !f.Since.IsZero() {
		line.AgeSeconds = new(int64(age.Seconds()))
	}
	encoded, err := json.Marshal(line)
	if err == nil {
		_, err = fmt.Println(termui.Printable(string(encoded))) // JSON leaves the 8-bit controls as they are
	}
	return err
}

// fixOf gives the later findings of a Job that is to be deleted that same fix. It ends them too, and a patch would fail after it.
// It goes by what is printed, so that a finding which a filter has left out gets no Job deleted.
func (r *Report) fixOf(f audit.Finding) (fix string, isShared bool) {
	about := object{f.Namespace, f.Resource, f.Name}
	fix, isShared = r.deletions[about]
	if isShared {
		return fix, true
	}
	fix = shellCommand(slices.Concat([]string{"kubectl"}, f.Fix, r.target))
	if f.Fix[0] == "delete" {
		r.deletions[about] = fix
		if f.Kind != "stuck" {
			delete(r.deletions, r.last)
			r.last = about
		}
	}
	return fix, false
}

func (r *Report) text(f audit.Finding, fix string, isShared bool, age time.Duration) string {
	var text strings.Builder
	add := func(c termui.Colour, line string) { text.WriteString(c.Paint(line, r.isColoured) + "\n") }
	if f.Namespace != r.namespace {
		if r.namespace != "" {
			add(termui.Plain, "")
		}
		r.namespace = f.Namespace
		add(termui.Plain, "Namespace "+f.Namespace)
	}
	title := fmt.Sprintf("  %s/%s: %s", f.Resource, f.Name, f.Kind)
	if !f.Since.IsZero() {
		title += ", age " + duration.HumanDuration(age)
	}
	if f.Pods != nil {
		title += ", keeps " + plural.Of(*f.Pods, "Pod")
	}
	add(termui.Yellow, title)
	add(termui.Plain, "    "+f.Message)
	if f.Hint != "" {
		add(termui.Plain, "    hint: "+f.Hint)
	}
	if isShared {
		add(termui.Faint, "    The fix above deletes it, which covers this.")
	} else {
		add(termui.Faint, "    fix: "+fix)
	}
	return text.String()
}

// Close sums up on stderr, and returns the command's result.
func (r *Report) Close(where string) error {
	total := 0
	var parts []string
	for _, kind := range audit.Kinds() {
		count := r.counts[kind]
		if count > 0 {
			total, parts = total+count, append(parts, fmt.Sprintf("%d %s", count, kind))
		}
	}
	if total == 0 {
		fmt.Fprintln(os.Stderr, termui.Printable("No findings in "+where+"."))
		return nil
	}
	return exit.With(exit.Failed, fmt.Errorf("%s in %s: %s", plural.Of(total, "finding"), where, strings.Join(parts, ", ")))
}

var bareWord = regexp.MustCompile(`^[\w./:@-]+$`)

// shellCommand quotes for a POSIX shell, so that each word stays one word.
func shellCommand(words []string) string {
	for i, word := range words {
		if !bareWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
