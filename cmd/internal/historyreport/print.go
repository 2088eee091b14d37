package historyreport

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/jobherald/jobherald/cmd/internal/exit"
	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/watcher/event"
)

// run is what the table shows of one.
type run struct {
	Cluster string       `json:"cluster"`
	Job     event.Job    `json:"job"`
	Series  event.Series `json:"series"`
	Reason  string       `json:"reason"`
	Cause   event.Cause  `json:"cause"`
	IsStuck bool         `json:"stuck"`
	Pace    string       `json:"pace"`
	// Withheld are the rights that would show more.
	Withheld []string `json:"withheld"`
}

// Print writes the runs on stdout, and any remark on stderr.
func Print(ctx context.Context, q Query, format string) error {
	var runs []run
	var withheld []string
	take := func(raw json.RawMessage) error {
		var r run
		if err := json.Unmarshal(raw, &r); err != nil {
			return exit.With(exit.Cluster, err)
		}
		withheld = slices.Compact(slices.Sorted(slices.Values(append(withheld, r.Withheld...))))
		if format == termui.FormatJSON {
			return printJSON(os.Stdout, raw)
		}
		runs = append(runs, r)
		return nil
	}
	hasMore, err := q.each(ctx, take)
	if err != nil {
		return err
	}
	switch {
	case format == termui.FormatJSON:
	case len(runs) == 0:
		fmt.Fprintln(os.Stderr, q.nothingFound())
	default:
		err = printTable(os.Stdout, runs, q.Filters.Get("namespace"))
	}
	if len(withheld) > 0 {
		fmt.Fprintf(os.Stderr, "Some details are withheld. To see them, the token needs these rights in their namespace: %s.\n", termui.Printable(strings.Join(withheld, ", ")))
	}
	if hasMore {
		fmt.Fprintf(os.Stderr, "The list ends after the newest %s. For more, raise --limit.\n", plural.Of(q.Limit, "run"))
	}
	return exit.With(exit.Failed, err)
}

// printJSON escapes the controls that JSON lets through, so that the text keeps its value and cannot steer a terminal.
func printJSON(out io.Writer, raw json.RawMessage) error {
	var compact, line bytes.Buffer
	if err := json.Compact(&compact, raw); err != nil {
		return exit.With(exit.Cluster, err)
	}
	for _, r := range compact.String() {
		if strconv.IsGraphic(r) {
			line.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&line, `\u%04x`, unit)
		}
	}
	_, err := fmt.Fprintln(out, &line)
	return exit.With(exit.Failed, err)
}

func (q Query) nothingFound() string {
	namespace := termui.Printable(q.Filters.Get("namespace"))
	switch {
	case namespace == "":
		return "No runs found."
	case q.IsDefaultNamespace:
		return "No runs found in namespace " + namespace + ". To look in all, add -A."
	}
	return "No runs found in namespace " + namespace + "."
}

func printTable(out io.Writer, runs []run, namespace string) error {
	hasClusters := slices.ContainsFunc(runs, func(r run) bool { return r.Cluster != runs[0].Cluster })
	table := termui.NewTable(out)
	row := func(cluster, ownNamespace string, cells ...string) {
		if namespace == "" {
			cells = slices.Insert(cells, 0, ownNamespace)
		}
		if hasClusters {
			cells = slices.Insert(cells, 0, cluster)
		}
		for i, cell := range cells {
			cells[i] = termui.Printable(cmp.Or(cell, "-"))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	kinds := map[string][]event.SeriesKind{}
	for _, r := range runs {
		if name := r.seriesName(); !slices.Contains(kinds[name], r.Series.Kind) {
			kinds[name] = append(kinds[name], r.Series.Kind)
		}
	}
	row("CLUSTER", "NAMESPACE", "NAME", "SERIES", "OUTCOME", "DURATION", "AGE", "CAUSE")
	for _, r := range runs {
		series := r.Series.Name
		if len(kinds[r.seriesName()]) > 1 {
			series += " (" + string(r.Series.Kind) + ")"
		}
		row(r.Cluster, r.Job.Namespace, r.Job.Name, series, string(r.Job.Outcome), r.duration(), timeSince(r.Job.CreatedAt), r.cause())
	}
	return table.Flush()
}

// seriesName is the same for series that differ only in their kind.
func (r run) seriesName() string { return r.Cluster + "/" + r.Job.Namespace + "/" + r.Series.Name }

func (r run) duration() string {
	switch {
	case r.Job.DurationSeconds != nil:
		took := duration.HumanDuration(time.Duration(*r.Job.DurationSeconds) * time.Second)
		if r.Pace != "" {
			took += " (" + r.Pace + ")"
		}
		return took
	case r.Job.Outcome == event.OutcomeUnfinished:
		return timeSince(r.Job.StartedAt)
	}
	return ""
}

func timeSince(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(time.Since(t), 0))
}

func (r run) cause() string {
	if r.Reason == "Unrecorded" {
		return "(its end is not on record)"
	}
	cause := r.Cause.Reason
	isWithheld := slices.Contains(r.Withheld, "list pods") || slices.Contains(r.Withheld, "list events")
	lacksCause := cause == "" && (r.IsStuck || r.Job.Outcome == event.OutcomeFailed)
	if lacksCause && isWithheld {
		cause = "(withheld)"
	}
	if r.Cause.ExitCode != nil {
		cause += fmt.Sprintf(" (exit code %d)", *r.Cause.ExitCode)
	}
	if r.IsStuck {
		return strings.TrimSuffix("stuck: "+cause, ": ")
	}
	return cause
}
