package extension

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

var value = json.RawMessage(`1`)

func TestANoteThatHasExpiredIsNeitherFoundNorSavedForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := NewMemory(func() {})
		m.Set("brief", value, time.Second)
		time.Sleep(time.Hour)
		if m.Get("brief") != nil {
			t.Error("it is still found")
		}
		m.Set("next", value, time.Second)
		if saved := *m.Pages()[0]; len(saved) != 1 {
			t.Errorf("it saves %v", saved)
		}
		time.Sleep(time.Second)
		if all := m.All(); len(all)+len(m.Pages()) > 0 {
			t.Errorf("it lists %s, and saves %d pages", all, len(m.Pages()))
		}
	})
}

func TestAtTheLimitTheNamespaceThatHasMostLosesWhatEndsSoonestAndFewAreSavedAgain(t *testing.T) {
	m := NewMemory(func() {})
	m.SetIn("quiet", "thread", value, 10*time.Minute)
	for i := range maxNotes - 1 {
		m.SetIn("storm", strconv.Itoa(i), value, 2*time.Hour)
	}
	m.SetIn("storm", "7000", value, time.Hour)
	m.Restore(m.Pages())
	before := m.Pages()
	m.SetIn("storm", "new", value, 2*time.Hour)
	changed := slices.DeleteFunc(m.Pages(), func(page *Notes) bool { return slices.Contains(before, page) })
	if all := m.All(); len(all) != maxNotes-notesPerPage+1 || all["7000"] != nil || all["new"] == nil || all["thread"] == nil || len(changed) > 3 {
		t.Errorf("it has %d notes, the soonest is %s, the new one %s and the other namespace's %s, and %d pages have changed",
			len(all), all["7000"], all["new"], all["thread"], len(changed))
	}
}
