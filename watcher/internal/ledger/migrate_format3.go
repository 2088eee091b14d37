package ledger

import (
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// migrateFormat3 goes by the records and not by the head's format, as migrateFormat2 does.
func migrateFormat3(saved *state.State) {
	addKindsToKeys(saved.Series)
}

// addKindsToKeys moves each record from namespace/name to namespace/kind/name.
func addKindsToKeys(series map[string]state.Series) {
	for old, record := range series {
		if old == record.Namespace+"/"+record.Name {
			delete(series, old)
			series[event.SeriesKey{Namespace: record.Namespace, Kind: event.SeriesKind(record.Kind), Name: record.Name}.String()] = record
		}
	}
}
