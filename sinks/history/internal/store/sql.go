package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
)

// session runs statements, which are written with "?" for each value, on a pool or in a transaction.
type session struct {
	dialect
	db interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
}

// values are those of a statement's placeholders.
type values []any

// read opens the database if need be, and scans each row of a query.
func read[T any](ctx context.Context, s *Store, query string, args values, scan func(*sql.Rows) (T, error)) (found []T, err error) {
	err = s.use(ctx, func(c *connection) (err error) {
		found, err = collect(ctx, session{s.dialect, c.readers}, query, args, scan)
		return err
	})
	return found, err
}

// errEnough is how a scan says that it wants no more rows.
var errEnough = errors.New("enough rows")

func collect[T any](ctx context.Context, in session, query string, args values, scan func(*sql.Rows) (T, error)) ([]T, error) {
	rows, err := in.db.QueryContext(ctx, in.placeholders(query), args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	found := []T{}
	for rows.Next() {
		item, err := scan(rows)
		if errors.Is(err, errEnough) {
			break
		}
		if err != nil {
			return nil, err
		}
		found = append(found, item)
	}
	return found, rows.Err()
}

func scanOne[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

// exec returns the number of rows that it changed.
func (in session) exec(ctx context.Context, query string, args ...any) (int64, error) {
	result, err := in.db.ExecContext(ctx, in.placeholders(query), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// insert adds rows to a table, which is given with its columns. onConflict may be empty.
func (in session) insert(ctx context.Context, table, onConflict string, rows []values) error {
	if len(rows) == 0 {
		return nil
	}
	statement := func(count int) string {
		return "INSERT INTO " + table + " VALUES " + repeated(placeholderList(len(rows[0])), count) + " " + onConflict
	}
	if in.rowsPerInsert() > 1 {
		for chunk := range slices.Chunk(rows, in.rowsPerInsert()) {
			if _, err := in.exec(ctx, statement(len(chunk)), slices.Concat(chunk...)...); err != nil {
				return err
			}
		}
		return nil
	}
	prepared, err := in.db.PrepareContext(ctx, in.placeholders(statement(1)))
	if err != nil {
		return err
	}
	defer prepared.Close()
	// The driver starts a goroutine for each statement whose context can end. The transaction still ends with ctx.
	ctx = context.WithoutCancel(ctx)
	for _, row := range rows {
		if _, err := prepared.ExecContext(ctx, row...); err != nil {
			return err
		}
	}
	return nil
}

// replacing is the end of an insert that overwrites these columns of a row with the same key.
func replacing(key, columns string) string {
	var assignments []string
	for column := range strings.SplitSeq(columns, ", ") {
		assignments = append(assignments, column+" = excluded."+column)
	}
	return "ON CONFLICT (" + key + ") DO UPDATE SET " + strings.Join(assignments, ", ")
}

// transact runs write as the only writer of the database, and gives it the seq of the last event.
func (s *Store) transact(ctx context.Context, write func(tx session, head int64) error) error {
	if s.isReadOnly {
		return errors.New("the history was opened only for reading")
	}
	return s.use(ctx, func(c *connection) error {
		err := s.commit(ctx, c.writers, write)
		if err == nil && c.files.haveChanged() {
			return errors.New("it was deleted or replaced during a write, which has to be repeated")
		}
		return err
	})
}

func (s *Store) commit(ctx context.Context, writers *sql.DB, write func(tx session, head int64) error) error {
	tx, err := writers.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	var head, version int64
	if first := s.dialect.beginWrite(); first != "" {
		_, err = tx.ExecContext(ctx, first)
	}
	if err == nil {
		// The version is read again, because a newer replica may have migrated meanwhile.
		err = tx.QueryRowContext(ctx, "UPDATE head SET seq = seq RETURNING seq, ("+versionQuery+")").Scan(&head, &version)
	}
	if err == nil {
		err = refuseNewer(version)
	}
	if err == nil {
		err = write(session{s.dialect, tx}, head)
	}
	if err == nil {
		err = tx.Commit()
	}
	if errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil {
		err = ctx.Err()
	}
	return err
}
