package store

import (
	"strings"
	"time"
)

// maxKeyBytes is more than any name in Kubernetes has, and keeps an index entry within PostgreSQL's limit.
const maxKeyBytes = 512

// storable makes text fit for a column. PostgreSQL would refuse a NUL or bad UTF-8, and a whole batch with it.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxKeyBytes)], "\x00", "\uFFFD"), "\uFFFD")
}

// never is the last second of the year 9999.
const never = 253402300799

// seconds and timeOf take 0 for the zero time.
func seconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.Unix()
}

func timeOf(seconds int64) time.Time {
	if seconds == 0 || seconds == never {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

func roundUp(t time.Time) int64 { return t.Add(time.Second - 1).Unix() }
