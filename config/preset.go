package config

import (
	"embed"
	"fmt"
	"path"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// presetFiles each hold a list, as it would stand under watch.workloads.
//
//go:embed presets/*.yaml
var presetFiles embed.FS

// Presets lists their names.
func Presets() (names []string) {
	files, _ := presetFiles.ReadDir("presets") // it is embedded
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return names
}

func readPreset(name string) *document {
	doc := &document{path: "preset " + name}
	text, _ := presetFiles.ReadFile(path.Join("presets", name+".yaml"))
	doc.parse(text)
	return doc
}

// Preset returns the kinds that it describes.
func Preset(name string) ([]Workload, error) {
	if names := Presets(); !slices.Contains(names, name) {
		if near := closest(name, names); near != "" {
			return nil, fmt.Errorf("unknown preset %s; did you mean %q?", quoteKey(name), near)
		}
		return nil, fmt.Errorf("unknown preset %s; the presets are %s, each an entry of its own", quoteKey(name), strings.Join(names, ", "))
	}
	const key = "workloads"
	doc := readPreset(name)
	loaded := loadWorkloads(doc.section(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar(key), doc.root}}, "", ""), key)
	return loaded, doc.err()
}

// PresetType is a kind of run that a preset describes.
type PresetType struct {
	ObjectType
	Preset string
}

// PresetTypes lists them all, and compiles no expression.
func PresetTypes() (types []PresetType) {
	for _, name := range Presets() {
		for _, node := range readPreset(name).root.Content {
			var named struct {
				APIVersion     string `yaml:"apiVersion"`
				Kind, Resource string
			}
			if node.Decode(&named) == nil { // or else it names another preset
				types = append(types, PresetType{NewObjectType(named.APIVersion, named.Kind, named.Resource), name})
			}
		}
	}
	return types
}
