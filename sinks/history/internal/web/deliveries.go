package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

const maxDeliveries = 60

type deliveryRow struct {
	Sink, To, Event, Why string
	Look                 look
	At                   moment
	// LastSent is for trouble that was held back.
	LastSent *lastSent
}

// lastSent is what the sink's readers had been told instead.
type lastSent struct {
	At                       moment
	To, Summary, URL, Remark string
}

// deliveryRows begins with the main event, which is the one that a reader asks about, and goes on from the latest.
// Progress that has been delivered and superseded is left out, or it would crowd out who was paged.
func (v *visit) deliveryRows(run store.RunDetail, mainID string) (rows []deliveryRow, note string) {
	byEvent := map[string][]store.Delivery{}
	for _, d := range run.Deliveries {
		byEvent[d.EventID] = append(byEvent[d.EventID], d)
	}
	for i, e := range slices.Backward(run.Events) {
		var told []deliveryRow
		for _, d := range byEvent[e.ID] {
			if d.State != extension.Delivered || !isSuperseded(run.Events, i) {
				told = append(told, deliveryRow{
					Sink: message.Line(d.Sink, maxName), Event: message.Line(e.Type.Short(), maxName), Why: v.whyOf(d), At: v.second(d.At),
					Look: cmp.Or(deliveryLooks[d.State], lookUnknown), To: message.Line(d.To, 2*maxName), LastSent: v.lastSentOf(d.LastSent, e),
				})
			}
		}
		if e.ID == mainID {
			rows = slices.Insert(rows, 0, told...)
		} else {
			rows = append(rows, told...)
		}
	}
	rows = rows[:min(len(rows), maxDeliveries)]
	return rows, partOf(len(rows), len(run.Deliveries))
}

// lastSentOf takes nil.
func (v *visit) lastSentOf(sent *store.Sent, held store.Event) *lastSent {
	if sent == nil {
		return nil
	}
	last := &lastSent{
		At: v.minute(sent.At), To: message.Line(sent.To, 2*maxName), Summary: message.Line(sent.Event.Data.Summary, maxSentence), URL: v.runURL(sent.Event.RunUID()),
	}
	told, own := sent.Event.Data.ShortCause(), held.Data.ShortCause()
	if series := held.Data.Series; series != nil && series.LastSuccessAt.After(sent.Event.Time) && !held.IsSuccess() {
		last.Remark = "A run succeeded after that, and this is new trouble."
	} else if sent.Event.Withheld|held.Withheld == 0 && told != own && own != "" {
		last.Remark = "That had another cause. This one is " + message.Line(own, 2*maxName) + "."
	}
	return last
}

func (c clock) whyOf(d store.Delivery) string {
	reason := message.Line(d.Reason, maxSentence)
	switch {
	case d.Withheld != 0:
		reason = "(withheld)"
	case d.State == extension.HeldBack && reason != "":
		return "Because " + c.local(reason) + "."
	}
	switch {
	case d.Attempts == 0, d.Attempts == 1 && d.State == extension.Delivered:
		return reason
	case reason == "":
		return "After " + counted(d.Attempts, "attempt")
	case d.State == extension.Delivered:
		return fmt.Sprintf("After %s. The last error was: %s", counted(d.Attempts, "attempt"), reason)
	}
	return fmt.Sprintf("After %s: %s", counted(d.Attempts, "attempt"), reason)
}
