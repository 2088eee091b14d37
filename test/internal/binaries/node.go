package binaries

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
)

// NodePaths says where a node's programs are.
type NodePaths struct {
	Scheduler, Kubelet           string
	Containerd, Ctr, Busybox, IP string
	// CNI is the folder of the network plugins.
	CNI string
}

// GetNode fetches Kubernetes's programs as Get does. The rest must be installed.
func GetNode(ctx context.Context, progress func(string)) (NodePaths, error) {
	var missing []error
	find := func(name, debianPackage string) string {
		path, err := exec.LookPath(name)
		if err != nil {
			missing = append(missing, fmt.Errorf("%s is missing; on Debian: apt-get install %s", name, debianPackage))
		}
		return path
	}
	paths := NodePaths{
		Containerd: find("containerd", "containerd"), Ctr: find("ctr", "containerd"),
		Busybox: find("busybox", "busybox-static"), IP: find("ip", "iproute2"), CNI: cniFolder(),
	}
	find("runc", "runc")
	find(filepath.Join(paths.CNI, "bridge"), "containernetworking-plugins")
	if paths.Busybox != "" && !isStatic(paths.Busybox) {
		missing = append(missing, fmt.Errorf("%s is not statically linked; on Debian: apt-get install busybox-static", paths.Busybox))
	}
	f, err := newFetcher(progress)
	if err := errors.Join(append(missing, err)...); err != nil {
		return NodePaths{}, err
	}
	dir, err := f.kubernetesPrograms(ctx, "node", []string{"kubernetes-server", "kubernetes-node"}, "kubelet", "kube-scheduler")
	paths.Kubelet, paths.Scheduler = filepath.Join(dir, "kubelet"), filepath.Join(dir, "kube-scheduler")
	return paths, err
}

func cniFolder() string {
	folders := []string{"/usr/lib/cni", "/usr/libexec/cni", "/opt/cni/bin"}
	return folders[max(0, slices.IndexFunc(folders, func(dir string) bool { return exists(filepath.Join(dir, "bridge")) }))]
}

func isStatic(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return !slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}
