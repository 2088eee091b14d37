package queue

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	// Events that follow each other are much alike, so one serves as the dictionary for so many others.
	eventsPerDictionary = 1000
	maxDictionaryBytes  = 4 << 10
)

// Body is an event as JSON, which is far smaller than the event. It never changes, and the queues share it.
type Body struct {
	ID                 string
	Type               event.Type
	Subject            string
	cluster, namespace string
	uid                string // of the run, or else of the CronJob

	data       []byte
	dictionary *s2.Dict // nil unless data is compressed
	length     int      // of the JSON
}

func newBody(e *event.Event, text []byte) *Body {
	b := &Body{ID: e.ID, Type: e.Type, Subject: e.Subject, cluster: e.Data.Cluster, namespace: e.Data.Namespace(), data: text, length: len(text)}
	if e.Data.Job != nil {
		b.uid = e.RunUID()
	} else if e.Data.CronJob != nil {
		b.uid = e.Data.CronJob.UID
	}
	if strings.HasPrefix(b.ID, b.uid) { // most IDs begin with the UID, which then takes no memory of its own
		b.uid = b.ID[:len(b.uid)]
	}
	if strings.HasPrefix(b.Subject, b.namespace) {
		b.namespace = b.Subject[:len(b.namespace)]
	}
	return b
}

// MarshalJSON returns the event. The caller must not change it.
func (b *Body) MarshalJSON() ([]byte, error) {
	if b.dictionary == nil {
		return b.data, nil
	}
	return b.dictionary.Decode(nil, b.data)
}

// UnmarshalJSON keeps only the text. [Encoder.Compress] makes a Body for a queue from that.
func (b *Body) UnmarshalJSON(text []byte) error {
	b.data = slices.Clone(text)
	return nil
}

// Encoder makes bodies. The queues share one. Its zero value is ready for use.
type Encoder struct {
	mu sync.Mutex
	// Each queue asks for an event before any asks for the next, so it is enough to remember the last.
	last                      *event.Event
	lastPlain, lastCompressed *Body
	lastAlert                 *alert.Notification

	// packer has the same text as unpacker, and a table that would be too large for the bodies to keep.
	packer, unpacker *s2.Dict
	uses             int
	scratch          []byte
}

func (c *Encoder) encode(e *event.Event, compress bool) (*Body, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e != c.last {
		text, err := json.Marshal(e)
		if err != nil {
			return nil, err
		}
		c.last, c.lastPlain, c.lastCompressed = e, newBody(e, text), nil
	}
	if !compress {
		return c.lastPlain, nil
	}
	if c.lastCompressed == nil {
		c.lastCompressed = c.compress(e, c.lastPlain.data)
	}
	return c.lastCompressed, nil
}

// keep returns a copy of n, which the queues that are given the same in a row share.
func (c *Encoder) keep(n alert.Notification) *alert.Notification {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lastAlert == nil || *c.lastAlert != n {
		c.lastAlert = new(n)
	}
	return c.lastAlert
}

// Compress makes the body of a saved event, whose JSON is text.
func (c *Encoder) Compress(e *event.Event, text []byte) *Body {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.compress(e, text)
}

func (c *Encoder) compress(e *event.Event, text []byte) *Body {
	if c.packer == nil || c.uses == eventsPerDictionary {
		sample := text[:min(len(text), maxDictionaryBytes)]
		c.packer, c.unpacker, c.uses = s2.MakeDictManual(sample, 0), s2.MakeDictManual(sample, 0), 0
	}
	b := newBody(e, text)
	if c.packer != nil { // a dictionary needs a few bytes
		c.scratch = c.packer.Encode(c.scratch, text)
		b.data, b.dictionary = slices.Clone(c.scratch), c.unpacker
	}
	c.uses++
	return b
}
