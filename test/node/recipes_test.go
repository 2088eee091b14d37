//go:build node

package node

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/manual"
	"github.com/jobherald/jobherald/test/internal/receiver"
	"github.com/jobherald/jobherald/test/internal/repo"
)

const recipeWithPolicy = "clean-up-jobs.md"

// A recipe is the tutorial, or a page of docs/tasks that has the comment manual.Tested.
func TestRecipes(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(repo.Path("docs", "tasks", "*.md"))
	if err != nil {
		t.Fatal(err)
	}
	recipes := 0
	for _, page := range append(pages, repo.Path("docs", "tutorial.md")) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		name := filepath.Base(page)
		if name == recipeWithPolicy || !strings.Contains(string(text), manual.Tested) {
			continue
		}
		recipes++
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			followRecipe(manual.NewTerminal(t, shared, binary), page)
		})
	}
	if recipes < 2 {
		t.Fatalf("the tutorial and some page of docs/tasks must have %s", manual.Tested)
	}
}

// The policy warns in every namespace, so no other test runs beside this one.
func TestRecipeWithThePolicy(t *testing.T) {
	term := manual.NewTerminal(t, shared, binary)
	if binaries.KubernetesBefore("1.30") {
		_, err := shared.Kubectl(t.Context(), "", "apply", "-f", repo.Path("deploy", "policy", "policy.yaml"))
		if err == nil || !strings.Contains(err.Error(), `no matches for kind "ValidatingAdmissionPolicy"`) {
			t.Errorf("the policy is said to need 1.30, and applying it gave %v", err)
		}
		return
	}
	defer func() {
		if _, err := term.Run("kubectl delete --ignore-not-found -f deploy/policy/policy.yaml"); err != nil {
			t.Fatal(err)
		}
		err := await.Until(t.Context(), "the policy to go", func() error {
			_, err := term.Run("kubectl create job probe --image x --dry-run=server --warnings-as-errors")
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}()
	followRecipe(term, repo.Path("docs", "tasks", recipeWithPolicy))
}

// followRecipe replaces only the image, the namespace and the ports of the receiver and the API.
func followRecipe(term *manual.Terminal, page string) {
	term.Env = append(term.Env, "WEBHOOK_SECRET="+receiver.NewSecret())
	local := strings.NewReplacer("busybox:1.37", cluster.Busybox, "default", term.Namespace, "8000", strconv.Itoa(child.FreePort()), "8081", strconv.Itoa(child.FreePort()))
	term.Follow(page, local)
}
