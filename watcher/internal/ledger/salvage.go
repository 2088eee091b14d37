package ledger

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/jobherald/jobherald/watcher/internal/state"
)

// Loss says that a leader found no head, though there had been a leader before it. The zero Loss is none.
type Loss struct {
	At time.Time `json:"at"`
	// Leftovers counts the chunks that were still there. They are set aside, and never deleted.
	Leftovers int `json:"leftovers,omitempty"`
}

// ExpectState follows a Load that found nothing saved, where an earlier leader should have left something.
func (l *Ledger) ExpectState() {
	if l.head.Writer == "" {
		l.head.Loss.At = time.Now().UTC()
	}
}

// noteLeftovers takes chunks without a head for a loss, because a leader writes the head first.
func (l *Ledger) noteLeftovers(listed []string) {
	if l.head.Writer == "" && len(listed) > 0 {
		l.head.Loss, l.head.Leftovers = Loss{time.Now().UTC(), len(listed)}, listed
	}
}

// Loss returns the last loss that this Ledger has found or read of.
func (l *Ledger) Loss() Loss { return l.head.Loss }

// FindLeftovers follows a Load that found nothing saved, and looks for chunks that have lost their head.
func (l *Ledger) FindLeftovers(ctx context.Context) error {
	if l.head.Writer != "" {
		return nil
	}
	listed, err := l.store.ListChunks(ctx)
	l.noteLeftovers(listed)
	return err
}

// Salvage returns what the leftover chunks hold of the rules' records and of undelivered events. The cursors went with the head.
func (l *Ledger) Salvage(ctx context.Context) (State, error) {
	salvaged := State{Loss: l.head.Loss}
	var pages []eventPage
	for _, name := range l.head.Leftovers {
		chunk, err := l.store.Chunk(ctx, name)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return State{}, err
		}
		raw, err := unzip(chunk.Data[keyChunk])
		page := eventPage{stored: &packedPart{part{SHA256: digest(raw), Bytes: len(raw)}, chunk.Data[keyChunk]}}
		switch {
		case err != nil || json.Unmarshal(raw, &page) != nil: // a piece of a larger part
		case len(page.Events) > 0:
			pages = append(pages, page)
		default:
			if s, err := newShardSet().decode(bytes.NewReader(raw), nil); err == nil { // what is no shard adds nothing
				addSalvaged(s, &salvaged.Watch.State)
			}
		}
	}
	slices.SortFunc(pages, func(a, b eventPage) int { return a.Events[0].QueuedAt.Compare(b.Events[0].QueuedAt) })
	for _, page := range pages {
		salvaged.Backlog = append(salvaged.Backlog, page.stored)
	}
	return salvaged, nil
}

// addSalvaged keeps the later of a Job's records. The marks that told which one is outdated went with the head.
func addSalvaged(read decodedShard, to *state.State) {
	if jobs, hasJobs := read.anyShard.(*shard[*state.TrackedJob]); hasJobs {
		for i, uid := range jobs.keys {
			if known := to.Jobs[uid]; known != nil {
				if order, _ := resourceversion.CompareResourceVersion(known.Job.Version, jobs.values[i].Job.Version); order > 0 {
					jobs.markOutdated(i)
				}
			}
		}
	}
	read.addTo(to)
}

// eventPage is as much of a backlog's page as it takes to put pages in order without the head.
type eventPage struct {
	Events []struct {
		QueuedAt time.Time `json:"queuedAt"`
	} `json:"events"`
	stored *packedPart
}

// unzip fails unless gzip's own checksum is right.
func unzip(packed []byte) ([]byte, error) {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(unzipper, maxPartBytes))
}
