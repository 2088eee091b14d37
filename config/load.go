package config

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// Kinds maps the name of each kind of sink to the function that takes a sink of that kind.
// The function decodes the sink's Block and reports through it, so that all problems show at once.
type Kinds map[string]func(*Sink)

// Load reads the file at path, or gives the defaults if path is empty. Its error lists every
// problem, one a line. With nil kinds it leaves the sinks unread, and so needs none of their secrets.
func Load(path string, kinds Kinds) (*Config, error) {
	doc, err := read(path)
	if err != nil {
		return nil, err
	}
	cfg := defaults()
	top := doc.section(doc.root, "", "")
	top.decode(cfg, "sinks")
	cfg.validate(top)
	if kinds != nil {
		cfg.Sinks = loadSinks(top, kinds)
	}
	if err := doc.err(); err != nil {
		return nil, err
	}
	return cfg, nil
}

func loadSinks(top *section, kinds Kinds) []Sink {
	var sinks []Sink
	names, namedAt := slices.Sorted(maps.Keys(kinds)), map[string]int{}
	for _, node := range sinkNodes(top) {
		entry := top.doc.section(node, "sinks[]", "sink")
		sink := Sink{RetryFor: defaultRetryFor}
		entry.decode(&sink, names...)
		sink.validate(entry)
		if line, taken := namedAt[sink.Name]; taken && sink.Name != "" {
			entry.errorf("name", "%q is already the name of the sink on line %d; give each sink its own", sink.Name, line)
		} else {
			namedAt[sink.Name] = entry.line("name")
		}

		given := slices.DeleteFunc(slices.Clone(names), func(kind string) bool { return entry.find(kind) == nil })
		switch {
		case len(given) == 0:
			entry.errorf("", "has no kind; add one of %s", strings.Join(names, ", "))
		case len(given) > 1:
			entry.errorf("", "has both %s; make a sink of each", strings.Join(given, " and "))
		}
		for _, kind := range given {
			sink.Block = &Block{kind: kind, section: entry.child(kind)}
			kinds[kind](&sink)
		}
		sinks = append(sinks, sink)
	}
	return sinks
}

func sinkNodes(top *section) []*yaml.Node {
	top.doc.learn(reflect.TypeFor[Sink](), "sinks[]")
	list := top.find("sinks")
	if list != nil && !isNull(list.value) && list.value.Kind != yaml.SequenceNode {
		top.errorf("sinks", `must be a list; start each sink with "- name:"`)
		return nil
	}
	var nodes []*yaml.Node
	if list != nil {
		for _, node := range list.value.Content {
			if node = resolve(node); !isNull(node) {
				nodes = append(nodes, node)
			}
		}
	}
	if len(nodes) == 0 {
		return []*yaml.Node{{Kind: yaml.MappingNode, Content: []*yaml.Node{
			scalar("name"), scalar(defaultSinkKind), scalar(defaultSinkKind), {Kind: yaml.MappingNode},
		}}}
	}
	return nodes
}
