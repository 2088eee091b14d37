package config

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"gopkg.in/yaml.v3"
)

// kind learns a kind's settings by letting it decode an empty block, so that it need declare nothing for the schema.
// Each problem that it finds there is a missing setting, and the keys that make the problem go away are those of which one is required.
func (defs definitions) kind(name string, take func(*Sink)) *schema {
	settings, missing := tryBlock(name, take)
	if settings == nil {
		return &schema{}
	}
	described := &schema{AllOf: []*schema{defs.of(settings)}}
	fields := fieldsOf(settings.Elem())
	for _, problem := range missing {
		required := &schema{}
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			_, left := tryBlock(name, take, scalar(key), sampleOf(fields[key].Type))
			if !slices.Contains(left, problem) {
				required.AnyOf = append(required.AnyOf, &schema{Required: []string{key}})
			}
		}
		if len(required.AnyOf) > 0 {
			described.Type, described.AllOf = []string{"object"}, append(described.AllOf, required)
		}
	}
	return described
}

// tryBlock returns the type that the kind decodes into, if any, and the problems that it reports.
func tryBlock(name string, take func(*Sink), keysAndValues ...*yaml.Node) (reflect.Type, []problem) {
	doc := &document{}
	block := &Block{kind: name, section: doc.section(&yaml.Node{Kind: yaml.MappingNode, Content: keysAndValues}, join("sinks[]", name), name)}
	take(&Sink{Name: name, RetryFor: defaultRetryFor, Block: block})
	return reflect.TypeOf(block.decoded), doc.problems
}

// sampleOf is a value that decodes into t and is not its zero value. It need not be valid.
func sampleOf(t reflect.Type) *yaml.Node {
	switch {
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Slice:
		return sampleOf(t.Elem())
	case isSection(t):
		return &yaml.Node{Kind: yaml.MappingNode}
	case t.Kind() == reflect.Map:
		return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("key"), sampleOf(t.Elem())}}
	case t == reflect.TypeFor[time.Duration]():
		return scalar("1s")
	case t.Kind() == reflect.Bool:
		return scalar("true")
	case t.Kind() == reflect.String, readsOwnText(t):
		return scalar("/dev/null/sample") // as a path, it can be neither read nor created
	}
	return scalar("1")
}
