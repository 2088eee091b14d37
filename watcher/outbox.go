package watcher

import (
	"encoding"

	"github.com/jobherald/jobherald/watcher/internal/ledger"
)

// PacedOutbox is an Outbox that bounds what a crash repeats, by holding a backlog until its progress is saved.
type PacedOutbox interface {
	Outbox
	// Saved says whether the pages that Undelivered last returned, or that Restore was given, are saved.
	Saved(isSaved bool)
	// AwaitsSave asks for a save as soon as the write budget allows.
	AwaitsSave() bool
}

func (o daemonOutbox) Saved(isSaved bool) {
	if paced, ok := o.Outbox.(PacedOutbox); ok {
		paced.Saved(isSaved)
	}
}

func (o daemonOutbox) AwaitsSave() bool {
	paced, ok := o.Outbox.(PacedOutbox)
	return ok && paced.AwaitsSave()
}

// Watching is for an Outbox that keeps a history, which must not pass for current while a watch fails.
func (o daemonOutbox) Watching(seesAll bool) {
	if recording, ok := o.Outbox.(interface{ Watching(seesAll bool) }); ok {
		recording.Watching(seesAll)
	}
}

// RestoreFrom is for an Outbox that can unpack one page at a time. Any other gets them all at once.
func (o daemonOutbox) RestoreFrom(pages []encoding.BinaryMarshaler) error {
	if paged, ok := o.Outbox.(interface {
		RestoreFrom(pages []encoding.BinaryMarshaler) error
	}); ok {
		return paged.RestoreFrom(pages)
	}
	raw, err := ledger.Unpack(pages)
	if err != nil {
		return err
	}
	return o.Restore(raw)
}
