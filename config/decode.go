package config

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

// The YAML library's own decoder cannot serve here: it knows no strict mode for a node, leaves
// out the keys that would have been right, and quotes values, secrets among them, in its errors.

// anchorPrefix marks top-level keys that only hold anchors, as in Compose files.
const anchorPrefix = "x-"

// decode fills the struct that target points to. Keys in others are left to the caller.
func (s *section) decode(target any, others ...string) {
	s.decodeStruct(reflect.ValueOf(target).Elem(), others)
}

func (s *section) decodeStruct(target reflect.Value, others []string) {
	s.doc.learn(target.Type(), s.path, others...)
	fields := fieldsOf(target.Type())
	s.checkShape("; the keys here are " + strings.Join(s.doc.known[s.path], ", "))
	for _, e := range s.entries {
		key := e.key.Value
		field, known := fields[key]
		switch {
		case slices.Contains(others, key), s.path == "" && strings.HasPrefix(key, anchorPrefix):
		case known:
			s.decodeValue(key, e.value, target.FieldByIndex(field.Index))
		default:
			s.doc.unknown = append(s.doc.unknown, unknownKey{key, s.path, e.key.Line})
		}
	}
}

func fieldsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key == "" {
			key = strings.ToLower(field.Name)
		}
		if field.IsExported() && key != "-" {
			fields[key] = field
		}
	}
	return fields
}

// isSection reports whether a file spells a value of type t as keys of its own.
func isSection(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !readsOwnText(t)
}

func readsOwnText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

var commentedValue = regexp.MustCompile(`^[^#]*[:-]\s+#[^\s#]`)

// hasCommentAsValue finds a slip such as `channel: #alerts`, which YAML reads as no value.
func (d *document) hasCommentAsValue(line int) bool {
	isInFile := line > 0 && line <= len(d.lines)
	return isInFile && commentedValue.MatchString(d.lines[line-1])
}

func (s *section) decodeValue(key string, node *yaml.Node, target reflect.Value) {
	if isNull(node) {
		isText := target.Kind() == reflect.String || target.Type() == reflect.TypeFor[Secret]()
		if isText && s.doc.hasCommentAsValue(s.line(key)) {
			s.errorf(key, hashAdvice)
		}
		return
	}
	switch {
	case target.Type() == reflect.TypeFor[[]Workload]():
		target.Set(reflect.ValueOf(loadWorkloads(s, key)))
	case target.Kind() == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		s.decodeValue(key, node, target.Elem())
	case isSection(target.Type()) && node == s.find(key).value:
		s.child(key).decodeStruct(target, nil)
	case isSection(target.Type()):
		s.doc.section(node, join(s.path, key)+"[]", s.name(key)).decodeStruct(target, nil)
	case key == "selector" && node.Kind != yaml.ScalarNode:
		s.errorf(key, `must be one line, as for kubectl -l, such as "team=billing,tier!=test"`)
	case target.Kind() == reflect.Slice:
		s.decodeList(key, node, target)
	case target.Kind() == reflect.Map:
		s.doc.section(node, join(s.path, key), s.name(key)).decodeMap(target)
	default:
		err := s.doc.decodeScalar(node, target)
		if err != nil {
			s.errorAt(node.Line, key, err.Error())
		} else if target.Type() == reflect.TypeFor[Secret]() {
			s.warnOfLiteral(key, node)
		}
	}
}

// decodeList takes a lone value as a list of one.
func (s *section) decodeList(key string, node *yaml.Node, target reflect.Value) {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
		if target.Type().Elem().Kind() == reflect.String && strings.Contains(node.Value, ",") {
			s.errorf(key, "put a list in brackets, as in [a, b]")
			return
		}
	}
	target.SetZero()
	for _, item := range items {
		value, problems := reflect.New(target.Type().Elem()).Elem(), len(s.doc.problems)
		s.decodeValue(key, resolve(item), value)
		if !isNull(resolve(item)) && len(s.doc.problems) == problems {
			target.Set(reflect.Append(target, value))
		}
	}
}

func (s *section) decodeMap(target reflect.Value) {
	s.checkShape("")
	target.Set(reflect.MakeMap(target.Type()))
	for _, e := range s.entries {
		// A key is shown in messages, and a missing space after its colon puts the value in it.
		if !plainKey.MatchString(e.key.Value) {
			s.errorAt(e.key.Line, "", fmt.Sprintf("%s is no valid name; put a space after its colon", quoteKey(e.key.Value)))
			continue
		}
		value := reflect.New(target.Type().Elem()).Elem()
		s.decodeValue(e.key.Value, e.value, value)
		if !s.refused[e.key.Value] {
			target.SetMapIndex(reflect.ValueOf(e.key.Value).Convert(target.Type().Key()), value)
		}
	}
}

// hasTag also finds the "!" of "! self.ok", which the parser drops without a trace.
func (d *document) hasTag(node *yaml.Node) bool {
	if !strings.HasPrefix(node.ShortTag(), "!!") {
		return true
	}
	isInFile := node.Column > 0 && node.Line <= len(d.lines)
	if !isInFile || !strings.Contains(d.lines[node.Line-1], "! ") {
		return false
	}
	line := []rune(d.lines[node.Line-1])
	return strings.HasPrefix(string(line[min(node.Column-1, len(line)):]), "! ")
}

func (d *document) decodeScalar(node *yaml.Node, target reflect.Value) error {
	if node.Kind != yaml.ScalarNode {
		return errors.New("must be a single value; put it in quotes if it holds a colon or brackets")
	}
	// A secret is masked wherever it is shown, so this slip would be hard to find.
	isSecret := target.Type() == reflect.TypeFor[Secret]()
	if isSecret && bareVariable.MatchString(node.Value) {
		return errors.New("a variable needs braces, as in ${NAME}; a secret that really ends like $NAME goes in a file")
	}
	if d.hasTag(node) {
		return errors.New(`"!" starts a YAML tag; put the value in quotes`)
	}
	text, err := d.expand(node.Value)
	// Where a CI system withholds a secret, it sets the variable to nothing.
	expandsToNothing := err == nil && text == "" && node.Value != ""
	isAbsentSecret := isSecret && (expandsToNothing || errors.Is(err, errUnset))
	switch {
	case d.options.NoSecrets && isAbsentSecret:
		target.Set(reflect.ValueOf(Secret{value: &absentValue}))
		return nil
	case d.options.NoSecrets && errors.Is(err, errUnset):
		return fmt.Errorf("%w; this setting is no secret, and so is still checked", err)
	case err != nil:
		return err
	}
	if unmarshaler, ok := reflect.TypeAssert[encoding.TextUnmarshaler](target.Addr()); ok {
		return unmarshaler.UnmarshalText([]byte(text))
	}
	text = strings.TrimSpace(text)
	switch {
	case target.Type() == reflect.TypeFor[time.Duration]():
		duration, err := ParseDuration(text)
		if err != nil {
			return fmt.Errorf("%q %w", node.Value, err)
		}
		target.SetInt(int64(duration))
	case target.Kind() == reflect.String:
		target.SetString(text)
	case (&yaml.Node{Kind: yaml.ScalarNode, Value: text}).Decode(target.Addr().Interface()) != nil:
		if target.Kind() == reflect.Bool {
			return errors.New("must be true or false")
		}
		return fmt.Errorf("must be a number (%s)", target.Kind())
	}
	return nil
}
