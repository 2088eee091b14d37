package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/pressly/goose/v3"
)

//go:embed migrations
var migrations embed.FS

const (
	// schemaVersion is the number of the last migration.
	schemaVersion = 3
	versionTable  = "jobherald_migrations"
	versionQuery  = "SELECT coalesce(max(version_id), 0) FROM " + versionTable
)

// Check makes sure that the history could be kept in the database. It creates and changes nothing.
func (s *Store) Check(ctx context.Context) error {
	p, err := s.dialect.pools()
	if err != nil {
		return err
	}
	defer p.close()
	if _, err = s.version(ctx, p.readers); err == nil {
		err = s.dialect.checkWritable(ctx, p.writers)
	}
	return s.explain(err)
}

func (s *Store) updateSchema(ctx context.Context, p pools) error {
	version, err := s.version(ctx, p.readers)
	switch {
	case err != nil, version == schemaVersion:
		return err
	case s.isReadOnly && version == 0:
		return &SetupError{errors.New("the database holds no history yet; `jobherald run` makes one, if a history sink names this database")}
	case s.isReadOnly:
		return &SetupError{fmt.Errorf("the history has schema %d, and this jobherald reads %d; upgrade the jobherald that writes it", version, schemaVersion)}
	}
	return s.dialect.migrate(ctx, p.writers)
}

// version only reads, so that a database which it refuses is left as it was. An empty database has version 0.
func (s *Store) version(ctx context.Context, db *sql.DB) (version int64, err error) {
	exists, err := s.dialect.exists()
	if !exists {
		return 0, err
	}
	tables, err := collect(ctx, session{s.dialect, db}, s.dialect.tablesQuery(), nil, scanOne[string])
	switch {
	case err != nil, len(tables) == 0:
		return 0, err
	case !slices.Contains(tables, versionTable):
		return 0, &SetupError{fmt.Errorf("the database has another program's table %q; give the history a database of its own", tables[0])}
	}
	if err := db.QueryRowContext(ctx, versionQuery).Scan(&version); err != nil {
		return 0, err
	}
	return version, refuseNewer(version)
}

func refuseNewer(version int64) error {
	if version <= schemaVersion {
		return nil
	}
	return &SetupError{fmt.Errorf("a newer jobherald has given the history schema %d, and this one knows only %d; "+
		"upgrade jobherald, or restore a backup from before the upgrade", version, schemaVersion)}
}

func runMigrations(ctx context.Context, db *sql.DB, own dialect, dialect goose.Dialect, folder string, opts ...goose.ProviderOption) error {
	files, err := fs.Sub(migrations, "migrations/"+folder)
	if err != nil {
		return err
	}
	// Go code writes only the latest schema, so the steps that move rows all follow the last script.
	opts = append(opts, goose.WithExcludeNames([]string{schema2File, schema3File}), goose.WithGoMigrations(
		scripted(2, own, files, schema2File), scripted(3, own, files, schema3File, moveAllSeries1, rewriteSeries),
	))
	opts = append(opts, goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true))
	provider, err := goose.NewProvider(dialect, db, files, opts...)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}

// scripted runs a script and then the steps, in one transaction.
func scripted(version int64, own dialect, files fs.FS, name string, steps ...func(context.Context, session) error) *goose.Migration {
	return goose.NewGoMigration(version, &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
		script, err := fs.ReadFile(files, name)
		if err == nil {
			_, err = tx.ExecContext(ctx, own.beginMigration()+string(script))
		}
		for _, step := range steps {
			if err == nil {
				err = step(ctx, session{own, tx})
			}
		}
		return err
	}}, nil)
}
