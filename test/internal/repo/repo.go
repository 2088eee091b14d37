// Package repo finds files of the checkout, from any folder inside it.
package repo

import (
	"os"
	"path/filepath"
)

// Path returns the absolute form of a path that starts at the checkout's root.
func Path(parts ...string) string {
	dir, err := os.Getwd()
	for err == nil && dir != filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			return filepath.Join(append([]string{dir}, parts...)...)
		}
		dir = filepath.Dir(dir)
	}
	panic("this must run inside jobherald's checkout")
}
