package config

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

type unknownKey struct {
	key, path string
	line      int
}

// learn records the keys that the section at path takes, and those of the sections in it.
func (d *document) learn(t reflect.Type, path string, others ...string) {
	if d.known == nil {
		d.known = map[string][]string{}
	}
	_, seen := d.known[path]
	if seen && len(others) == 0 {
		return
	}
	fields := fieldsOf(t)
	d.known[path] = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(others), maps.Keys(fields)))))
	for key, field := range fields {
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if isSection(inner) && inner != t {
			d.learn(inner, join(path, key))
		}
	}
}

func (d *document) explain(u unknownKey) string {
	text := fmt.Sprintf("unknown key %s %s", quoteKey(u.key), place(u.path))
	if strings.Contains(u.key, ":") {
		return text + "; put a space after the colon"
	}
	var homes []string
	for _, path := range slices.Sorted(maps.Keys(d.known)) {
		if slices.Contains(d.known[path], u.key) {
			homes = append(homes, place(path))
		}
	}
	near := closest(u.key, d.known[u.path])
	switch {
	case near != "" && (len(homes) == 0 || near == u.key+"s"):
		return fmt.Sprintf("%s; did you mean %q?", text, near)
	case len(homes) > 0 && u.key != "name": // whoever writes that means the name of what it stands in
		return fmt.Sprintf("%s; it belongs %s, so move it there", text, strings.Join(homes, " or "))
	default:
		return fmt.Sprintf("%s; the keys here are %s", text, strings.Join(d.known[u.path], ", "))
	}
}

func place(path string) string {
	list, inEntry, isInList := strings.Cut(path, "[]")
	switch {
	case path == "":
		return "at the top level"
	case isInList && inEntry == "":
		return fmt.Sprintf("in an entry of %q", list)
	case isInList:
		return fmt.Sprintf("under a %s's %q", strings.TrimSuffix(list, "s"), inEntry[1:])
	}
	return fmt.Sprintf("under %q", path)
}

// closest returns the candidate that word is likely a slip for, or "".
func closest(word string, candidates []string) string {
	const longestWord = 64
	if len(word) > longestWord {
		return ""
	}
	best, bestDistance := "", max(2, len(word)/3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

var (
	plainKey   = regexp.MustCompile(`^[\w./-]+$`)
	keyAtStart = regexp.MustCompile(`^[\w./-]{0,64}`)
)

// quoteKey shows only the start of an odd key: in "token:xoxb-1", the rest is a secret.
func quoteKey(key string) string {
	if start := keyAtStart.FindString(key); start != key {
		key = start + "..."
	}
	return strconv.Quote(key)
}
