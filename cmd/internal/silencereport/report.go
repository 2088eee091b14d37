package silences

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/jobherald/jobherald/cmd/internal/termui"
)

// PrintText prints a table.
func PrintText(out io.Writer, silences []Silence) error {
	if len(silences) == 0 {
		_, err := fmt.Fprintln(out, "There are no silences.")
		return err
	}
	table := termui.NewTable(out)
	fmt.Fprintln(table, "ID\tSILENCES\tSELECTOR\tENDS\tLEFT\tCOMMENT")
	for _, s := range silences {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", s.ID, termui.Printable(s.Target()), termui.Printable(cmp.Or(s.Selector, "-")),
			s.EndsAt.Format(time.RFC3339), time.Until(s.EndsAt).Round(time.Second), termui.Printable(s.Comment))
	}
	return table.Flush()
}

// PrintJSON prints an array.
func PrintJSON(out io.Writer, silences []Silence) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(append([]Silence{}, silences...))
}
