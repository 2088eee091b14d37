package pagerduty

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// A resolve deletes the note. It outlasts an alert that expires, as the incidents do.
const keepIncidentsFor = 400 * 24 * time.Hour

// incidents says what is open at PagerDuty under an alert's key. It is part of the saved state's format.
//
// A trigger that joins an acknowledged incident pages nobody, and to resolve that first would announce a recovery.
// So new trouble opens a further incident, and the alert's end resolves them all.
// The zero value, which is not saved, stands for one incident that nobody has acknowledged.
type incidents struct {
	Further int `json:"further,omitempty"`
	// IsAcknowledged is about the newest.
	IsAcknowledged bool `json:"acknowledged,omitempty"`
}

func loadIncidents(memory *extension.Memory, key string) (open incidents) {
	_ = json.Unmarshal(memory.Get(key), &open) // most alerts have no note
	return open
}

func (i incidents) save(memory *extension.Memory, key string) {
	switch {
	case i != incidents{}:
		value, _ := json.Marshal(i) // a number and a flag always encode
		memory.Set(key, value, keepIncidentsFor)
	case memory.Get(key) != nil:
		memory.Set(key, nil, 0)
	}
}

// newest returns the key of the incident that was opened last. No series has "#" in its name.
func (i incidents) newest(key string) string {
	if i.Further == 0 {
		return key
	}
	return fmt.Sprintf("%s#%d", key, i.Further+1)
}
