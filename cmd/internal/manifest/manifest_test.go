package manifest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/jobherald/jobherald/watcher/jobwait"
)

const plainJob = `apiVersion: batch/v1
kind: Job
metadata:
  name: report
  annotations: {note: "Grüße"}
spec: {activeDeadlineSeconds: 9007199254740993}
`

func read(t *testing.T, text string) ([]jobwait.Manifest, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(t.Context(), []string{path})
}

// wantJobs compares what would be sent with YAML documents.
func wantJobs(t *testing.T, text string, want ...string) {
	t.Helper()
	manifests, err := read(t, text)
	if err != nil {
		t.Fatal(err)
	}
	normal := func(document string) string {
		converted, err := yaml.YAMLToJSON([]byte(document))
		if err != nil {
			t.Fatal(err)
		}
		return string(converted)
	}
	var got, wanted []string
	for _, m := range manifests {
		got = append(got, normal(string(m.JSON)))
	}
	for _, document := range want {
		wanted = append(wanted, normal(document))
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestAManifestIsReadHoweverItWasSaved(t *testing.T) {
	asJSON, _ := yaml.YAMLToJSON([]byte(plainJob))
	indented, _ := json.MarshalIndent(json.RawMessage(asJSON), "", "\t")
	for encodingName, e := range map[string]encoding.Encoding{
		"UTF-8": unicode.UTF8, "UTF-8 with a mark": unicode.UTF8BOM,
		"UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		for format, text := range map[string]string{"YAML": plainJob + "---\n" + plainJob, "JSON": string(indented) + "\n" + string(indented)} {
			t.Run(format+" in "+encodingName, func(t *testing.T) {
				saved, err := e.NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
				if err != nil {
					t.Fatal(err)
				}
				wantJobs(t, saved, plainJob, plainJob)
			})
		}
	}
}

func TestAnExportLosesOnlyWhatTheServerGaveIt(t *testing.T) {
	const (
		job       = `{apiVersion: batch/v1, kind: Job, %s}`
		generated = `batch.kubernetes.io/controller-uid: u, batch.kubernetes.io/job-name: a, controller-uid: u, job-name: a, `
		spec      = `spec: {newField: 9007199254740993, selector: {matchLabels: {batch.kubernetes.io/controller-uid: u}}, template: {metadata: {labels: {` + generated + `app: b}}}}`
		cleanSpec = `spec: {newField: 9007199254740993, template: {metadata: {labels: {app: b}}}}`
		manual    = `spec: {manualSelector: true, selector: {matchLabels: {controller-uid: u}}, template: {metadata: {labels: {controller-uid: u}}}}`
		owned     = `metadata: {name: a, ownerReferences: [{kind: CronJob}], finalizers: [example.com/hold]}, spec: {template: {metadata: {labels: {job-name: a}}}}`
	)
	for name, c := range map[string]struct{ given, want string }{
		"a CronJob's run": {
			`metadata: {name: a, namespace: ns, uid: u, resourceVersion: "7", generation: 1, creationTimestamp: "2026-01-01T00:00:00Z", ownerReferences: [{kind: CronJob}], ` +
				`labels: {` + generated + `team: t}, annotations: {batch.kubernetes.io/cronjob-scheduled-timestamp: x, jobherald/ignore: "true"}}, status: {failed: 1}, ` + spec,
			`metadata: {name: a, namespace: ns, labels: {team: t}, annotations: {jobherald/ignore: "true"}}, ` + cleanSpec,
		},
		"half tidied by hand":    {`metadata: {name: a}, ` + spec, `metadata: {name: a}, ` + cleanSpec},
		"with its own selector":  {`metadata: {name: a, uid: u}, ` + manual, `metadata: {name: a}, ` + manual},
		"written, with an owner": {owned, owned},
	} {
		t.Run(name, func(t *testing.T) {
			given, want := fmt.Sprintf(job, c.given), fmt.Sprintf(job, c.want)
			wantJobs(t, "---\n"+given, want)
			wantJobs(t, "apiVersion: v1\nkind: List\nitems: ["+given+"]", want)
		})
	}
}

func TestASyntaxErrorGivesItsLineInTheFileAndTheUsualCauses(t *testing.T) {
	_, err := read(t, plainJob+"---\nmetadata:\n\tname: a\n")
	if err == nil || !strings.Contains(err.Error(), "line 9") || !strings.Contains(err.Error(), "a tab") {
		t.Errorf("got %v", err)
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	aliasing := func(bytes, times int) string {
		return plainJob + "x: &x " + strings.Repeat("a", bytes) + "\ny: [" + strings.Repeat("*x,", times) + "]\n"
	}
	const expanded = "aliases (*name) written out: the limit is 32 MiB"
	for name, c := range map[string]struct{ text, want string }{
		"a byte past the limit": {plainJob + "#" + strings.Repeat("a", 3<<20-len(plainJob)), "job.yaml is too large: the limit is 3 MiB"},
		"a few aliases":         {aliasing(1000, 1000), ""},
		"Jobs that share a value": {"kind: List\nitems:\n- {apiVersion: batch/v1, kind: Job, metadata: &m {generateName: a}, x: &x " + strings.Repeat("a", 800_000) + "}\n" +
			strings.Repeat("- {apiVersion: batch/v1, kind: Job, metadata: *m, x: *x}\n", 3), ""},
		"one Job past the limit":  {aliasing(1<<20, 3), "the Job is too large"},
		"a long string, repeated": {aliasing(500_000, 4000), expanded},
		"spread over documents":   {strings.Repeat(aliasing(1000, 2000)+"---\n", 20), expanded},
		"after JSON":              {"{}\n---\n" + aliasing(500_000, 4000), expanded},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(t, c.text)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestAFilePastALimitIsRefusedBeforeItIsDecoded(t *testing.T) {
	const tooMany = "too many keys and values"
	for name, c := range map[string]struct{ text, want string }{
		"keys":           {plainJob + "x: {" + strings.Repeat("a,", 1_500_000) + "}", tooMany},
		"empty items":    {plainJob + "x:\n" + strings.Repeat("-\n", 1_500_000), tooMany},
		"documents":      {strings.Repeat("---\n", 750_000), tooMany},
		"JSON":           {`{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "a"}, "x": [` + strings.Repeat("{},", 1_000_000) + "{}]}", tooMany},
		"aliases":        {plainJob + "x: &x " + strings.Repeat("<", 200_000) + "\ny: [" + strings.Repeat("*x,", 30) + "]", "the Job is too large"},
		"Lists in Lists": {strings.Repeat(`{"kind": "List", "items": [`, 200) + `"` + strings.Repeat("a", 1<<20) + `"` + strings.Repeat("]}", 200), "Lists in Lists"},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := read(t, c.text)
			runtime.ReadMemStats(&after)
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || !strings.Contains(err.Error(), c.want) || allocated > 64 {
				t.Errorf("got %v after allocating %d MiB, want %q", err, allocated, c.want)
			}
		})
	}
}

func TestAJobWithAMegabyteOfDataIsWithinTheLimits(t *testing.T) {
	if _, err := read(t, plainJob+"x: |\n"+strings.Repeat("  2026-01-31T02:00:00Z,a-b,-1\n", 40_000)); err != nil {
		t.Error(err)
	}
}
