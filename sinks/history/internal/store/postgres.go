package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

const (
	postgresWriters = 2
	connectTimeout  = 10 * time.Second
	// connectionLifetime is how long a reader can stay on a server that its name no longer leads to.
	connectionLifetime = time.Minute
	// migrationLock is arbitrary, but not goose's default, which another program on the server may hold.
	migrationLock = 0x6a6f62686572616c

	readOnlyTransaction = "25006"
)

// postgresServer is the dialect for the server that this connection string names.
type postgresServer func() (string, error)

// CheckPostgres vets a connection string. Its error never quotes it.
func CheckPostgres(text string) error {
	_, err := parsePostgres(text)
	return err
}

func parsePostgres(text string) (*pgx.ConnConfig, error) {
	const form = "write it like postgres://user:password@host:5432/database, and percent-encode any of @ / ? # % in the password"
	if strings.HasPrefix(text, "postgres://") || strings.HasPrefix(text, "postgresql://") {
		if u, err := url.Parse(text); err == nil && hasSplitPassword(u) {
			return nil, errors.New(`it has an "@" after the host; ` + form)
		}
	} else if scheme, _, isURL := strings.Cut(text, "://"); isURL && !strings.Contains(scheme, "=") {
		return nil, errors.New("it does not begin with postgres://; " + form)
	}
	config, err := pgx.ParseConfig(text)
	if err != nil {
		return nil, errors.New("it is no PostgreSQL connection string, has a bad option, or names a file that cannot be read; " + form)
	}
	// Each query is planned for its own values, and leaves nothing in the session, which PgBouncer needs.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "jobherald")
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

// hasSplitPassword finds a password with an unescaped "/", "?" or "#". Its parts would pass for the host or the database, which errors name.
func hasSplitPassword(u *url.URL) bool {
	queryFollowsHost := u.User == nil && u.Path == ""
	return strings.Contains(u.Path+u.Fragment, "@") || queryFollowsHost && strings.Contains(u.RawQuery, "@")
}

// postgresConnector is a [driver.Connector].
type postgresConnector struct {
	server postgresServer
	// validate passes over some of the hosts, unless the connection string has target_session_attrs.
	validate pgconn.ValidateConnectFunc
}

func (c postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	text, err := c.server()
	if err != nil {
		return nil, &SetupError{err}
	}
	config, err := parsePostgres(text)
	if err != nil {
		return nil, &SetupError{fmt.Errorf("postgres: %w", err)}
	}
	if config.ValidateConnect == nil {
		config.ValidateConnect = c.validate
	}
	return stdlib.GetConnector(*config).Connect(ctx)
}

func (postgresConnector) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

func (p postgresServer) pools() (pools, error) {
	pool := func(size int, validate pgconn.ValidateConnectFunc) *sql.DB {
		db := sql.OpenDB(postgresConnector{p, validate})
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		db.SetConnMaxLifetime(connectionLifetime)
		return db
	}
	return pools{pool(readerConnections, nil), pool(postgresWriters, pgconn.ValidateConnectTargetSessionAttrsReadWrite)}, nil
}

func (postgresServer) prepare() {}

func (postgresServer) openFiles(context.Context) (*openFiles, error) { return nil, nil }

// needsNewConnection is true on a primary that has been demoted. Its name may lead to the new one by now.
// It is also true of a database that has been emptied, or restored to an older schema, since opening it anew migrates it.
func (postgresServer) needsNewConnection(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	const undefinedTable = "42P01"
	return ok && (failure.Code == readOnlyTransaction || failure.Code == undefinedTable)
}

func (postgresServer) exists() (bool, error) { return true, nil }

func (postgresServer) checkWritable(ctx context.Context, writers *sql.DB) error {
	return writers.PingContext(ctx)
}

func (postgresServer) tablesQuery() string {
	return `SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename IN
		('` + versionTable + `', 'head', 'clusters', 'installs', 'namespaces', 'events', 'runs', 'labels', 'series', 'series_1', 'deliveries') ORDER BY tablename`
}

func (p postgresServer) migrate(ctx context.Context, db *sql.DB) error {
	const everySeconds, attempts = 1, 600
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockID(migrationLock), lock.WithLockTimeout(everySeconds, attempts))
	if err != nil {
		return err
	}
	for {
		// Readers take the tables in any order, so beginMigration can meet a deadlock. No work is lost by then.
		const deadlock = "40P01"
		err := runMigrations(ctx, db, p, goose.DialectPostgres, "postgres", goose.WithSessionLocker(locker))
		if failure, isAnswer := errors.AsType[*pgconn.PgError](err); !isAnswer || failure.Code != deadlock {
			return err
		}
	}
}

// beginMigration waits for the replicas of an earlier release, which go on using the tables. Like their writes, it takes head first.
func (postgresServer) beginMigration() string {
	return "LOCK TABLE head, clusters, runs, series, deliveries;\n"
}

// beginWrite keeps a writer that is frozen or cut off from holding up those of other clusters.
func (postgresServer) beginWrite() string {
	return "SET LOCAL idle_in_transaction_session_timeout = '5s'"
}

func (postgresServer) placeholders(query string) string {
	var out strings.Builder
	for i, part := range strings.Split(query, "?") {
		if i > 0 {
			out.WriteString("$" + strconv.Itoa(i))
		}
		out.WriteString(part)
	}
	return out.String()
}

func (postgresServer) useIndex(string) string { return "" }

func (postgresServer) rowsPerInsert() int { return 250 }

func (postgresServer) explain(err error) error {
	failure, isAnswer := errors.AsType[*pgconn.PgError](err)
	if errors.Is(err, pgconn.ErrReadOnlyConnection) {
		failure, isAnswer = &pgconn.PgError{Severity: "ERROR", Code: readOnlyTransaction, Message: "transaction_read_only is on"}, true
	}
	if !isAnswer {
		// The driver has a line for each try, and by default tries with and without TLS.
		lines := slices.Compact(strings.Split(err.Error(), "\n"))
		return fmt.Errorf("PostgreSQL does not answer: %s", strings.Join(strings.Fields(strings.Join(lines, " ")), " "))
	}
	var advice string
	switch failure.Code {
	case "28000", "28P01":
		advice = "refuses the login; correct the user and the password, or the server's pg_hba.conf"
	case "3D000":
		advice = "has no such database; create it, or correct its name"
	case "3F000", "42501":
		advice = "refuses a right; make the user the owner of the database, or of a schema that search_path names"
	case readOnlyTransaction:
		advice = "only reads; name the primary server, and make sure that its disk is not full"
	case "53100":
		advice = "has a full disk; make room or enlarge the volume, and consider a shorter keep"
	case "XX001", "XX002", "42P01", "42703":
		advice = "has a damaged history; restore it from a backup, or name an empty database, and restart"
	default:
		return fmt.Errorf("PostgreSQL: %w", failure)
	}
	return &SetupError{fmt.Errorf("PostgreSQL %s (%w)", advice, failure)}
}
