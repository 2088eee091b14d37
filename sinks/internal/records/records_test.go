package records

import (
	"log/slog"
	"strconv"
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

func recordNumber(i int, state extension.RecordState) extension.Record {
	return extension.Record{RecordKey: extension.RecordKey{EventID: strconv.Itoa(i)}, State: state}
}

func newBuffer() *Buffer { return NewBuffer(slog.New(slog.DiscardHandler), func() {}) }

func TestPastTheLimitTheOldestRecordsGo(t *testing.T) {
	b := newBuffer()
	for i := range maxRecords {
		b.Add(recordNumber(i, extension.Pending))
	}
	b.Add(recordNumber(0, extension.Delivered))
	if b.records.Len() != maxRecords {
		t.Fatalf("%d records are kept", b.records.Len())
	}
	b.Add(recordNumber(maxRecords, extension.Pending))
	if oldest := b.oldest()[0].EventID; oldest != strconv.Itoa(batchSize) {
		t.Errorf("the oldest is now %s", oldest)
	}
}

func TestOneNamespacesRecordsDoNotPushOutAnothers(t *testing.T) {
	b, quiet := newBuffer(), recordNumber(-1, extension.Pending)
	quiet.Namespace = "quiet"
	b.Add(quiet)
	for i := range maxRecords {
		b.Add(recordNumber(i, extension.Pending))
	}
	if left := b.oldest(); left[0] != quiet || left[1].EventID != strconv.Itoa(batchSize) {
		t.Errorf("the oldest are now %+v", left[:2])
	}
}

func TestARecordThatChangesDuringItsWriteIsWrittenAgain(t *testing.T) {
	b := newBuffer()
	b.Add(recordNumber(1, extension.Pending))
	b.Add(recordNumber(2, extension.Pending))
	written := b.oldest()
	b.Add(recordNumber(2, extension.Delivered))
	b.remove(written)
	if left := b.oldest(); len(left) != 1 || left[0] != recordNumber(2, extension.Delivered) {
		t.Errorf("%+v are left", left)
	}
}
