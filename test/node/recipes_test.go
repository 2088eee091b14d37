//go:build node

package node

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/internal/repo"
)

// The pages of docs/recipes are run as they are written. A fenced block's first line says what to do with it:
//
//	yaml file=NAME    write it to that file
//	sh                run it; each command must succeed
//	sh eventually     the same, again and again until it prints the text that follows
//	sh background     start it, and wait until it is ready
//	text              the last sh printed each of these lines, in order, with any durations
//	text background   a background command comes to print them
//
// Only the image, the namespace and the receiver's port are replaced.

func TestRecipes(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(repo.Path("docs", "recipes", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatalf("no recipes: %v", err)
	}
	for _, page := range pages {
		if name := filepath.Base(page); name != recipeWithPolicy {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				newRecipe(t).follow(name)
			})
		}
	}
}

const recipeWithPolicy = "cleanup.md"

// The policy warns in every namespace, so no other test runs beside this one.
func TestRecipeWithThePolicy(t *testing.T) {
	r := newRecipe(t)
	defer func() {
		_, err := r.run("kubectl delete --ignore-not-found -f deploy/policy/policy.yaml")
		r.must(err)
		r.must(await.Until(t.Context(), "the policy to go", func() error {
			_, err := r.run("kubectl create job probe --image x --dry-run=server --warnings-as-errors")
			return err
		}))
	}()
	r.follow(recipeWithPolicy)
}

// recipe is a reader's terminal.
type recipe struct {
	*testing.T
	namespace, dir string
	env            []string
	background     []*child.Process
}

func newRecipe(t *testing.T) *recipe {
	t.Helper()
	r := &recipe{T: t, dir: t.TempDir()}
	kubectl, err := binaries.Kubectl(t.Context(), progress)
	r.must(err)
	r.namespace, err = shared.NewNamespace(t.Context(), "recipe")
	r.must(err)
	kubeconfig := filepath.Join(r.dir, "kubeconfig")
	r.must(cluster.WriteKubeconfig(kubeconfig, shared.Config, r.namespace))
	r.must(os.Symlink(repo.Path("deploy"), filepath.Join(r.dir, "deploy")))
	r.env = append(shared.ClientEnv(), "KUBECONFIG="+kubeconfig, "WEBHOOK_SECRET="+receiver.NewSecret(), "RECIPE_DIR="+r.dir,
		"PATH="+filepath.Dir(binary)+":"+filepath.Dir(kubectl)+":"+os.Getenv("PATH"))
	return r
}

func (r *recipe) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

var (
	recipeBlock    = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	recipeDuration = regexp.MustCompile(`\b\d+s\b`)
)

func (r *recipe) follow(name string) {
	page, err := os.ReadFile(repo.Path("docs", "recipes", name))
	r.must(err)
	local := strings.NewReplacer("busybox:1.37", cluster.Busybox, "default", r.namespace, "8000", strconv.Itoa(child.FreePort()))
	blocks := recipeBlock.FindAllStringSubmatch(local.Replace(string(page)), -1)
	if len(blocks) == 0 {
		r.Fatal("the page has no fenced block")
	}
	var output string
	for i, block := range blocks {
		kind, text := block[1], block[2]
		switch file, isFile := strings.CutPrefix(kind, "yaml file="); {
		case isFile:
			err = os.WriteFile(filepath.Join(r.dir, file), []byte(text), 0o600)
		case kind == "sh":
			output, err = r.run(text)
			r.Logf("%s%s", text, output)
		case kind == "sh eventually":
			err = await.Until(r.Context(), text, func() (err error) {
				if output, err = r.run(text); err != nil {
					return err
				}
				return recipeShows(output, blocks[i+1][2])
			})
		case kind == "sh background":
			err = r.start(text)
		case kind == "text":
			err = recipeShows(output, text)
		case kind == "text background":
			err = await.Until(r.Context(), "the background commands", func() error { return recipeShows(r.backgroundOutput(), text) })
		default:
			r.Fatalf("a block of the kind %q would go untested", kind)
		}
		r.must(err)
	}
}

func (r *recipe) run(script string) (string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), 20*time.Minute) // beyond the recipes' own timeouts
	defer cancel()
	return child.Output(ctx, r.env, "sh", "-ec", "cd \"$RECIPE_DIR\"; exec 2>&1\n"+script)
}

func (r *recipe) start(command string) error {
	process, err := child.Start(r.env, "sh", "-ec", `cd "$RECIPE_DIR"; exec `+command)
	if err != nil {
		return err
	}
	r.Cleanup(process.Kill)
	r.background = append(r.background, process)
	if strings.HasPrefix(command, "jobherald run") {
		return (&daemon.Daemon{Process: process}).AwaitReady(r.Context())
	}
	return process.Until(r.Context(), command, func() error { return recipeShows(process.Stderr.String(), "Listening") })
}

func (r *recipe) backgroundOutput() string {
	var output strings.Builder
	for _, process := range r.background {
		output.WriteString(process.Stdout.String())
	}
	return output.String()
}

func recipeShows(output, lines string) error {
	pattern := recipeDuration.ReplaceAllLiteralString(regexp.QuoteMeta(strings.TrimSpace(lines)), `\w+`)
	shows := regexp.MustCompile("(?s)" + strings.ReplaceAll(pattern, "\n", `.*\n.*`)).MatchString(output)
	return await.That(shows, "the page shows\n%s\nbut the output is\n%s", lines, output)
}
