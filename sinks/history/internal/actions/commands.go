package actions

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/watcher/event"
)

// kubernetesName fits every name that Kubernetes accepts for these objects. To a shell, a flag parser and a silence's pattern it is one plain word.
var kubernetesName = regexp.MustCompile(`^[A-Za-z0-9][\w.-]{0,252}$`)

// AreNames reports whether a command may have these names in it.
func AreNames(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !kubernetesName.MatchString(name) })
}

// Reaches reports whether the series is of the install that this service acts on.
func (s *Service) Reaches(series store.Series) bool {
	return s.Actor != nil && series.Cluster == s.Cluster && series.Install == s.Instance.Namespace+"/"+s.Instance.Name
}

// InstanceFlags address the install that has the series, or this one if that is not known.
func (s *Service) InstanceFlags(series store.Series) string {
	instance := s.Instance
	if namespace, name, _ := strings.Cut(series.Install, "/"); namespace != "" {
		instance = config.Instance{Namespace: namespace, Name: name}
	}
	if !AreNames(instance.Namespace, instance.Name) {
		return ""
	}
	return instance.Flags()
}

// Command is for a machine that reaches the series' cluster. Its silence covers each kind of series of that name. It is empty if a name could mean something to a shell.
func (s *Service) Command(series store.Series, request Request) string {
	lasts := cmp.Or(request.For, "2h")
	switch {
	case !AreNames(series.Namespace, series.Name, string(series.Kind), lasts):
		return ""
	case request.Verb == event.VerbSilence:
		return fmt.Sprintf("jobherald silence add %s/%s --for %s%s", series.Namespace, series.Name, lasts, s.InstanceFlags(series))
	}
	return fmt.Sprintf("jobherald alert %s %s/%s --kind %s%s", request.Verb, series.Namespace, series.Name, series.Kind, s.InstanceFlags(series))
}

func (s *Service) unreachable(series store.Series, request Request) string {
	text := "this server does not reach, or may not change, the install of jobherald that has the alert, in cluster " + series.Cluster
	if command := s.Command(series, request); command != "" {
		text += "; run this there: " + command
		if request.Comment != "" {
			text += " (and give your comment with --comment)"
		}
	}
	return text
}
