// Package alertreport prints what the alert commands have found and done.
//
// It may import watcher/event, watcher/silences and, of cmd, only termui.
package alertreport

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/silences"
)

// PrintText prints a table. It says that there are no alerts only if that is certain.
func PrintText(out io.Writer, alerts []event.Alert, isCertain bool) error {
	if len(alerts) == 0 && !isCertain {
		return nil
	} else if len(alerts) == 0 {
		_, err := fmt.Fprintln(out, "There are no alerts.")
		return err
	}
	table := termui.NewTable(out)
	fmt.Fprintln(table, "ID\tSERIES\tKIND\tSTATE\tFOR\tACKNOWLEDGED BY\tSILENCED UNTIL\tSUMMARY")
	for _, alert := range alerts {
		acknowledged, silenced := "-", "-"
		if alert.Acknowledged != nil {
			acknowledged = alert.Acknowledged.By
		}
		if alert.Silenced != nil {
			silenced = alert.Silenced.Until.UTC().Format(time.RFC3339)
		}
		cells := []string{
			alert.ID, alert.Namespace + "/" + alert.Series.Name, string(alert.Series.Kind), string(alert.State), termui.Age(alert.Since), acknowledged, silenced, alert.Summary,
		}
		for i := range cells {
			cells[i] = termui.Printable(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// PrintDone prints a line for each alert and promise that a request has matched.
func PrintDone(out io.Writer, request silences.Request, matches silences.Matches) error {
	var text strings.Builder
	say := func(format string, key event.SeriesKey, more string) {
		text.WriteString(termui.Printable(fmt.Sprintf(format, fmt.Sprintf("%s/%s (%s)", key.Namespace, key.Name, key.Kind))+more) + ".\n")
	}
	for _, alert := range matches.Alerts {
		switch {
		case request.Verb == event.VerbResolve:
			say("Resolved %s", alert.Key(), "")
		case alert.Acknowledged != nil:
			say("%s was already acknowledged by ", alert.Key(), alert.Acknowledged.By)
		default:
			say("Acknowledged %s", alert.Key(), "")
		}
	}
	for _, key := range matches.Promises {
		say("Retired the promise of %s", key, "")
	}
	_, err := io.WriteString(out, text.String())
	return err
}
