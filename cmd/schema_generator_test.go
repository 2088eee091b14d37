package cmd

import (
	"encoding"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/event"
)

// destinationKeys are the keys without which a kind has nowhere to send. One of each inner list must be given.
var destinationKeys = map[string][][]string{
	"alertmanager": {{"urls", "urlsFile"}},
	"email":        {{"from"}, {"to"}},
	"history":      {{"postgres", "postgresFile", "sqlite"}},
	"msteams":      {{"webhookURL", "webhookURLFile"}},
	"nats":         {{"url", "urlFile"}},
	"pagerduty":    {{"routingKey", "routingKeyFile"}},
	"slack":        {{"token", "tokenFile", "webhookURL", "webhookURLFile"}},
	"webhook":      {{"callbacks", "url", "urlFile"}},
}

// configDefinitions describes the config file in JSON Schema, draft 7, from its types and each kind's type of settings.
// It refuses only what the daemon would. It takes any other key of a sink for a kind from a user's own build.
func configDefinitions(settings map[string]reflect.Type) definitions {
	defs := scalarSchemas()
	root := defs[defs.of(reflect.TypeFor[config.Config]()).name()]
	root.PatternProperties = map[string]*schema{"^x-": {}}
	root.Properties["sinks"] = &schema{Type: []string{"array", "null"}, Items: defs.sink(settings)}
	return defs
}

type schema struct {
	Ref                  string             `json:"$ref,omitempty"`
	Type                 []string           `json:"type,omitempty"`
	Pattern              string             `json:"pattern,omitempty"`
	Enum                 []string           `json:"enum,omitempty"`
	Const                *int               `json:"const,omitempty"`
	Items                *schema            `json:"items,omitempty"`
	Required             []string           `json:"required,omitempty"`
	AdditionalProperties *bool              `json:"additionalProperties,omitempty"`
	Properties           map[string]*schema `json:"properties,omitempty"`
	PatternProperties    map[string]*schema `json:"patternProperties,omitempty"`
	PropertyNames        *schema            `json:"propertyNames,omitempty"`
	Dependencies         map[string]*schema `json:"dependencies,omitempty"`
	If                   *schema            `json:"if,omitempty"`
	Then                 *schema            `json:"then,omitempty"`
	Else                 *schema            `json:"else,omitempty"`
	AllOf                []*schema          `json:"allOf,omitempty"`
	AnyOf                []*schema          `json:"anyOf,omitempty"`
}

type definitions map[string]*schema

const refPrefix = "#/definitions/"

func refTo(name string) *schema { return &schema{Ref: refPrefix + name} }

func (s *schema) name() string { return strings.TrimPrefix(s.Ref, refPrefix) }

// scalarSchemas are as lenient as the daemon: any value may be null, in quotes, or hold a ${VAR}.
func scalarSchemas() definitions {
	const (
		orVariable = `|\$\{`
		quotedNull = `||~|[Nn]ull|NULL`
	)
	var types []string
	for _, known := range event.Types() {
		types = append(types, known.Short())
	}
	prefix, _, _ := strings.Cut(string(event.JobFailed), event.JobFailed.Short())
	return definitions{
		"text":   {Type: []string{"string", "number", "boolean", "null"}},
		"number": {Type: []string{"number", "string", "null"}, Pattern: `^\s*([-+]?[0-9.].*` + quotedNull + `)\s*$` + orVariable},
		"boolean": {
			Type:    []string{"boolean", "string", "null"},
			Pattern: `^\s*(true|True|TRUE|false|False|FALSE|[Yy](es)?|YES|[Nn]o?|NO|[Oo]n|ON|[Oo]ff|OFF` + quotedNull + `)\s*$` + orVariable,
		},
		"duration": {
			If:   &schema{Const: new(0)},
			Else: &schema{Type: []string{"string", "null"}, Pattern: `^\s*[-+]?(0|([0-9.]+([nuµμm]?s|[mhdwy]))+)\s*$` + orVariable},
		},
		// A refusal lists the short names. Other spellings pass by the condition.
		"eventType": {
			If:   &schema{Type: []string{"string", "null"}, Pattern: `^` + regexp.QuoteMeta(prefix) + `|^\s|\s$` + orVariable},
			Else: &schema{Enum: types},
		},
	}
}

// of adds the definitions that t needs, and returns a reference to its own.
func (defs definitions) of(t reflect.Type) *schema {
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return refTo("duration")
	case t == reflect.TypeFor[event.Type]():
		return refTo("eventType")
	case t.Kind() == reflect.String, reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return refTo("text")
	case t == reflect.TypeFor[config.Workload]():
		defs["presetOrWorkload"] = &schema{If: &schema{Type: []string{"string"}}, Else: defs.section(t)}
		return refTo("presetOrWorkload")
	case t.Kind() == reflect.Bool:
		return refTo("boolean")
	case t.Kind() == reflect.Pointer:
		return defs.of(t.Elem())
	case t.Kind() == reflect.Struct:
		return defs.section(t)
	case t.Kind() == reflect.Slice:
		item := defs.of(t.Elem())
		name := "listOf." + item.name()
		defs[name] = &schema{If: &schema{Type: []string{"array"}}, Then: &schema{Items: item}, Else: item}
		return refTo(name)
	case t.Kind() == reflect.Map:
		item := defs.of(t.Elem())
		name := "mapOf." + item.name()
		defs[name] = &schema{Type: []string{"object", "null"}, PatternProperties: map[string]*schema{"": item}}
		return refTo(name)
	}
	return refTo("number")
}

func (defs definitions) section(t reflect.Type) *schema {
	section := &schema{Type: []string{"object", "null"}, AdditionalProperties: new(false), Properties: map[string]*schema{}}
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		isDescribedApart := field.Type == reflect.TypeFor[[]config.Sink]()
		if key != "" && key != "-" && !isDescribedApart {
			section.Properties[key] = defs.of(field.Type)
		}
	}
	defs[t.String()] = section
	return refTo(t.String())
}

// sink describes an entry of "sinks".
func (defs definitions) sink(settings map[string]reflect.Type) *schema {
	ref := defs.of(reflect.TypeFor[config.Sink]())
	sink := defs[ref.name()]
	common := slices.Sorted(maps.Keys(sink.Properties))
	sink.Required = []string{"name"}
	sink.Properties["name"] = &schema{Type: []string{"string", "number", "boolean"}, Pattern: `^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$|^\s|\s$|\$\{`}
	sink.AdditionalProperties = nil
	sink.Dependencies = map[string]*schema{}
	kinds := slices.Sorted(maps.Keys(settings))
	for _, kind := range kinds {
		block := &schema{AllOf: []*schema{defs.of(settings[kind])}}
		for _, keys := range destinationKeys[kind] {
			block.Type, block.AllOf = []string{"object"}, append(block.AllOf, requireOneOf(keys))
		}
		sink.Properties[kind] = block
		sink.Dependencies[kind] = &schema{PropertyNames: &schema{Enum: append(slices.Clip(common), kind)}}
	}
	// With no other key than the common ones, it has no kind.
	sink.If, sink.Then = &schema{PropertyNames: &schema{Enum: common}}, requireOneOf(kinds)
	return ref
}

func requireOneOf(keys []string) *schema {
	var either schema
	for _, key := range keys {
		either.AnyOf = append(either.AnyOf, &schema{Required: []string{key}})
	}
	return &either
}
