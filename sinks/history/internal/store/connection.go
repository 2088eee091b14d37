package store

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// readerConnections is more than one caller of the API may use at once.
const readerConnections = 6

// pools keep readers from holding up the writer. SQLite has one connection that writes.
type pools struct{ readers, writers *sql.DB }

func (p pools) close() error { return errors.Join(p.readers.Close(), p.writers.Close()) }

// connection is a database from when it was opened, until its files change or it fails in a way that only a new one mends.
type connection struct {
	pools
	files    *openFiles
	isBroken atomic.Bool
}

func (c *connection) isUsable() bool { return c != nil && !c.isBroken.Load() && !c.files.haveChanged() }

func (c *connection) close() error { return errors.Join(c.pools.close(), c.files.close()) }

// database holds the connection of the stores that share it.
type database struct {
	current atomic.Pointer[connection]
	// keys are those of the latest connection. They outlast it, for the reads that began with it.
	keys    atomic.Pointer[keys]
	opening chan struct{} // a lock that a context can give up on
	// users are the reads and writes that are under way. Whoever closes the connection waits for all.
	users  *semaphore.Weighted
	stores int // guarded by databases
}

const allUsers = math.MaxInt64

// databases has one entry for each SQLite file, whose stores, such as the sink's and the API's, must open it anew together:
// within a process, SQLite gives a new connection the log's index that an older one has, even if that has been deleted.
var databases = struct {
	sync.Mutex
	byPath map[string]*database
}{byPath: map[string]*database{}}

// join takes an empty path for a server, which is not shared.
func join(path string) *database {
	databases.Lock()
	defer databases.Unlock()
	db := databases.byPath[path]
	if db == nil {
		db = &database{opening: make(chan struct{}, 1), users: semaphore.NewWeighted(allUsers)}
	}
	if path != "" {
		databases.byPath[path] = db
	}
	db.stores++
	return db
}

// Close ends the connections.
func (s *Store) Close() error {
	if c := s.current.Load(); c != nil && c.files.haveChanged() { // before the lock, as in open
		defer c.files.awaitTurn(context.Background())()
	}
	databases.Lock()
	defer databases.Unlock()
	if s.isClosed.Swap(true) {
		return nil
	}
	if s.stores--; s.stores > 0 {
		return nil
	}
	delete(databases.byPath, s.path)
	c := s.current.Swap(nil)
	if c == nil {
		return nil
	}
	return errors.Join(s.retire(c), c.close())
}

func (s *Store) retire(c *connection) error {
	if !c.files.haveChanged() {
		return nil
	}
	if err := c.files.retire(s.log); !s.isReadOnly { // a store that only reads may lack the rights, and leaves it to the writer
		return err
	}
	return nil
}

var errClosed = errors.New("the history is closed")

// use opens the database if need be, and explains the error of work. Work must not call it again.
func (s *Store) use(ctx context.Context, work func(*connection) error) error {
	for !s.isClosed.Load() {
		if err := s.users.Acquire(ctx, 1); err != nil {
			return s.explain(err)
		}
		if c := s.current.Load(); c.isUsable() {
			defer s.users.Release(1)
			err := work(c)
			if s.dialect.needsNewConnection(err) {
				c.isBroken.Store(true)
			}
			return s.explain(err)
		}
		s.users.Release(1)
		if err := s.open(ctx); err != nil {
			return s.explain(err)
		}
	}
	return errClosed
}

func (s *Store) open(ctx context.Context) error {
	select {
	case s.opening <- struct{}{}:
		defer func() { <-s.opening }()
	case <-ctx.Done():
		return ctx.Err()
	}
	old := s.current.Load()
	if old.isUsable() {
		return nil
	}
	if old != nil && old.files.haveChanged() {
		defer old.files.awaitTurn(ctx)()
	}
	if err := s.disconnect(ctx); err != nil {
		return err
	}
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	databases.Lock()
	defer databases.Unlock()
	if s.stores == 0 {
		return errors.Join(errClosed, c.close())
	}
	s.current.Store(c)
	return nil
}

func (s *Store) disconnect(ctx context.Context) error {
	c := s.current.Load()
	if c == nil {
		return nil
	}
	if err := s.users.Acquire(ctx, allUsers); err != nil {
		return err
	}
	defer s.users.Release(allUsers)
	if err := s.retire(c); err != nil {
		return err
	}
	s.current.Store(nil)
	return c.close()
}

func (s *Store) connect(ctx context.Context) (*connection, error) {
	if !s.isReadOnly {
		s.dialect.prepare()
	}
	first, err := s.dialect.pools()
	if err != nil {
		return nil, err
	}
	defer first.close()
	if err := s.updateSchema(ctx, first); err != nil {
		return nil, err
	}
	// The pools that stay connect only after the files have been noted, so they cannot have older ones.
	c := &connection{}
	if c.pools, err = s.dialect.pools(); err != nil {
		return nil, err
	}
	var k *keys
	if c.files, err = s.dialect.openFiles(ctx); err == nil {
		k, err = readKeys(ctx, c.readers)
	}
	if err != nil {
		_ = c.close()
		return nil, err
	}
	s.keys.Store(k)
	return c, nil
}
