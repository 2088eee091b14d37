package store

import (
	"context"
	"database/sql"
	"time"
)

// Report notes that the cluster's jobherald was at work at that time.
func (s *Store) Report(ctx context.Context, cluster string, at time.Time) error {
	return s.transact(ctx, func(tx session, _ int64) error {
		return tx.insert(ctx, "clusters (name, seen_at)", replacing("name", "seen_at"), []values{{storable(cluster), seconds(at)}})
	})
}

// SetTimeZone names the zone of the cluster's CronJobs that name none. It is for a cluster that has reported.
func (s *Store) SetTimeZone(ctx context.Context, cluster, zone string) error {
	return s.transact(ctx, func(tx session, _ int64) error {
		_, err := tx.exec(ctx, "UPDATE clusters SET time_zone = ? WHERE name = ?", zone, storable(cluster))
		return err
	})
}

// Namespaces is a method of [Reader].
func (s *Store) Namespaces(ctx context.Context, scope Scope) ([]Namespace, error) {
	where := within(scope, "n")
	query := "SELECT cluster, namespace FROM namespaces n" + where.String() + " ORDER BY cluster, namespace"
	return read(ctx, s, query, where.args, func(rows *sql.Rows) (n Namespace, err error) {
		err = rows.Scan(&n.Cluster, &n.Name)
		return n, err
	})
}

// Clusters is a method of [Reader].
func (s *Store) Clusters(ctx context.Context, scope Scope) ([]Cluster, error) {
	where := &conditions{}
	where.equal("name", scope.Cluster)
	if !scope.AllNamespaces {
		visible := within(scope, "n")
		where.add("name IN (SELECT cluster FROM namespaces n"+visible.String()+")", visible.args...)
	}
	return read(ctx, s, "SELECT name, seen_at FROM clusters"+where.String()+" ORDER BY name", where.args, func(rows *sql.Rows) (c Cluster, err error) {
		var seenAt int64
		err = rows.Scan(&c.Name, &seenAt)
		c.SeenAt = timeOf(seenAt)
		return c, err
	})
}
