package slack

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// An alert's end deletes its note. This is for one whose end was never delivered.
const keepNotesFor = 400 * 24 * time.Hour

// thread is a posted message.
type thread struct {
	Channel   string `json:"channel"` // its name, or what else it was posted to
	ChannelID string `json:"channelID"`
	Timestamp string `json:"ts"`
}

// note is kept under the key of an alert that has a thread, which one that began in a digest or by an incoming webhook lacks.
// It is part of the saved state's format.
type note struct {
	// Channel is where the alert was routed, which after a fallback is not where Thread is.
	Channel string `json:"channel,omitempty"`
	Thread  thread `json:"thread,omitzero"`
	// PostedID is that of a notification that has been posted, and has yet to update the first message.
	PostedID string `json:"told,omitempty"`
	// Controls is the digest of those that the first message has.
	Controls string `json:"controls,omitempty"`
	// InDigest means that a digest has named later trouble, whose readers would not find an end that is only in the thread.
	InDigest bool `json:"inDigest,omitempty"`
}

func (n note) hasThread() bool { return n.Thread != thread{} }

func loadNote(memory *extension.Memory, key string) (n note) {
	if json.Unmarshal(memory.Get(key), &n) != nil { // without it the alert goes on outside its thread
		return note{}
	}
	return n
}

// saveNote deletes a note that says nothing.
func (t task) saveNote(memory *extension.Memory) {
	n, key := t.note, t.Alert.Key
	value, err := json.Marshal(n)
	saysNothing := !n.hasThread() && n.PostedID == ""
	if err != nil || saysNothing {
		value = nil
	}
	if !slices.Equal(value, memory.Get(key)) {
		memory.SetIn(t.Event.Data.Namespace(), key, value, keepNotesFor)
	}
}
