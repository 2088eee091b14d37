package cmd

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/jobherald/jobherald/watcher"
)

// auditReport prints each finding as it comes, and keeps only counts.
type auditReport struct {
	format     string
	isColoured bool
	// target sends a fix to the cluster that was audited, and not to the shell's default one.
	target    []string
	namespace string
	counts    map[string]int
}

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

func newAuditReport(format string, cluster clusterFlags) *auditReport {
	r := &auditReport{format: format, isColoured: takesColour(os.Stdout), counts: map[string]int{}}
	if cluster.kubeconfig != "" {
		r.target = append(r.target, "--kubeconfig", cluster.kubeconfig)
	}
	if cluster.context != "" {
		r.target = append(r.target, "--context", cluster.context)
	}
	return r
}

func (r *auditReport) print(f watcher.Finding) error {
	r.counts[f.Kind]++
	fix, age := shellCommand(slices.Concat([]string{"kubectl"}, f.Fix, r.target)), max(time.Since(f.Since), 0)
	if r.format == formatText {
		_, err := os.Stdout.WriteString(r.text(f, fix, age))
		return err
	}
	line := findingJSON{f.Kind, f.Namespace, f.Resource, f.Name, f.Since, nil, f.Pods, f.Reason, f.Message, f.Hint, fix}
	if !f.Since.IsZero() {
		line.AgeSeconds = new(int64(age.Seconds()))
	}
	encoded, err := json.Marshal(line)
	if err == nil {
		_, err = fmt.Println(printable(string(encoded))) // JSON leaves the 8-bit controls as they are
	}
	return err
}

func (r *auditReport) text(f watcher.Finding, fix string, age time.Duration) string {
	var text strings.Builder
	add := func(c colour, line string) { text.WriteString(c.paint(line, r.isColoured) + "\n") }
	if f.Namespace != r.namespace {
		if r.namespace != "" {
			add(plain, "")
		}
		r.namespace = f.Namespace
		add(plain, "Namespace "+f.Namespace)
	}
	title := fmt.Sprintf("  %s/%s: %s", f.Resource, f.Name, f.Kind)
	if !f.Since.IsZero() {
		title += ", age " + duration.HumanDuration(age)
	}
	if f.Pods != nil {
		title += ", keeps " + plural(*f.Pods, "Pod")
	}
	add(yellow, title)
	add(plain, "    "+f.Message)
	if f.Hint != "" {
		add(plain, "    hint: "+f.Hint)
	}
	add(faint, "    fix: "+fix)
	return text.String()
}

// close sums up on stderr, and returns the command's result.
func (r *auditReport) close(where string) error {
	total := 0
	var parts []string
	for _, kind := range watcher.FindingKinds() {
		if count := r.counts[kind]; count > 0 {
			total, parts = total+count, append(parts, fmt.Sprintf("%d %s", count, kind))
		}
	}
	if total == 0 {
		fmt.Fprintln(os.Stderr, printable("No findings in "+where+"."))
		return nil
	}
	return exitWith(exitFailed, fmt.Errorf("%s in %s: %s", plural(total, "finding"), where, strings.Join(parts, ", ")))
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
