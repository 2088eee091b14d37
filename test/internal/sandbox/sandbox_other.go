//go:build !linux

// Package sandbox runs the calling program again in private namespaces, which only Linux has.
package sandbox

import (
	"context"
	"errors"
)

// Run fails.
func Run(func(context.Context, string) error, func(context.Context, string) (int, error)) (int, error) {
	return 0, errors.New("running containers needs Linux")
}
