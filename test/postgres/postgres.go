// Package postgres runs a real PostgreSQL for jobherald's own tests. It is outside test/internal only so that
// the tests under sinks can import it, and may change in any release.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
)

// nobody is the user and group that run it for root, whom PostgreSQL refuses.
const nobody = 65534

// Server listens on the loopback interface, and keeps its port and its data through a Stop and a Start.
type Server struct {
	// Password is that of every URL that it gives.
	Password      string
	programs, dir string
	port          int
	settings      []string
	process       *child.Process
}

// New returns a Server that is running. Each setting is like "fsync=off".
func New(ctx context.Context, settings ...string) (*Server, error) {
	programs, err := binaries.Postgres(ctx, func(step string) { fmt.Fprintln(os.Stderr, step) })
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "jobherald-postgres-")
	if err != nil {
		return nil, err
	}
	s := &Server{Password: rand.Text(), programs: programs, dir: dir, port: child.FreePort(), settings: settings}
	err = s.initialize(ctx)
	if err == nil {
		err = s.Start(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) initialize(ctx context.Context) error {
	passwordFile := filepath.Join(s.dir, "password")
	err := os.WriteFile(passwordFile, []byte(s.Password), 0o600)
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Chown(s.dir, nobody, nobody), os.Chown(passwordFile, nobody, nobody))
	}
	if err != nil {
		return err
	}
	command := s.command("initdb", "--username=jobherald", "--pwfile="+passwordFile, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync")
	_, err = child.Output(ctx, nil, command[0], command[1:]...)
	if err != nil && os.Geteuid() == 0 {
		return fmt.Errorf("%w\nfor root it runs as the user nobody, who must be able to reach %s and %s", err, s.programs, s.dir)
	}
	return err
}

func (s *Server) command(program string, args ...string) []string {
	command := append([]string{filepath.Join(s.programs, program), "-D", filepath.Join(s.dir, "data")}, args...)
	if os.Geteuid() != 0 {
		return command
	}
	id := strconv.Itoa(nobody)
	return append([]string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups", "--pdeathsig", "KILL"}, command...)
}

// Start returns when the server answers.
func (s *Server) Start(ctx context.Context) (err error) {
	command := s.command("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "")
	for _, setting := range s.settings {
		command = append(command, "-c", setting)
	}
	s.process, err = child.Start(nil, command[0], command[1:]...)
	if err != nil {
		return err
	}
	return s.process.Until(ctx, "PostgreSQL", func() error { return s.Exec(ctx, "SELECT 1") })
}

// Stop is a crash: transactions are cut off, and the next Start recovers from the log.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.Signal(syscall.SIGQUIT)
		s.process.Wait()
	}
}

// Close stops the server, and deletes its data.
func (s *Server) Close() error {
	s.Stop()
	return os.RemoveAll(s.dir)
}

// NewDatabase returns the URL of an empty one.
func (s *Server) NewDatabase(ctx context.Context) (string, error) {
	return s.CopyDatabase(ctx, s.url("template1"))
}

// CopyDatabase returns the URL of a new one like that at this URL, to which nobody may be connected.
func (s *Server) CopyDatabase(ctx context.Context, url string) (string, error) {
	original, err := pgx.ParseConfig(url)
	if err != nil {
		return "", err
	}
	name := "history_" + strings.ToLower(rand.Text())
	return s.url(name), s.Exec(ctx, "CREATE DATABASE "+name+" TEMPLATE "+original.Database)
}

// Exec runs a statement outside the databases that NewDatabase has made.
func (s *Server) Exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

// Client runs a program such as pg_dump on the database at this URL.
func (s *Server) Client(ctx context.Context, program, url string, args ...string) error {
	_, err := child.Output(ctx, nil, filepath.Join(s.programs, program), append([]string{"--dbname", url}, args...)...)
	return err
}

func (s *Server) url(database string) string {
	return fmt.Sprintf("postgres://jobherald:%s@%s/%s?sslmode=disable", s.Password, child.Address(s.port), database)
}
