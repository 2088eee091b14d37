package receiver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/jobherald/jobherald/test/internal/repo"
	"github.com/jobherald/jobherald/watcher/event"
)

const maxEventBytes = 64 << 10

// schema is the published one, made strict, so that a field that it does not describe fails the tests.
var schema = sync.OnceValues(func() (*jsonschema.Schema, error) {
	text, err := os.ReadFile(repo.Path("docs", "event.schema.json"))
	if err != nil {
		return nil, err
	}
	text = bytes.ReplaceAll(text, []byte(`"properties":`), []byte(`"additionalProperties": false, "properties":`))
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource("event.schema.json", document); err != nil {
		return nil, err
	}
	return compiler.Compile("event.schema.json")
})

// Parse reads an event, and fails unless the CloudEvents SDK and the JSON Schema both accept it.
func Parse(body []byte) (event.Event, error) {
	var ours event.Event
	var theirs cloudevents.Event
	strict, schemaErr := schema()
	document, jsonErr := jsonschema.UnmarshalJSON(bytes.NewReader(body))
	err := errors.Join(schemaErr, jsonErr, json.Unmarshal(body, &ours), json.Unmarshal(body, &theirs))
	if err == nil {
		err = errors.Join(theirs.Validate(), strict.Validate(document))
	}
	if err == nil && len(body) > maxEventBytes {
		err = fmt.Errorf("it has %d bytes", len(body))
	}
	if err != nil {
		return ours, fmt.Errorf("bad event %.300s: %w", body, err)
	}
	return ours, nil
}
