// Package docs checks the links of the repository's Markdown files.
package docs

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/jobherald/jobherald/test/internal/repo"
)

// link is a relative one. Its file is a path from the root of the repository.
type link struct{ file, anchor string }

type page struct {
	links   []link
	anchors map[string]bool
}

func TestRelativeLinksAndAnchorsResolve(t *testing.T) {
	pages := readPages(t)
	for name, page := range pages {
		for _, link := range page.links {
			_, err := fs.Stat(os.DirFS(repo.Path()), link.file)
			if err != nil {
				t.Errorf("%s links to %s, which does not exist", name, link.file)
			} else if link.anchor != "" && !pages[link.file].anchors[link.anchor] {
				t.Errorf("%s links to %s#%s, which has no such heading", name, link.file, link.anchor)
			}
		}
	}
}

func TestEveryPageOfTheManualCanBeReachedFromTheREADME(t *testing.T) {
	pages := readPages(t)
	reached := []string{"README.md"}
	for i := 0; i < len(reached); i++ {
		for _, link := range pages[reached[i]].links {
			if !slices.Contains(reached, link.file) {
				reached = append(reached, link.file)
			}
		}
	}
	for name := range pages {
		if strings.HasPrefix(name, "docs/") && !slices.Contains(reached, name) {
			t.Errorf("no link leads to %s; add it to docs/README.md, or to the README.md of its folder", name)
		}
	}
}

func readPages(t *testing.T) map[string]page {
	t.Helper()
	root := os.DirFS(repo.Path())
	pages := map[string]page{}
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		source, err := fs.ReadFile(root, name)
		if err != nil {
			return err
		}
		pages[name], err = parse(name, source)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if len(pages["README.md"].links) == 0 {
		t.Fatal("found no link in README.md")
	}
	return pages
}

func parse(name string, source []byte) (page, error) {
	parsed := page{anchors: map[string]bool{}}
	document := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	err := ast.Walk(document, func(node ast.Node, entering bool) (status ast.WalkStatus, err error) {
		if entering {
			switch node := node.(type) {
			case *ast.Heading:
				parsed.addAnchor(string(node.Lines().Value(source)))
			case *ast.Link:
				err = parsed.addLink(name, string(node.Destination))
			case *ast.Image:
				err = parsed.addLink(name, string(node.Destination))
			}
		}
		return ast.WalkContinue, err
	})
	return parsed, err
}

var punctuation = regexp.MustCompile(`[^\pL\pN _-]`)

// addAnchor names a heading as GitHub does, which numbers those that repeat.
func (p *page) addAnchor(heading string) {
	slug := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	anchor := slug
	for n := 1; p.anchors[anchor]; n++ {
		anchor = fmt.Sprintf("%s-%d", slug, n)
	}
	p.anchors[anchor] = true
}

func (p *page) addLink(from, destination string) error {
	target, err := url.Parse(destination)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", from, err)
	case target.IsAbs():
	case target.Path == "":
		p.links = append(p.links, link{from, target.Fragment})
	default:
		p.links = append(p.links, link{path.Join(path.Dir(from), target.Path), target.Fragment})
	}
	return nil
}
