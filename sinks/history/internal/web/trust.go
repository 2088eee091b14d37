package web

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jobherald/jobherald/sinks/history/internal/store"
	"github.com/jobherald/jobherald/sinks/internal/message"
)

const maxClustersNamed = 3

type silentCluster struct {
	Name   string
	SeenAt moment
}

// silentClusters returns those that have stopped reporting. With a name, it looks only at that one.
func (v *visit) silentClusters(only string) (silent []silentCluster) {
	for _, c := range v.clusters {
		isAskedFor := only == "" || c.Name == only
		if isAskedFor && v.clock.now.Sub(c.SeenAt) > store.SilentAfter {
			silent = append(silent, silentCluster{message.Line(c.Name, maxName), v.relative(c.SeenAt)})
		}
	}
	return silent
}

// doubts are the notices that silentClusters does not stand for. With a name, it looks only at that cluster.
func (v *visit) doubts(only string) (messages []string) {
	for _, n := range v.notices {
		if isAskedFor := only == "" || n.Cluster == only; isAskedFor && n.Reason != store.NoticeSilent {
			messages = append(messages, message.Line(n.Message, 2*maxSentence))
		}
	}
	return messages
}

// whyLastKnown is empty while the series' status keeps coming.
func (v *visit) whyLastKnown(series store.Series) string {
	if silent := v.silentClusters(series.Cluster); len(silent) > 0 {
		return fmt.Sprintf("Cluster %s was last heard from %s.", silent[0].Name, silent[0].SeenAt.Text)
	}
	hasStopped := func(n store.Notice) bool {
		return n.Reason == store.NoticeInstallSilent && n.Cluster == series.Cluster && n.Install == series.Install
	}
	if slices.ContainsFunc(v.notices, hasStopped) {
		return "The install " + message.Line(series.Install, 2*maxName) + " has stopped reporting."
	}
	return ""
}

// recordsNote says from when the history has runs, so that an empty stretch is not taken for a quiet one. With a name, it looks only at that cluster.
func (v *visit) recordsNote(only string) string {
	clusters := slices.DeleteFunc(slices.Clone(v.clusters), func(c store.Cluster) bool { return only != "" && c.Name != only || c.RecordsFrom.IsZero() })
	if len(clusters) == 0 {
		return ""
	}
	slices.SortStableFunc(clusters, func(a, b store.Cluster) int { return b.RecordsFrom.Compare(a.RecordsFrom) })
	var parts []string
	for _, c := range clusters[:min(len(clusters), maxClustersNamed)] {
		parts = append(parts, v.minute(c.RecordsFrom).Text)
		if len(clusters) > 1 {
			parts[len(parts)-1] += " in " + message.Line(c.Name, maxName)
		}
	}
	if len(clusters) > maxClustersNamed {
		parts = append(parts, "and no later in the other clusters")
	}
	return "Records begin " + strings.Join(parts, ", ") + "."
}
