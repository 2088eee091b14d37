package state_test

import (
	"cmp"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/state"
)

// A field that is added, dropped, renamed or given another type changes the stored format.
// Before editing the list, make sure that earlier state still opens whole, and see whether ledger.Format must rise.
func TestTheStoredFieldsAreTheListedOnes(t *testing.T) {
	text, err := os.ReadFile("testdata/fields.txt")
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	stored := append(fieldsOf("", reflect.TypeFor[state.Watch](), ""), fieldsOf(eventPath, reflect.TypeFor[event.Event](), "")...)
	for _, field := range stored {
		if !slices.Contains(listed, field) {
			t.Errorf("stored, but not listed: %s", field)
		}
	}
	for _, field := range listed {
		if !slices.Contains(stored, field) {
			t.Errorf("listed, but not stored: %s", field)
		}
	}
}

// eventPath is where the fields of an event are listed, once for all the places that hold one.
const eventPath = "event.Event"

// fieldsOf lists each JSON path below a type, with the kind of its value and the options of its tag.
func fieldsOf(path string, typ reflect.Type, options string) []string {
	kind := typ.Kind()
	switch {
	case typ == reflect.TypeFor[state.Labels]():
		return fieldsOf(path, reflect.TypeFor[map[string]string](), options)
	case kind == reflect.Pointer:
		return fieldsOf(path, typ.Elem(), options)
	case kind == reflect.Map:
		return fieldsOf(path+".*", typ.Elem(), options)
	case kind == reflect.Slice:
		return fieldsOf(path+"[]", typ.Elem(), options)
	case typ.PkgPath() == "time", typ == reflect.TypeFor[event.Event]() && path != eventPath:
		return []string{strings.TrimSpace(path + " " + typ.String() + " " + options)}
	case kind != reflect.Struct:
		return []string{strings.TrimSpace(path + " " + kind.String() + " " + options)}
	}
	var found []string
	if options != "" {
		found = append(found, path+" object "+options)
	}
	for field := range typ.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			found = append(found, fieldsOf(path, field.Type, "")...)
		case field.IsExported() && name != "-":
			found = append(found, fieldsOf(path+"."+cmp.Or(name, field.Name), field.Type, options)...)
		}
	}
	return found
}
