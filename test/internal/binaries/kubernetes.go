package binaries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// KubernetesVariable chooses the version of every Kubernetes program: a minor such as 1.29, or a full version.
const KubernetesVariable = "JOBHERALD_KUBERNETES"

// testedKubernetes has a release of each minor that conda-forge holds. The last is the default.
var testedKubernetes = []string{"1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3"}

var fullKubernetesVersion = regexp.MustCompile(`^1\.[1-9]\d\.(0|[1-9]\d?)$`)

// Kubernetes returns the full version that [KubernetesVariable] asks for.
func Kubernetes() (string, error) {
	oldest, newest := testedKubernetes[0], testedKubernetes[len(testedKubernetes)-1]
	value := cmp.Or(os.Getenv(KubernetesVariable), newest)
	asked := strings.TrimPrefix(value, "v")
	if fullKubernetesVersion.MatchString(asked) {
		return asked, nil
	}
	if i := slices.IndexFunc(testedKubernetes, func(full string) bool { return minorOf(full) == asked }); i >= 0 {
		return testedKubernetes[i], nil
	}
	return "", fmt.Errorf("%s is %q; it must be a minor version from %s to %s, or a full version such as %s",
		KubernetesVariable, value, minorOf(oldest), minorOf(newest), newest)
}

func minorOf(full string) string { return full[:strings.LastIndexByte(full, '.')] }

// KubernetesBefore reports whether the version that is asked for is older than other, such as 1.31. A bad value is left for [Get] to report.
func KubernetesBefore(other string) bool {
	asked, err := Kubernetes()
	return err == nil && version.MustParseGeneric(asked).LessThan(version.MustParseGeneric(other))
}

// Kubectl returns the one of the servers' version.
func Kubectl(ctx context.Context, progress func(string)) (string, error) {
	f, err := newFetcher(progress)
	if err != nil {
		return "", err
	}
	dir, err := f.kubernetesPrograms(ctx, "kubectl", []string{"kubernetes-client"}, "kubectl")
	return filepath.Join(dir, "kubectl"), err
}

// kubernetes returns the folder that holds both programs.
func (f fetcher) kubernetes(ctx context.Context) (string, error) {
	return f.kubernetesPrograms(ctx, "kubernetes", []string{"kubernetes-server"}, apiServer, controllerManager)
}

// kubernetesPrograms returns a folder that holds all of names, each of the version that is asked for.
func (f fetcher) kubernetesPrograms(ctx context.Context, cacheName string, condaPackages []string, names ...string) (string, error) {
	asked, err := Kubernetes()
	if err != nil {
		return "", err
	}
	if path, err := exec.LookPath(names[0]); err == nil {
		dir := filepath.Dir(path)
		if !slices.ContainsFunc(names, func(name string) bool { return versionOf(ctx, filepath.Join(dir, name)) != asked }) {
			return dir, nil
		}
	}
	return f.cached(cacheName+"-"+asked, func(dir string) error {
		condaErr := f.fromConda(ctx, dir, condaPackages, asked, names...)
		if condaErr == nil {
			return nil
		}
		if err := f.fromRelease(ctx, dir, asked, names); err != nil {
			return fmt.Errorf("cannot get Kubernetes %s; put %s of that version in one folder on PATH, or install micromamba:\n%w",
				asked, strings.Join(names, " and "), errors.Join(condaErr, err))
		}
		return nil
	})
}
