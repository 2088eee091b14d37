package api

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

const overview = `The history of Kubernetes Jobs. It changes nothing but jobherald's own alerts, and later releases may add fields and values.
What a token does not open is absent from lists and streams, and 404 by itself.`

// refusals describes each status of an error. Every operation lists them all.
var refusals = map[string]string{
	"400": "A parameter or the body is bad, unknown or given twice. `detail` and `errors[0].location` name it.",
	"401": "The token is missing, wrong or revoked.",
	"403": "The caller may not act on the alert, or a browser has sent the action from another site. Or, with anonymous access over loopback, the Host header is not localhost, an IP address or the host of api.externalURL.",
	"404": "There is no such run, series or open alert, or the token does not open it.",
	"405": "The route does not take the method.",
	"414": "The path and the query have over 4,096 bytes.",
	"429": "Too many waits and streams are open, or the caller's other requests have kept this one waiting for 15 s.",
	"503": "The database or the cluster cannot be asked, or the replica is shutting down. Ask again. The server's log has the cause.",
}

const conflict = "This server cannot change the alert, as when it is of another cluster, and `detail` has the command to run. Or there is no room for the action."

// eventFields describes, by JSON name, those fields of an event's data that a run is mostly read for.
var eventFields = map[string]string{
	"cluster":  "The name that its cluster has in jobherald's config.",
	"job":      "The Job. Its `outcome` is `succeeded`, `failed`, `aborted` (deleted before it finished), `unknown` (lost) or `unfinished`.",
	"cronJob":  "The CronJob that made the Job, or that an event without a Job is about.",
	"series":   "The runs that it belongs with, such as those of one CronJob.",
	"summary":  "One sentence for a person. Its wording may change, and it quotes nothing that is withheld.",
	"cause":    "Why an attempt failed, or why the Job cannot move. Its `logTail` is the end of the container's log.",
	"progress": "How far the Job has come.",
	"result":   "What the work wrote to its termination log, if the Job has the annotation jobherald/result.",
}

var alertFields = map[string]string{
	"id":           "The same for as long as the alert is open. The next alert of the series has another.",
	"cluster":      "The name that its cluster has in jobherald's config.",
	"namespace":    "The series' namespace.",
	"series":       "The series that is in trouble.",
	"state":        "The series' state, which is that of its worst trouble.",
	"summary":      "What the trouble is, in one sentence.",
	"since":        "When the trouble began.",
	"acknowledged": "Who is looking into it, if anyone has said so.",
	"silenced":     "Who has silenced it, and until when, while a silence covers all of its trouble.",
}

var silenceFields = map[string]string{
	"by":     "Who has added it, or else config or jobherald/mute-until.",
	"id":     "What `jobherald silence expire` takes. Only one that was added has it.",
	"target": "The namespace or namespace/series that it is for, which may be a pattern.",
}

// newDocument starts the OpenAPI document, to which huma adds each operation.
func newDocument(prefix string) *huma.OpenAPI {
	components := &huma.Components{
		Schemas:   huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer),
		Responses: map[string]*huma.Response{},
		SecuritySchemes: map[string]*huma.SecurityScheme{"token": {
			Type: "http", Scheme: "bearer", Description: "One of api.tokens, or with api.kubernetes one of the cluster's. With api.anonymous, none is needed.",
		}},
	}
	problem := map[string]*huma.MediaType{"application/problem+json": {Schema: schemaOf[huma.ErrorModel](components.Schemas)}}
	for status, description := range refusals {
		components.Responses[status] = &huma.Response{Description: description, Content: problem}
	}
	components.Responses["409"] = &huma.Response{Description: conflict, Content: problem}
	return &huma.OpenAPI{
		OpenAPI:    "3.1.0",
		Info:       &huma.Info{Title: "jobherald", Version: "1", Description: overview},
		Servers:    []*huma.Server{{URL: cmp.Or(prefix, "/")}},
		Security:   []map[string][]string{{"token": {}}},
		Components: components,
	}
}

// withRefusals takes an operation's own responses, which may be nil.
func withRefusals(own map[string]*huma.Response) map[string]*huma.Response {
	all := map[string]*huma.Response{}
	for status := range refusals {
		all[status] = &huma.Response{Ref: "#/components/responses/" + status}
	}
	maps.Copy(all, own)
	return all
}

// addDocument comes after all other operations.
func addDocument(api huma.API) {
	op := operation(huma.Operation{
		OperationID: "getOpenAPI", Path: "/openapi.json", Summary: "This document",
		Responses: map[string]*huma.Response{
			"200": {Description: "OK", Content: map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{Type: huma.TypeObject}}}},
		},
	})
	huma.Register(api, op, func(context.Context, *struct{}) (*answer[*huma.OpenAPI], error) {
		return &answer[*huma.OpenAPI]{api.OpenAPI()}, nil
	})
	schemas := api.OpenAPI().Components.Schemas.Map()
	// A client that is generated from the document must go on working when a release adds a field.
	for _, schema := range schemas {
		schema.AdditionalProperties = nil
	}
	for _, name := range []string{"Data", "Run", "RunDetail"} {
		for field, description := range eventFields {
			schemas[name].Properties[field].Description = description
		}
	}
	for _, name := range []string{"Alert", "OpenAlert"} {
		for field, description := range alertFields {
			schemas[name].Properties[field].Description = description
		}
	}
	for field, description := range silenceFields {
		schemas["Silence"].Properties[field].Description = description
	}
	schemas["Event"].Description = "A CloudEvent 1.0, as a webhook gets it. The manual's page on events describes each type and field."
	schemas["Run"].Description = "One Job. It has the fields of its verdict's data, or before the verdict those of its latest event's."
	schemas["RunDetail"].Description = "A run with its events, and with what each sink did with them."
}

func schemaOf[T any](registry huma.Registry) *huma.Schema {
	return registry.Schema(reflect.TypeFor[T](), true, "")
}

// storedEvent goes out as it was stored, with any field that a newer release has written.
type storedEvent struct{ json.RawMessage }

// Schema implements [huma.SchemaProvider].
func (storedEvent) Schema(registry huma.Registry) *huma.Schema {
	schema := schemaOf[event.Event](registry)
	data := registry.SchemaFromRef(schemaOf[event.Data](registry).Ref)
	maps.Copy(data.Properties, huma.SchemaFromType(registry, reflect.TypeFor[Withholding]()).Properties)
	return schema
}

// Withholding is part of all that a caller with one of the cluster's tokens may see only some of.
type Withholding struct {
	Withheld []string `json:"withheld,omitempty" nullable:"false" doc:"The rights that a token of the cluster lacks in this namespace, and that would show more: list pods, get pods/log, list events or list cronjobs."`
}

func withholding(missing store.Rights) Withholding { return Withholding{missing.Names()} }
