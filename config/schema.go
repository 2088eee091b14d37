package config

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jobherald/jobherald/watcher/event"
)

// Schema describes a config file with these kinds of sink, as a JSON Schema of draft 7. It refuses only what Load would:
// unknown keys, values of the wrong type, and a sink without a name, a kind or a setting that its kind needs.
// It takes any other key of a sink for a kind that it does not know.
func Schema(kinds Kinds) ([]byte, error) {
	defs := scalarSchemas()
	root := defs.of(reflect.TypeFor[Config]())
	config := defs[reflect.TypeFor[Config]().String()]
	config.PatternProperties = map[string]*schema{"^" + anchorPrefix: {}}
	config.Properties["sinks"] = &schema{Type: []string{"array", "null"}, Items: defs.sink(kinds)}
	return json.MarshalIndent(schema{Draft: "http://json-schema.org/draft-07/schema#", AllOf: []*schema{root}, Definitions: defs}, "", "  ")
}

type schema struct {
	Draft                string             `json:"$schema,omitempty"`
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
	Definitions          definitions        `json:"definitions,omitempty"`
}

type definitions map[string]*schema

const refPrefix = "#/definitions/"

func refTo(name string) *schema { return &schema{Ref: refPrefix + name} }

func (s *schema) name() string { return strings.TrimPrefix(s.Ref, refPrefix) }

// scalarSchemas are as lenient as decodeScalar: any value may be null, in quotes, or hold a ${VAR}.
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

// of follows decodeValue.
func (defs definitions) of(t reflect.Type) *schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return defs.of(t.Elem())
	case isSection(t):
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
	case t == reflect.TypeFor[time.Duration]():
		return refTo("duration")
	case t == reflect.TypeFor[event.Type]():
		return refTo("eventType")
	case readsOwnText(t), t.Kind() == reflect.String, t.Kind() == reflect.Interface:
		return refTo("text")
	case t.Kind() == reflect.Bool:
		return refTo("boolean")
	}
	return refTo("number")
}

func (defs definitions) section(t reflect.Type) *schema {
	name := t.String()
	if t.Name() == "" {
		name = "unnamed" + strconv.Itoa(len(defs))
	}
	if defs[name] == nil {
		defs[name] = &schema{Type: []string{"object", "null"}, AdditionalProperties: new(false), Properties: map[string]*schema{}}
		fields := fieldsOf(t)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if fields[key].Type != reflect.TypeFor[[]Sink]() {
				defs[name].Properties[key] = defs.of(fields[key].Type)
			}
		}
	}
	return refTo(name)
}

// sink describes an entry of "sinks".
func (defs definitions) sink(kinds Kinds) *schema {
	entry := defs.section(reflect.TypeFor[Sink]())
	sink := defs[reflect.TypeFor[Sink]().String()]
	common := slices.Sorted(maps.Keys(sink.Properties))
	sink.Required = []string{"name"}
	sink.Properties["name"] = &schema{Type: []string{"string", "number", "boolean"}, Pattern: sinkName.String() + `|^\s|\s$|\$\{`}
	sink.AdditionalProperties = nil
	sink.Dependencies = map[string]*schema{}
	// With no other key than the common ones, it has no kind.
	sink.If, sink.Then = &schema{PropertyNames: &schema{Enum: common}}, &schema{}
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		sink.Properties[name] = defs.kind(name, kinds[name])
		sink.Dependencies[name] = &schema{PropertyNames: &schema{Enum: append(slices.Clip(common), name)}}
		sink.Then.AnyOf = append(sink.Then.AnyOf, &schema{Required: []string{name}})
	}
	return entry
}
