package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/jobherald/jobherald/test/internal/await"
)

const cgroupRoot = "/sys/fs/cgroup"

// hierarchy is one mounted tree of cgroups. Version 1 has several, and version 2 one, at cgroupRoot.
type hierarchy struct {
	mountPoint, kind, controllers string
	// own is the folder of this process's cgroup.
	own string
}

func (h hierarchy) isOnlyV2() bool { return h.mountPoint == cgroupRoot }

func hierarchies() ([]hierarchy, error) {
	self, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	cgroups, cgroupErr := self.Cgroups()
	mounts, mountErr := self.MountInfo()
	var found []hierarchy
	for _, cgroup := range cgroups {
		i := slices.IndexFunc(mounts, func(m *procfs.MountInfo) bool { return strings.HasPrefix(m.MountPoint, cgroupRoot) && holds(m, cgroup) })
		if i >= 0 {
			m := mounts[i]
			own := filepath.Join(m.MountPoint, strings.TrimPrefix(cgroup.Path, m.Root))
			found = append(found, hierarchy{m.MountPoint, m.FSType, strings.Join(cgroup.Controllers, ","), own})
		}
	}
	return found, errors.Join(cgroupErr, mountErr, await.That(len(found) > 0, "no cgroups are mounted at %s", cgroupRoot))
}

func holds(m *procfs.MountInfo, cgroup procfs.Cgroup) bool {
	if len(cgroup.Controllers) == 0 {
		return m.FSType == "cgroup2"
	}
	key, value, _ := strings.Cut(cgroup.Controllers[0], "=") // "memory", or "name=systemd"
	option, has := m.SuperOptions[key]
	return m.FSType == "cgroup" && has && option == value
}

// cgroupPaths places the sandbox's cgroups as near to the caller's as they can be, so that its limits hold.
func cgroupPaths(name string) ([]string, error) {
	all, err := hierarchies()
	var paths []string
	for _, h := range all {
		parent := h.own
		for h.isOnlyV2() && !delegates(parent) {
			if parent == cgroupRoot {
				return nil, fmt.Errorf("%s/cgroup.subtree_control must enable cpu, memory and pids", cgroupRoot)
			}
			parent = filepath.Dir(parent)
		}
		paths = append(paths, filepath.Join(parent, name))
	}
	return paths, err
}

// delegates reports whether a version 2 cgroup gives its children what a kubelet needs.
func delegates(cgroup string) bool {
	enabled := words(filepath.Join(cgroup, "cgroup.subtree_control"))
	return slices.Contains(enabled, "cpu") && slices.Contains(enabled, "memory") && slices.Contains(enabled, "pids")
}

func words(path string) []string {
	content, _ := os.ReadFile(path)
	return strings.Fields(string(content))
}

func joinCgroups(paths []string) error {
	for _, path := range paths {
		if err := os.Mkdir(path, 0o755); err != nil {
			return err
		}
		// A version 1 cpuset starts empty, and takes no process until it is filled.
		for _, name := range []string{"cpuset.cpus", "cpuset.mems"} {
			if inherited := filepath.Join(path, "..", name); len(words(inherited)) > 0 {
				if err := copyFile(inherited, filepath.Join(path, name)); err != nil && !errors.Is(err, fs.ErrPermission) {
					return err
				}
			}
		}
		if err := move(os.Getpid(), path); err != nil {
			return err
		}
	}
	return nil
}

func move(pid int, cgroup string) error {
	return os.WriteFile(filepath.Join(cgroup, "cgroup.procs"), []byte(strconv.Itoa(pid)), 0o600)
}

// remountCgroups makes the sandbox's cgroups look like the roots.
func remountCgroups() error {
	all, err := hierarchies()
	if err != nil {
		return err
	}
	for _, h := range all {
		if err := syscall.Unmount(h.mountPoint, syscall.MNT_DETACH); err != nil {
			return os.NewSyscallError("umount "+h.mountPoint, err)
		}
		if err := mount(h.kind, h.mountPoint, h.kind, 0, h.controllers); err != nil {
			return err
		}
		if h.isOnlyV2() {
			return delegateRoot()
		}
	}
	return nil
}

// delegateRoot empties the root first: a version 2 cgroup that holds processes cannot hand controllers down.
func delegateRoot() error {
	leaf := filepath.Join(cgroupRoot, "init")
	if err := errors.Join(os.Mkdir(leaf, 0o755), move(1, leaf), move(os.Getpid(), leaf)); err != nil {
		return err
	}
	enable := "+" + strings.Join(words(filepath.Join(cgroupRoot, "cgroup.controllers")), " +")
	return os.WriteFile(filepath.Join(cgroupRoot, "cgroup.subtree_control"), []byte(enable), 0o600)
}

// removeCgroups retries, because a cgroup stays busy for a moment after its last process.
func removeCgroups(ctx context.Context, paths []string) error {
	return await.Until(ctx, "the cgroups to be removed", func() error {
		var errs []error
		for _, path := range paths {
			errs = append(errs, removeCgroup(path))
		}
		return errors.Join(errs...)
	})
}

func removeCgroup(path string) error {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			err = errors.Join(err, removeCgroup(filepath.Join(path, entry.Name())))
		}
	}
	return errors.Join(err, os.Remove(path))
}
