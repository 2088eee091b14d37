package report

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/config/plural"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/route"
	"github.com/jobherald/jobherald/watcher/event"
)

// maxTeamName leaves the title room for what matters more, in characters.
const maxTeamName = 60

// period is all that the reports of one sink are made from.
type period struct {
	from, to time.Time
	// statuses has the series that are in trouble or silenced.
	statuses []event.Status
	tallies  Page
	// unlisted has the namespaces of the series that have had trouble and were overtaken by an event. The next report tells of them.
	unlisted []string
	isBlind  bool
	isSample bool
}

// teamsOf lists who gets a report: each team, and last nil for the namespaces that no team has.
func teamsOf(r *route.Route) []config.Patterns {
	var teams []config.Patterns
	for _, team := range r.Teams() {
		// One that earlier teams leave nothing must not be told that all is well.
		if !slices.Concat(teams...).Include(team) {
			teams = append(teams, team)
		}
		if slices.Contains(team, "*") {
			return teams
		}
	}
	return append(teams, nil)
}

// reports gives each namespace to the first team that has it, as a sink does with alerts.
func (p period) reports(r *route.Route) (all []extension.Envelope) {
	teams := teamsOf(r)
	parts := make([]period, len(teams))
	for i := range parts {
		parts[i] = period{from: p.from, to: p.to, isBlind: p.isBlind, tallies: Page{}}
	}
	partOf := func(namespace string) *period {
		return &parts[slices.IndexFunc(teams, func(team config.Patterns) bool { return team == nil || team.Match(namespace) })]
	}
	for _, s := range p.statuses {
		part := partOf(s.Namespace)
		part.statuses = append(part.statuses, s)
	}
	for name, t := range p.tallies {
		partOf(event.ParseSeriesKey(name).Namespace).tallies[name] = t
	}
	for _, namespace := range p.unlisted {
		part := partOf(namespace)
		part.unlisted = append(part.unlisted, namespace)
	}
	for i, team := range teams {
		all = append(all, parts[i].report(r, team))
	}
	return all
}

func (p period) report(r *route.Route, team config.Patterns) extension.Envelope {
	zone := r.Report.Location()
	overview := &alert.Overview{Team: team, Sections: p.sections(zone)}
	place, totals := placeOf(r, team), p.totals(zone)
	title := "📋 Report for " + place
	switch {
	case p.isSample:
		title, overview.Summary = "📋 Sample report for "+place, "This is a test from jobherald check, and its series are made up. "+totals+"."
	case p.isBlind:
		overview.Summary = "⚠️ jobherald cannot see all that it should, so there may be more: run `jobherald status`. " + totals + "."
	case len(overview.Sections) > 0 || len(p.unlisted) > 0:
		overview.Summary = totals + "."
	default:
		title = "✅ All is well in " + place + ": " + totals
	}
	// A leader that makes the report again after a crash gives it the same ID.
	id := fmt.Sprintf("report_%.12x", sha256.Sum256(fmt.Appendln(nil, r.Cluster, r.Daemon.Flags(), r.Name, team, p.from.UnixNano())))
	e := event.New(id, event.AlertReport, p.to, event.Data{Cluster: r.Cluster, Summary: title})
	return extension.Envelope{
		Delivery: sinks.Delivery{Event: e},
		Alert:    alert.Notification{Action: alert.Report, ID: id, At: e.Time, Key: "report " + strings.Join(team, ","), Report: overview},
	}
}

// placeOf says what a report covers, so that "all is well" claims no more than that.
func placeOf(r *route.Route, team config.Patterns) string {
	var narrowed []string
	if team != nil {
		narrowed = append(narrowed, message.Line(strings.Join(team, ", "), maxTeamName))
		if teams := r.Teams(); overlaps(team, teams[:slices.IndexFunc(teams, func(t config.Patterns) bool { return slices.Equal(t, team) })]) {
			narrowed[0] += ", except other teams' namespaces"
		}
	} else if len(r.Teams()) > 0 {
		narrowed = append(narrowed, "namespaces without a team")
	}
	if len(r.Match.Namespaces) > 0 || r.MatchesByEvent() {
		narrowed = append(narrowed, "what sink "+r.Name+" matches")
	}
	if len(narrowed) == 0 {
		return "cluster " + r.Cluster
	}
	return "cluster " + r.Cluster + " (" + strings.Join(narrowed, "; ") + ")"
}

// overlaps reports whether one of the earlier teams may have a namespace that the team's patterns cover. It goes by how they begin.
func overlaps(team config.Patterns, earlier []config.Patterns) bool {
	start := func(pattern string) string { return pattern[:strings.IndexAny(pattern+"*", "*?[")] }
	for _, theirs := range slices.Concat(earlier...) {
		if slices.ContainsFunc(team, func(own string) bool {
			return strings.HasPrefix(start(own), start(theirs)) || strings.HasPrefix(start(theirs), start(own))
		}) {
			return true
		}
	}
	return false
}

const timeLayout = "Mon 2 Jan 15:04"

// totals is a clause such as "12 runs succeeded, 1 failed from Mon 28 Dec 08:00 to Tue 29 Dec 08:00 CET".
func (p period) totals(zone *time.Location) string {
	sums := map[event.Outcome]int{}
	for t := range maps.Values(p.tallies) {
		for outcome, count := range t.Runs.All {
			sums[outcome] += count
		}
	}
	clauses := []string{plural.Of(sums[event.OutcomeSucceeded], "run") + " succeeded"}
	for _, other := range []struct {
		event.Outcome
		verb string
	}{{event.OutcomeFailed, "failed"}, {event.OutcomeAborted, "aborted"}, {event.OutcomeUnknown, "lost"}} {
		if count := sums[other.Outcome]; count > 0 {
			clauses = append(clauses, fmt.Sprint(count, " ", other.verb))
		}
	}
	return fmt.Sprintf("%s from %s to %s", strings.Join(clauses, ", "), p.from.In(zone).Format(timeLayout), p.to.In(zone).Format(timeLayout+" MST"))
}

// Samples returns the reports of a day on which each of the sink's teams has had some trouble.
func Samples(r *route.Route) (all []extension.Envelope) {
	now := time.Now().UTC()
	failing := event.SeriesKey{Namespace: "example", Kind: event.SeriesCronJob, Name: "backup"}
	p := period{
		from: now.AddDate(0, 0, -1), to: now, isSample: true,
		statuses: []event.Status{{SeriesKey: failing, State: event.StateFailing, Since: now.Add(-5 * time.Hour), Alert: &event.Alert{}, Trouble: &event.Event{}}},
		tallies: Page{
			"example":                  {Runs: event.RunCounts{Succeeded: 46, Failed: 2}},
			"example/CronJob/invoices": {Failures: 1, Was: event.StateFailing, Cause: "OOMKilled", HasRecovered: true},
			"example/CronJob/export":   {Missed: 1},
		},
	}
	for _, team := range teamsOf(r) {
		all = append(all, p.report(r, team))
	}
	return all
}
