package check

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jobherald/jobherald/cmd/internal/termui"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/event"
)

// ExplainEvent prints which sinks would get an event, and the payload for each.
func ExplainEvent(dispatcher *dispatch.Dispatcher, notice event.Notice) error {
	e := notice.Event
	fmt.Printf("%s: %s\n", e.Type.Short(), termui.Printable(e.Data.Summary))
	explanations := dispatcher.Explain(notice)
	var unchangedFor []string
	for _, to := range explanations {
		outcome := "would be sent"
		if to.WhyNot != "" {
			outcome = "would not be sent: " + to.WhyNot
		} else if to.Where != "" {
			outcome += " to " + to.Where
		}
		fmt.Printf("  sink %s: %s\n", to.Sink, termui.Printable(outcome))
		if to.WhyNot == "" && to.Payload == nil {
			unchangedFor = append(unchangedFor, to.Sink)
		}
	}
	for _, to := range explanations {
		if err := printPayload(to.Sink, to.Payload); err != nil {
			return err
		}
	}
	body, err := json.Marshal(e)
	if err == nil && len(unchangedFor) > 0 {
		err = printPayload(strings.Join(unchangedFor, ", "), body)
	}
	fmt.Println()
	return err
}

func printPayload(sink string, payload []byte) error {
	if payload == nil {
		return nil
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, payload, "", "  "); err != nil {
		return err
	}
	fmt.Printf("  payload for %s:\n", sink)
	// The same JSON, but easier to read. An escaped backslash is named so that what follows it is left alone.
	readable := strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(indented.String())
	for line := range strings.SplitSeq(readable, "\n") {
		fmt.Println("    " + termui.Printable(line))
	}
	return nil
}
