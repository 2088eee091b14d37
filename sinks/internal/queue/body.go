package queue

import (
	"bytes"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// Events that follow each other are much alike, so one serves as the dictionary for so many others.
	eventsPerDictionary = 1000
	maxDictionaryBytes  = 4 << 10
)

// body is an event as JSON. It never changes, and the items of several sinks share it.
type body struct {
	id        string
	eventType event.Type
	subject   string

	data       []byte
	dictionary *s2.Dict // nil unless data is compressed
	length     int      // of the JSON
}

func newBody(e *event.Event, text []byte) *body {
	return &body{id: e.ID, eventType: e.Type, subject: e.Subject, data: text, length: len(text)}
}

// MarshalJSON returns the event. The caller must not change it.
func (b *body) MarshalJSON() ([]byte, error) {
	if b.dictionary == nil {
		return b.data, nil
	}
	return b.dictionary.Decode(nil, b.data)
}

// UnmarshalJSON sets only data.
func (b *body) UnmarshalJSON(text []byte) error {
	b.data = slices.Clone(text)
	return nil
}

// compressor makes the bodies of events that are going to wait. The queues share one. Its zero value is ready for use.
type compressor struct {
	mu sync.Mutex
	// encoder has the same text as decoder, and a table that would be too large for the bodies to keep.
	encoder, decoder *s2.Dict
	uses             int
	scratch          []byte
	// Each sink asks for an event before any asks for the next.
	last     *body
	lastText []byte
}

func (c *compressor) compress(e *event.Event, text []byte) *body {
	c.mu.Lock()
	defer c.mu.Unlock()
	if bytes.Equal(text, c.lastText) {
		return c.last
	}
	if c.encoder == nil || c.uses == eventsPerDictionary {
		sample := text[:min(len(text), maxDictionaryBytes)]
		c.encoder, c.decoder, c.uses = s2.MakeDictManual(sample, 0), s2.MakeDictManual(sample, 0), 0
	}
	b := newBody(e, text)
	if c.encoder != nil { // which takes a few bytes
		c.scratch = c.encoder.Encode(c.scratch, text)
		b.data, b.dictionary = slices.Clone(c.scratch), c.decoder
	}
	c.uses, c.last, c.lastText = c.uses+1, b, text
	return b
}
