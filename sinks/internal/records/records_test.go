package queue

import (
	"strconv"
	"testing"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

func recordNumber(i int, state extension.RecordState) extension.Record {
	return extension.Record{RecordKey: extension.RecordKey{EventID: strconv.Itoa(i)}, State: state}
}

func TestPastTheLimitTheOldestRecordsGo(t *testing.T) {
	var waiting records
	for i := range 50_000 {
		if waiting.add(recordNumber(i, extension.Pending))+waiting.add(recordNumber(i, extension.Delivered)) > 0 {
			t.Fatalf("record %d has pushed others out", i)
		}
	}
	dropped := waiting.add(recordNumber(50_000, extension.Pending))
	if page, _ := waiting.oldest(); dropped != recordsPerPage || page[0].EventID != "500" {
		t.Errorf("%d are dropped, and the oldest is now %s", dropped, page[0].EventID)
	}
}

func TestARecordThatChangesDuringItsWriteIsWrittenAgain(t *testing.T) {
	var waiting records
	waiting.add(recordNumber(1, extension.Pending))
	waiting.add(recordNumber(2, extension.Pending))
	written, _ := waiting.oldest()
	waiting.add(recordNumber(2, extension.Delivered))
	waiting.remove(written)
	if left, _ := waiting.oldest(); len(left) != 1 || left[0] != recordNumber(2, extension.Delivered) {
		t.Errorf("%+v are left", left)
	}
}
