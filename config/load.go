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
// problem, one a line. With nil kinds it leaves the sinks and the API unread, and so needs none of their secrets.
func (o Options) Load(path string, kinds Kinds) (*Config, error) {
	doc, err := read(path)
	if err != nil {
		return nil, err
	}
	doc.options = o
	if o.HelmValues {
		doc.useHelmValues()
	}
	cfg := Defaults()
	top := doc.section(doc.root, "", "")
	apart := []string{"silences", "sinks", "api"}
	if o.OnlyHistory {
		apart = append(apart, "heartbeat")
	}
	top.decode(cfg, apart...)
	cfg.Silences = loadSilences(top)
	cfg.validate(top)
	if kinds != nil {
		cfg.Sinks = loadSinks(top, kinds, &cfg.Watch)
		cfg.API = loadAPI(top, cfg)
	}
	if err := doc.err(); err != nil {
		return nil, err
	}
	doc.warnIfEmpty(top)
	doc.passOnWarnings()
	return cfg, nil
}

func loadSinks(top *section, kinds Kinds, watch *Watch) []Sink {
	var sinks []Sink
	names, namedAt := slices.Sorted(maps.Keys(kinds)), map[string]int{}
	for _, node := range sinkNodes(top) {
		entry := top.doc.section(node, "sinks[]", "sink")
		if top.doc.options.OnlyHistory && entry.find(historyKind) == nil {
			continue
		}
		sink := Sink{RetryFor: defaultRetryFor}
		entry.decode(&sink, append([]string{"alerts", "report"}, names...)...)
		hasAlerts := entry.find("alerts") != nil
		if hasAlerts {
			sink.Alerts = new(DefaultAlerts())
			entry.child("alerts").decode(sink.Alerts)
		}
		sink.Report = loadReport(entry)
		hasReport := sink.Report != nil
		sink.validate(entry)
		watch.warnOfUnwatched(entry.child("match"), sink.Match.Namespaces)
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
			if hasAlerts && sink.Alerts == nil {
				entry.errorf("alerts", "is for sinks that reach people, and for a webhook with a url; remove it, since this %s sink gets every event", kind)
			}
			if hasReport && sink.Report == nil {
				entry.errorf("report", "is for slack, msteams and email; remove it from this %s sink", kind)
			}
		}
		sinks = append(sinks, sink)
	}
	return sinks
}

func sinkNodes(top *section) []*yaml.Node {
	top.doc.learn(reflect.TypeFor[Sink](), "sinks[]")
	nodes := top.items("sinks", `must be a list; start each sink with "- name:"`)
	if len(nodes) == 0 && !top.refused["sinks"] {
		if top.find("sinks") != nil { // as in a file that was cut short there
			top.doc.warn(top.line("sinks"), "sinks: the list is empty, so jobherald would only print events")
		}
		nodes = []*yaml.Node{{Kind: yaml.MappingNode, Content: []*yaml.Node{
			scalar("name"), scalar(defaultSinkKind), scalar(defaultSinkKind), {Kind: yaml.MappingNode},
		}}}
	}
	file := top.doc.options.HistoryFile
	if file == "" {
		return nodes
	}
	for _, node := range nodes {
		entry := top.doc.section(node, "sinks[]", "sink")
		name := entry.find("name")
		takesTheName := name != nil && name.value.Value == historyKind
		if takesTheName || entry.find(historyKind) != nil {
			entry.errorf("", "--history adds a history sink named history, and the file has such a sink already; do without one of the two")
			return nodes
		}
	}
	return append(nodes, historyNode(file))
}
