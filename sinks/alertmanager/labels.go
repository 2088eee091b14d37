package alertmanager

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	labelNamespace = "namespace"
	labelSeries    = "series"
	labelKind      = "series_kind"
	// maxLabelValue bounds what a template prints, in characters, because each open alert's labels are saved.
	maxLabelValue = 200
)

// label is one of the operator's.
type label struct {
	name, text string
	// template is nil if text is the same for every alert.
	template *message.Template
}

var labelName = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)

func newLabels(block *config.Block, settings map[string]string) (labels []label) {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		l := label{name: name, text: settings[name]}
		var err error
		if strings.Contains(l.text, "{{") {
			l.template, err = message.ParseTemplate(l.text, message.Inert, nil)
		}
		switch {
		case !labelName.MatchString(name):
			block.Errorf("labels", `%q is no label name; use letters, digits and "_"`, name)
		case name == labelNamespace || name == labelSeries || name == labelKind:
			block.Errorf("labels", "%s tells one alert from another; remove it", name)
		case err != nil:
			block.Errorf("labels", "%s: %v", name, err)
		case l.template == nil && strings.Contains(l.text, "{."):
			block.Warnf("labels", "%s is sent as it is; a template needs two braces on each side", name)
		}
		labels = append(labels, l)
	}
	return labels
}

// labelAlert fills in the operator's labels for an alert that opens. To Alertmanager, one with other labels would be another alert.
func (s *sink) labelAlert(envelope extension.Envelope) alert.Labels {
	values := s.fixedLabels()
	if slices.ContainsFunc(s.labels, func(l label) bool { return l.template != nil }) {
		data := &envelope.Event.Data
		if data.Job == nil { // a missed run must reach the team that its failure would
			data.Job = &event.Job{Namespace: data.Namespace(), Labels: data.Labels()}
		}
		m := message.Of(envelope, nil)
		for _, l := range s.labels {
			if l.template == nil {
				continue
			}
			if text, _ := l.template.Execute(m); text != "" { // one that fails gives no label, and the alert goes out all the same
				values[l.name] = message.Line(text, maxLabelValue)
			}
		}
	}
	encoded, _ := json.Marshal(values) // strings always encode
	return alert.Labels(encoded)
}

func (s *sink) fixedLabels() map[string]string {
	values := map[string]string{}
	for _, l := range s.labels {
		if l.template == nil {
			values[l.name] = l.text
		}
	}
	return values
}

// labelsOf goes by the alert's key, which stays as it was opened when a release or the config comes to name the series otherwise.
func (s *sink) labelsOf(m message.Message) map[string]string {
	labels := map[string]string{"alertname": "JobInTrouble", "cluster": m.Cluster, labelNamespace: m.Namespace, labelSeries: m.Series, "severity": string(m.Severity)}
	if parts := strings.Split(m.Alert.Key, "/"); len(parts) > 2 {
		labels["cluster"], labels[labelNamespace], labels[labelSeries] = parts[0], parts[1], parts[len(parts)-1]
	}
	if m.Alert.Kind != "" {
		labels[labelKind] = string(m.Alert.Kind)
	}
	if json.Unmarshal([]byte(m.Alert.Labels), &labels) != nil { // it is a test, or was opened before labels were kept
		maps.Copy(labels, s.fixedLabels())
	}
	return labels
}
