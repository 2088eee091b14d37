package termui

import (
	"context"
	"encoding/json"
	"io"
	"text/tabwriter"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/watcher/event"
)

// The values of --output.
const (
	FormatText = "text"
	FormatJSON = "json"
)

// NewTable aligns the tab-separated columns that are written to it. Flush prints them.
func NewTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// PrintEvent hands one event to a console sink.
func PrintEvent(ctx context.Context, out sinks.Sink, e event.Event) error {
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return out.Send(ctx, sinks.Delivery{Event: e, Body: body})
}

// PrintArray prints the items as indented JSON, and none as [].
func PrintArray[T any](out io.Writer, items []T) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(append([]T{}, items...))
}
