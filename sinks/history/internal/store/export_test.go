package store

import "context"

// ExecAsWriter reaches the connection that writes, for a setting that holds only there.
func (s *Store) ExecAsWriter(ctx context.Context, statement string) error {
	_, err := s.writers.ExecContext(ctx, statement)
	return err
}
