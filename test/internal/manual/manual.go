// Package manual runs the pages of the manual as they are written. A fenced block's first line says what to do with it:
//
//	yaml file=NAME    write it to that file
//	python file=NAME  the same
//	sh                run it; each command must succeed
//	sh eventually     the same, again and again until it prints the text that follows
//	sh background     start it, and wait until it is ready
//	text              the last sh printed each of these lines, in order, with any durations
//	text background   a background command comes to print them
package manual

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/binaries"
	"github.com/jobherald/jobherald/test/internal/child"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/test/internal/daemon"
	"github.com/jobherald/jobherald/test/internal/repo"
)

// Tested is the comment by which a page asks to be run.
const Tested = "<!-- A test runs the fenced blocks of this page. -->"

var (
	fencedBlock = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	duration    = regexp.MustCompile(`\b\d+s\b`)
)

// Terminal is a reader's shell, in a folder that stands in for a clone of the repository.
type Terminal struct {
	// Namespace is new, and is that of the kubeconfig's context.
	Namespace string
	Env       []string

	t          *testing.T
	dir        string
	background []*child.Process
}

// NewTerminal has kubectl and the binary on its PATH, and every right in the cluster.
func NewTerminal(t *testing.T, c *cluster.Cluster, binary string) *Terminal {
	t.Helper()
	term := &Terminal{t: t, dir: t.TempDir()}
	kubectl, err := binaries.Kubectl(t.Context(), func(step string) { t.Log(step) })
	term.must(err)
	term.Namespace, err = c.NewNamespace(t.Context(), "manual")
	term.must(err)
	kubeconfig := filepath.Join(term.dir, "kubeconfig")
	term.must(cluster.WriteKubeconfig(kubeconfig, c.Config, term.Namespace))
	term.must(os.Symlink(repo.Path("deploy"), filepath.Join(term.dir, "deploy")))
	term.Env = append(c.ClientEnv(), "KUBECONFIG="+kubeconfig, "CLONE="+term.dir,
		"PATH="+filepath.Dir(binary)+":"+filepath.Dir(kubectl)+":"+os.Getenv("PATH"))
	return term
}

func (term *Terminal) must(err error) {
	term.t.Helper()
	if err != nil {
		term.t.Fatal(err)
	}
}

// Follow runs the page at path, after the replacements that fit it to the test's cluster.
func (term *Terminal) Follow(path string, local *strings.Replacer) {
	t := term.t
	page, err := os.ReadFile(path)
	term.must(err)
	blocks := fencedBlock.FindAllStringSubmatch(local.Replace(string(page)), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no fenced block")
	}
	var output string
	for i, block := range blocks {
		kind, text := block[1], block[2]
		_, file, isFile := strings.Cut(kind, " file=")
		switch {
		case isFile:
			err = os.WriteFile(filepath.Join(term.dir, file), []byte(text), 0o600)
		case kind == "sh":
			output, err = term.Run(text)
			t.Logf("%s%s", text, output)
		case kind == "sh eventually":
			output, err = term.runUntil(text, blocks[i+1][2])
		case kind == "sh background":
			err = term.start(text)
		case kind == "text":
			err = shows(output, text)
		case kind == "text background":
			err = await.Until(t.Context(), "the background commands", func() error { return shows(term.backgroundOutput(), text) })
		default:
			t.Fatalf("a block of the kind %q would go untested", kind)
		}
		term.must(err)
	}
}

// Run returns what the script printed, standard error included.
func (term *Terminal) Run(script string) (string, error) {
	ctx, cancel := context.WithTimeout(term.t.Context(), 20*time.Minute) // beyond the pages' own timeouts
	defer cancel()
	return child.Output(ctx, term.Env, "sh", "-ec", "cd \"$CLONE\"; exec 2>&1\n"+script)
}

func (term *Terminal) runUntil(script, lines string) (output string, err error) {
	err = await.Until(term.t.Context(), script, func() (err error) {
		output, err = term.Run(script)
		if err != nil {
			return err
		}
		return shows(output, lines)
	})
	return output, err
}

func (term *Terminal) start(command string) error {
	// Through env, so that the command may begin with VAR=value.
	process, err := child.Start(term.Env, "sh", "-ec", `cd "$CLONE"; exec env `+command)
	if err != nil {
		return err
	}
	term.t.Cleanup(process.Kill)
	term.background = append(term.background, process)
	if strings.HasPrefix(command, "jobherald run") {
		return (&daemon.Daemon{Process: process}).AwaitReady(term.t.Context())
	}
	return process.Until(term.t.Context(), command, func() error { return shows(process.Stderr.String(), "Listening") })
}

func (term *Terminal) backgroundOutput() string {
	var output strings.Builder
	for _, process := range term.background {
		output.WriteString(process.Stdout.String())
	}
	return output.String()
}

func shows(output, lines string) error {
	pattern := duration.ReplaceAllLiteralString(regexp.QuoteMeta(strings.TrimSpace(lines)), `\w+`)
	found := regexp.MustCompile("(?s)" + strings.ReplaceAll(pattern, "\n", `.*\n.*`)).MatchString(output)
	return await.That(found, "the page shows\n%s\nbut the output is\n%s", lines, output)
}
