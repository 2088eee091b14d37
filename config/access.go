package config

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// LoadAccess returns whom a file lets in, whatever else is wrong with it. It is for a file that Load has refused.
// A setting that cannot be understood lets nobody in. The result is not vetted, so use it only with [API.Within].
func (o Options) LoadAccess(path string) API {
	doc, err := read(path)
	if err != nil && doc != nil {
		doc = doc.onlyAPI()
		err = doc.err()
	}
	if err != nil {
		return API{}
	}
	doc.options = o
	blankRepeatedKeys(doc.root)
	if api := loadAPI(doc.section(doc.root, "", ""), Defaults()); api != nil {
		return *api
	}
	return API{}
}

var (
	topLevelLine = regexp.MustCompile(`^[^\s#\]}-]`)
	apiOrAnchors = regexp.MustCompile(`^["']?(api["']? *:|` + anchorPrefix + `)`)
)

// onlyAPI parses the api block by itself, so that a slip of syntax elsewhere does not lock everyone out.
func (d *document) onlyAPI() *document {
	part := &document{path: d.path, root: &yaml.Node{Kind: yaml.MappingNode}}
	isWanted := false
	for _, line := range d.lines {
		if topLevelLine.MatchString(line) {
			isWanted = apiOrAnchors.MatchString(line)
		}
		if isWanted && !strings.HasPrefix(line, "---") {
			part.lines = append(part.lines, line)
		}
	}
	part.parse([]byte(strings.Join(part.lines, "\n")))
	return part
}

// blankRepeatedKeys unsets each key that is given twice, because either value may be the one that takes access away.
func blankRepeatedKeys(node *yaml.Node) {
	firstAt := map[string]int{}
	for i, child := range node.Content {
		blankRepeatedKeys(child)
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if !isKey || child.ShortTag() == "!!merge" {
			continue
		}
		if first, isRepeated := firstAt[child.Value]; isRepeated {
			node.Content[first+1] = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
		} else {
			firstAt[child.Value] = i
		}
	}
}

// Within returns a with only the access that limit gives too. A token is known by its value or its file, and not by its name.
func (a API) Within(limit API) API {
	a.Anonymous, a.Kubernetes = a.Anonymous && limit.Anonymous, a.Kubernetes && limit.Kubernetes
	var kept []Token
	for _, token := range a.Tokens {
		isListed := false
		for _, other := range limit.Tokens {
			if token.TokenFile == other.TokenFile && token.Token.equal(other.Token) {
				isListed, token.Namespaces, token.Write = true, token.Namespaces.within(other.Namespaces), token.Write && other.Write
			}
		}
		if isListed && len(token.Namespaces) > 0 {
			kept = append(kept, token)
		}
	}
	a.Tokens = kept
	return a
}

// within returns patterns that match only what both lists match. Of two that merely overlap, it keeps neither.
func (p Patterns) within(limit Patterns) (both Patterns) {
	for _, pattern := range slices.Concat(p, limit) {
		isInBoth := p.covers(pattern) && limit.covers(pattern)
		if isInBoth && !both.covers(pattern) {
			both = append(both, pattern)
		}
	}
	return both
}

// Include reports whether p is sure to match all that the others do.
func (p Patterns) Include(others Patterns) bool {
	return !slices.ContainsFunc(others, func(other string) bool { return !p.covers(other) })
}

// covers reports whether one of p is sure to match all that inner matches.
func (p Patterns) covers(inner string) bool {
	return slices.ContainsFunc(p, func(outer string) bool {
		// Between patterns with only stars, matching the text of one is matching all its names.
		matches, _ := path.Match(outer, inner)
		isMatchConclusive := isDNSLabel(inner) || !strings.ContainsAny(outer+inner, `?[\`)
		return outer == inner || outer == "*" || matches && isMatchConclusive
	})
}
