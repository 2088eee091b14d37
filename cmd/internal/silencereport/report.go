// Package silencereport prints the list of the silence command.
//
// It may import watcher/silences and, of cmd, only termui.
package silencereport

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/watcher/silences"
)

// PrintText prints a table.
func PrintText(out io.Writer, list []silences.Silence) error {
	if len(list) == 0 {
		_, err := fmt.Fprintln(out, "There are no silences.")
		return err
	}
	table := termui.NewTable(out)
	fmt.Fprintln(table, "ID\tSILENCES\tSELECTOR\tENDS\tLEFT\tBY\tCOMMENT")
	for _, s := range list {
		target := s.Target()
		if s.Kind != "" {
			target += " (" + string(s.Kind) + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", termui.Printable(cmp.Or(s.ID, "-")), termui.Printable(target), termui.Printable(cmp.Or(s.Selector, "-")),
			s.EndsAt.Format(time.RFC3339), time.Until(s.EndsAt).Round(time.Second), termui.Printable(cmp.Or(s.By, "-")), termui.Printable(s.Comment))
	}
	return table.Flush()
}
