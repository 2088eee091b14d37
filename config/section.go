package config

import (
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"
)

// section is a YAML mapping, with aliases and merge keys resolved.
type section struct {
	doc     *document
	path    string // where it stands, such as "sinks[].slack"
	label   string // what messages call it, such as "slack"
	start   int
	entries []entry
	byKey   map[string]int
	// misshapen means that the file has a list or a plain value here.
	misshapen bool
	// refused holds the keys already reported, so that one mistake gives one message.
	refused  map[string]bool
	children map[string]*section
}

type entry struct{ key, value *yaml.Node }

func (d *document) section(node *yaml.Node, path, label string) *section {
	s := &section{
		doc: d, path: path, label: label, start: node.Line,
		byKey: map[string]int{}, refused: map[string]bool{}, children: map[string]*section{},
	}
	s.collect(node)
	return s
}

func (s *section) collect(node *yaml.Node) {
	if isNull(node) {
		return
	}
	if node.Kind != yaml.MappingNode {
		s.misshapen = true
		return
	}
	var merged []*yaml.Node
	own := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		first, repeated := own[key.Value]
		_, overridden := s.byKey[key.Value]
		switch {
		case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case repeated:
			s.doc.report(key.Line, fmt.Sprintf("key %s is already set on line %d; remove one", quoteKey(key.Value), first))
		case !overridden:
			s.byKey[key.Value] = len(s.entries)
			s.entries = append(s.entries, entry{key, value})
		}
		own[key.Value] = key.Line
	}
	for _, node := range merged {
		s.collect(resolve(node))
	}
}

func (s *section) checkShape(advice string) {
	if s.misshapen {
		s.errorf("", `must hold "key: value" settings, with a space after each colon%s`, advice)
	}
}

func (s *section) find(key string) *entry {
	if i, ok := s.byKey[key]; ok {
		return &s.entries[i]
	}
	return nil
}

// child returns the section under key, which is empty if the file has none.
func (s *section) child(key string) *section {
	if child := s.children[key]; child != nil {
		return child
	}
	node := yaml.Node{Kind: yaml.MappingNode}
	if e := s.find(key); e != nil {
		node = *e.value
	}
	node.Line = s.line(key)
	child := s.doc.section(&node, join(s.path, key), s.name(key))
	s.children[key] = child
	return child
}

// items returns those of the list under key, and reports problem if something else is there.
func (s *section) items(key, problem string) (nodes []*yaml.Node) {
	list := s.find(key)
	if list == nil || isNull(list.value) {
		return nil
	}
	if list.value.Kind != yaml.SequenceNode {
		s.errorf(key, "%s", problem)
		return nil
	}
	for _, node := range list.value.Content {
		if !isNull(resolve(node)) {
			nodes = append(nodes, resolve(node))
		}
	}
	return nodes
}

// itemsOrOne is items, and takes a lone value as a list of one.
func (s *section) itemsOrOne(key string) []*yaml.Node {
	if lone := s.find(key); lone != nil && lone.value.Kind != yaml.SequenceNode && !isNull(lone.value) {
		return []*yaml.Node{lone.value}
	}
	return s.items(key, "")
}

func (s *section) line(key string) int {
	if e := s.find(key); e != nil {
		return e.key.Line
	}
	return s.start
}

// itemLine returns the line on which the list under key holds value.
func (s *section) itemLine(key, value string) int {
	if e := s.find(key); e != nil {
		for _, item := range e.value.Content {
			if item.Value == value {
				return item.Line
			}
		}
	}
	return s.line(key)
}

func (s *section) name(key string) string {
	if s.path == "sinks[]" && key != "" {
		return key
	}
	if name := join(s.label, key); name != "" {
		return name
	}
	return "the file"
}

// errorf reports a problem with key, which may be a dotted path, or with the section if key is empty.
func (s *section) errorf(key, format string, args ...any) {
	if parent, rest, nested := strings.Cut(key, "."); nested {
		s.child(parent).errorf(rest, format, args...)
		return
	}
	if !s.refused[key] && !s.refused[""] {
		s.errorAt(s.line(key), key, fmt.Sprintf(format, args...))
	}
}

func (s *section) errorAt(line int, key, text string) {
	s.refused[key] = true
	s.doc.report(line, s.name(key)+": "+text)
}

func join(path, key string) string {
	return strings.Trim(path+"."+key, ".")
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
