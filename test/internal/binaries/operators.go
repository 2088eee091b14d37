package binaries

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/repo"
)

// Module is a Go module of another project, at one version.
type Module struct{ path, version, sum string }

// The modules that hold the presets' CRDs. The first two are also pinned under test/tools, to be built.
var (
	JobSet  = Module{"sigs.k8s.io/jobset", "v0.12.0", "h1:YYPuV0px8Ongq/RXmJg6V0w2UC67aiR+rCMD06vhQQQ="}
	KubeRay = Module{"github.com/ray-project/kuberay/ray-operator", "v1.5.0", "h1:KCjCQ7PSsvs9Ke+90CZbbs498nuaIJ/JkXk4vd54EVg="}
	Spark   = Module{"github.com/kubeflow/spark-operator/v2", "v2.5.0", "h1:NNgTHgQMbrGZSFJtprjssdtCaL/qlYYQY1EyXuRaP78="}
	Trainer = Module{"github.com/kubeflow/trainer/v2", "v2.2.0", "h1:whChZckEtycLo1UKH/M0hiNaCUozbLvf9JrgmMv+TAg="}
	Tekton  = Module{"github.com/tektoncd/pipeline", "v1.15.0", "h1:ZGboFUaEdpYurZWqeGT5rn9e6qmomGL/gLSKhHp2vvQ="}
	Velero  = Module{"github.com/vmware-tanzu/velero", "v1.18.1", "h1:eV+urQYesy7tJLVkGM5fs9s/nfOWKtoFezcY1r8IjJM="}
)

// Dir downloads the module's source, and returns its folder in Go's cache.
func (m Module) Dir(ctx context.Context) (string, error) {
	output, err := child.Output(ctx, nil, "go", "mod", "download", "-json", m.path+"@"+m.version)
	if err != nil {
		return "", err
	}
	var downloaded struct{ Dir, Sum string }
	if err := json.Unmarshal([]byte(output), &downloaded); err != nil {
		return "", err
	}
	if downloaded.Sum != m.sum {
		return "", fmt.Errorf("%s %s has the checksum %s, and not %s", m.path, m.version, downloaded.Sum, m.sum)
	}
	return downloaded.Dir, nil
}

// JobSetController builds the real one.
func JobSetController(ctx context.Context, progress func(string)) (string, error) {
	return operator(ctx, progress, "jobset", JobSet)
}

// RayOperator builds the real one.
func RayOperator(ctx context.Context, progress func(string)) (string, error) {
	return operator(ctx, progress, "kuberay", KubeRay)
}

func operator(ctx context.Context, progress func(string), name string, m Module) (string, error) {
	f, err := newFetcher(progress)
	if err != nil {
		return "", err
	}
	return f.built(ctx, name, m.version, m.path)
}

// built compiles the main package that the module test/tools/NAME pins.
func (f fetcher) built(ctx context.Context, name, version, mainPackage string) (string, error) {
	dir, err := f.cached(name+"-"+version, func(dir string) error {
		f.progress("Building " + name + " " + version + " (once; this takes a few minutes)")
		return run(ctx, dir, "go", "build", "-C", repo.Path("test", "tools", name), "-o", filepath.Join(dir, name), mainPackage)
	})
	return filepath.Join(dir, name), err
}
