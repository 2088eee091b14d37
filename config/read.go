package config

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/jobherald/jobherald/config/yamlfile"
)

const (
	maxFileMiB     = 1
	maxExpandedMiB = 8
)

// read parses the file. A problem found here makes the rest unreadable, so it comes alone.
func read(path string) (*document, error) {
	doc := &document{path: path, root: &yaml.Node{Kind: yaml.MappingNode}}
	if path == "" {
		return doc, nil
	}
	text, err := yamlfile.ReadFile(path, maxFileMiB)
	if err != nil {
		return nil, err
	}
	doc.lines = strings.Split(string(text), "\n")
	if line := doc.firstLine(func(s string) bool { return !utf8.ValidString(s) || strings.Contains(s, "\x00") }); line > 0 {
		doc.report(line, "this is not UTF-8 text; save the file as UTF-8")
	} else {
		doc.parse(text)
	}
	return doc, doc.err()
}

func (d *document) parse(text []byte) {
	if line, err := yamlfile.CheckCount(maxExpandedMiB, text); err != nil {
		d.report(line, err.Error())
		return
	}
	found := false
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var node yaml.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			d.reportSyntax(err)
			return
		}
		if len(node.Content) == 0 || isNull(node.Content[0]) {
			continue
		}
		if found {
			d.report(node.Line, `a second YAML document starts here; remove the "---" and keep all settings in one`)
			return
		}
		d.root, found = node.Content[0], true
	}
	line, err := yamlfile.CheckExpanded(maxExpandedMiB, d.root)
	if err != nil {
		d.report(line, err.Error())
	}
}

var (
	syntaxError     = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor   = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
	tabIndent       = regexp.MustCompile(`^ *\t\s*\S`)
	variableInFlow  = regexp.MustCompile(`^[^#$]*[{\[](?:[^"'#]|"[^"]*"|'[^']*')*\$\{`)
	noSpaceAfterKey = regexp.MustCompile(`^[ -]*[A-Za-z]+:[^\s/]`)
	hashInFlow      = regexp.MustCompile(`^[^#]*[{\[][^#]*[:,\[]\s*#\S.*[}\]]`)
	bareConditional = regexp.MustCompile(`^[^'#]*\w: +[^'"#].* \? .* : `)
)

const hashAdvice = `"#" starts a comment, so the value is missing; put it in quotes, as in "#alerts"`

// reportSyntax names the likely cause, which the parser's own message seldom does.
func (d *document) reportSyntax(err error) {
	line, message := 1, err.Error()
	if parts := syntaxError.FindStringSubmatch(message); parts != nil {
		line, _ = strconv.Atoi(parts[1])
		line, message = max(line, 1), parts[2]
	}
	isJSON := strings.HasPrefix(strings.TrimSpace(strings.Join(d.lines, "")), "{")

	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		// The anchor's name stays out of the message: it may be a password that starts with a star.
		line = d.firstLine(func(s string) bool { return strings.Contains(s, "*"+anchor[1]) })
		d.report(line, `"*" starts an alias, and no anchor has this name; define the anchor above, or put the value in quotes`)
	} else if at := d.firstLine(tabIndent.MatchString); at > 0 && !isJSON {
		d.report(at, "this line is indented with a tab, which YAML forbids; indent with spaces")
	} else if at := d.firstLine(hashInFlow.MatchString); at > 0 {
		d.report(at, hashAdvice)
	} else if at := d.firstLine(variableInFlow.MatchString); at > 0 {
		d.report(at, `inside { } or [ ], a value with ${VAR} needs quotes, as in "${VAR}"`)
	} else if at := d.firstLine(bareConditional.MatchString); at == line {
		d.report(at, "an expression with ? and : needs single quotes around all of it")
	} else if at := d.firstLine(noSpaceAfterKey.MatchString); at > 0 {
		d.report(at, "put a plain space after the colon")
	} else {
		d.report(line, "not valid YAML: "+message+"; check the indentation and quotes around this line")
	}
}

// firstLine returns the number of the first line that matches, or 0.
func (d *document) firstLine(matches func(string) bool) int {
	return slices.IndexFunc(d.lines, matches) + 1
}
