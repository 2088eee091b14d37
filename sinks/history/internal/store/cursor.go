package store

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/binary"
)

// position is what a cursor holds. Its numbers count all callers' events, so it is encrypted, at a fixed length.
type position struct {
	first, second int64
	// text is of an item that the caller has seen.
	text string
}

// The lists. A cursor of one does not open in another.
const (
	runList    = "runs"
	seriesList = "series by need"
	eventList  = "events"
	eventTail  = "tail"
)

func (s *Store) cursorAt(list string, at position) Cursor {
	plain := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(at.first)), uint64(at.second))
	return Cursor(base64.RawURLEncoding.EncodeToString(s.keys.Load().cursors.Seal(nil, nil, append(plain, at.text...), []byte(list))))
}

// positionOf returns nil for the empty cursor.
func (s *Store) positionOf(ctx context.Context, list string, cursor Cursor) (*position, error) {
	keys, err := s.latestKeys(ctx)
	if err != nil || cursor == "" {
		return nil, err
	}
	sealed, err := base64.RawURLEncoding.DecodeString(string(cursor))
	if err != nil {
		return nil, ErrBadCursor
	}
	plain, err := keys.cursors.Open(nil, nil, sealed, []byte(list))
	if err != nil {
		return nil, ErrBadCursor
	}
	return &position{int64(binary.BigEndian.Uint64(plain)), int64(binary.BigEndian.Uint64(plain[8:])), string(plain[16:])}, nil
}

func (p Page) limit() int {
	if p.Limit <= 0 {
		return DefaultLimit
	}
	return min(p.Limit, MaxLimit)
}

// placed is an item with its position, and the bytes of the events that it was made from.
type placed[T any] struct {
	item T
	position
	size int
}

// readPage takes a query for one item more than the page holds.
func readPage[T any](ctx context.Context, s *Store, list string, page Page, query string, args values, scan func(*sql.Rows) (placed[T], error)) (result List[T], err error) {
	var last placed[T]
	count, size := 0, 0
	result.Items, err = read(ctx, s, query, args, func(rows *sql.Rows) (none T, err error) {
		if count == page.limit() || size >= maxPageBytes {
			result.Next = s.cursorAt(list, last.position)
			return none, errEnough
		}
		last, err = scan(rows)
		count, size = count+1, size+last.size
		return last.item, err
	})
	return result, err
}
