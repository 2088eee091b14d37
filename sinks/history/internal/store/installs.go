package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jobherald/jobherald/config/clock"
	"github.com/jobherald/jobherald/sinks/internal/extension"
)

// ReportEvery is how often a cluster's leader says that it is there, whether or not a Job runs. `wait --server` awaits the next report.
const ReportEvery = 5 * time.Second

// SilentAfter outlasts a change of leader and a few reports that are lost.
const SilentAfter = 2 * time.Minute

// Notice is a reason not to trust the statuses of a cluster.
type Notice struct {
	Cluster string
	Reason  NoticeReason
	// Message is for a person.
	Message string
	// Install is the one that NoticeInstallSilent is about.
	Install string
}

// NoticeReason is one word for a Notice.
type NoticeReason string

// The reasons.
const (
	// NoticeSilent is for a whole cluster, and NoticeInstallSilent for one of several installs in it.
	NoticeSilent        NoticeReason = "Silent"
	NoticeInstallSilent NoticeReason = "InstallSilent"
	NoticeBehind        NoticeReason = "Behind"
	NoticeDeadLetters   NoticeReason = "DeadLetters"
	NoticeSharedSeries  NoticeReason = "SharedSeries"
)

// install is a row of the table installs.
type install struct {
	name                     string
	writes, reportedAt       int64
	isBehind, hasDeadLetters bool
}

type installKey struct{ cluster, name string }

func installKeyOf(leader extension.Leader) installKey {
	return installKey{leader.Cluster, leader.Instance}
}

func (i install) isSilent(now time.Time) bool {
	return now.Sub(time.UnixMilli(i.reportedAt)) > SilentAfter
}

func installsOf(ctx context.Context, in session, cluster string) (map[string]install, error) {
	query := "SELECT name, writes, reported_at_ms, is_behind, has_dead_letters FROM installs WHERE cluster = ?"
	list, err := collect(ctx, in, query, values{storable(cluster)}, func(rows *sql.Rows) (i install, err error) {
		err = rows.Scan(&i.name, &i.writes, &i.reportedAt, &i.isBehind, &i.hasDeadLetters)
		return i, err
	})
	byName := map[string]install{}
	for _, i := range list {
		byName[i.name] = i
	}
	return byName, err
}

// Report notes that the install's events are stored up to that time, unless it lags. Its cluster counts as heard from unless it is blind.
func (s *Store) Report(ctx context.Context, leader extension.Leader, lag extension.Lag, at time.Time) error {
	cluster := storable(leader.Cluster)
	var heardFrom []values
	if !lag.IsBlind {
		heardFrom = []values{{cluster, seconds(at), seconds(at)}}
	}
	const columns = "reported_at_ms, is_behind, has_dead_letters"
	return s.transact(ctx, func(tx session, _ int64) error {
		if err := tx.insert(ctx, "clusters (name, seen_at, records_from)", replacing("name", "seen_at"), heardFrom); err != nil {
			return err
		}
		row := values{cluster, leader.Instance, at.UnixMilli(), lag.IsBehind || lag.IsBlind, lag.HasDeadLetters}
		return tx.insert(ctx, "installs (cluster, name, "+columns+")", replacing("cluster, name", columns), []values{row})
	})
}

// Notices is a method of [Reader].
func (s *Store) Notices(ctx context.Context, scope Scope, now, needed time.Time) (notices []Notice, err error) {
	clusters, err := s.Clusters(ctx, scope)
	if err != nil {
		return nil, err
	}
	if len(clusters) == 0 {
		return s.noticeOutsideScope(ctx, scope.Cluster, now, needed)
	}
	err = s.use(ctx, func(c *connection) error {
		for _, cluster := range clusters {
			n := noticing{session: session{s.dialect, c.readers}, scope: scope, cluster: cluster, now: now, needed: needed}
			if err := n.look(ctx); err != nil {
				return err
			}
			notices = append(notices, n.found...)
		}
		return nil
	})
	return notices, err
}

// noticeOutsideScope is for a scope that has no series yet in the cluster, which is empty for any. It names none, because the caller may not know of any.
func (s *Store) noticeOutsideScope(ctx context.Context, cluster string, now, needed time.Time) ([]Notice, error) {
	all, err := s.Clusters(ctx, Everything())
	asked := slices.DeleteFunc(slices.Clone(all), func(c Cluster) bool { return cluster != "" && c.Name != cluster })
	switch {
	case err != nil:
		return nil, err
	case len(all) == 0: // a database that is new, or has just been deleted, must not pass for one in which all is well
		return []Notice{{Reason: NoticeSilent, Message: "No cluster has reported to this history yet."}}, nil
	case needed.IsZero(), len(asked) == 0:
		return nil, nil
	}
	found, err := s.Notices(ctx, Scope{Cluster: cluster, AllNamespaces: true}, now, needed)
	reasons := map[NoticeReason]int{}
	for _, n := range found {
		reasons[n.Reason]++
	}
	if reasons[NoticeBehind]+reasons[NoticeDeadLetters] == 0 && reasons[NoticeSilent] < len(asked) { // a silent cluster beside a working one may be retired
		return nil, err
	}
	return []Notice{{Reason: NoticeBehind, Message: "A daemon has yet to confirm that the history is up to date."}}, err
}

// noticing finds the notices of one cluster.
type noticing struct {
	session
	scope       Scope
	cluster     Cluster
	now, needed time.Time
	found       []Notice
}

// add keeps the first for each reason.
func (n *noticing) add(reason NoticeReason, message string) {
	if !slices.ContainsFunc(n.found, func(other Notice) bool { return other.Reason == reason }) {
		n.found = append(n.found, Notice{Cluster: n.cluster.Name, Reason: reason, Message: message})
	}
}

func (n *noticing) look(ctx context.Context) error {
	name := n.cluster.Name
	if n.now.Sub(n.cluster.SeenAt) > SilentAfter {
		n.add(NoticeSilent, fmt.Sprintf("Cluster %s was last heard from at %s, so its statuses may be out of date.", name, n.cluster.SeenAt.Format(time.RFC3339)))
		return nil
	}
	installs, err := installsOf(ctx, n.session, name)
	var confirmedAt time.Time
	for _, key := range slices.Sorted(maps.Keys(installs)) {
		i := installs[key]
		if i.isSilent(n.now) {
			err = cmp.Or(err, n.lookAtSilent(ctx, i))
			continue
		}
		if i.isBehind {
			n.add(NoticeBehind, fmt.Sprintf("The history of cluster %s is behind, so trouble may be missing or over. It catches up by itself.", name))
		}
		confirmedAt = clock.EarlierSet(confirmedAt, time.UnixMilli(i.reportedAt))
		if i.hasDeadLetters {
			n.add(NoticeDeadLetters, fmt.Sprintf("The history of cluster %s lacks events that have become dead letters. Store them with jobherald redeliver.", name))
		}
		for _, other := range slices.Sorted(maps.Keys(installs)) {
			if other != key && !installs[other].isSilent(n.now) {
				err = cmp.Or(err, n.lookAtPair(ctx, installs[other], i))
			}
		}
	}
	if confirmedAt.Before(n.needed) {
		n.add(NoticeBehind, fmt.Sprintf("The daemon of cluster %s has yet to confirm that the history is up to date.", name))
	}
	return err
}

// lookAtSilent passes over an install whose series another has taken over, as after a move to another namespace.
func (n *noticing) lookAtSilent(ctx context.Context, silent install) error {
	where := within(n.scope, "s")
	where.add("s.is_known AND s.install = ?", silent.name)
	series, err := n.anySeries(ctx, "series_by_install", where)
	if series != "" {
		message := fmt.Sprintf("The install %s of cluster %s has stopped reporting, so series such as %s may be out of date.", silent.name, n.cluster.Name, series)
		n.found = append(n.found, Notice{n.cluster.Name, NoticeInstallSilent, message, silent.name})
	}
	return err
}

// lookAtPair asks for a report from after the series changed hands, which an install that has been replaced does not make.
func (n *noticing) lookAtPair(ctx context.Context, writer, rival install) error {
	where := within(n.scope, "s")
	where.add("s.rival <> '' AND s.rival = ? AND s.install = ? AND s.shared_at_ms <= ?", rival.name, writer.name, rival.reportedAt)
	series, err := n.anySeries(ctx, "series_by_rival", where)
	if series != "" {
		n.add(NoticeSharedSeries, fmt.Sprintf("The installs %s and %s both write series of cluster %s, such as %s, and overwrite each other's statuses. "+
			"Give each cluster a name of its own, or have them watch different Jobs.", min(writer.name, rival.name), max(writer.name, rival.name), n.cluster.Name, series))
	}
	return err
}

// anySeries returns "namespace/name", or "" if none fits.
func (n *noticing) anySeries(ctx context.Context, index string, where *conditions) (string, error) {
	where.add("s.cluster = ?", n.cluster.Name)
	query := "SELECT s.namespace || '/' || s.name FROM series s" + n.useIndex(index) + where.String() + " ORDER BY s.namespace, s.name LIMIT 1"
	found, err := collect(ctx, n.session, query, where.args, scanOne[string])
	return cmp.Or(found...), err
}
