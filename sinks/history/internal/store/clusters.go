package store

import (
	"context"
	"database/sql"
)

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
	return read(ctx, s, "SELECT name, seen_at, records_from FROM clusters"+where.String()+" ORDER BY name", where.args, func(rows *sql.Rows) (c Cluster, err error) {
		var seenAt, recordsFrom int64
		err = rows.Scan(&c.Name, &seenAt, &recordsFrom)
		c.SeenAt, c.RecordsFrom = timeOf(seenAt), timeOf(recordsFrom)
		return c, err
	})
}
