//go:build node

package node

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/jobherald/jobherald/test/internal/await"
	"github.com/jobherald/jobherald/test/internal/cluster"
	"github.com/jobherald/jobherald/watcher/event"
)

func TestWhatIsSaidOfRealJobs(t *testing.T) {
	s := siteOf(t) // with the node to itself
	s.prepareCluster()
	plain, withLogs := s.startDaemon("stuckAfter: 1h"), s.startDaemon("stuckAfter: 1h, logLines: 3")
	daemons, recorder := []watched{plain, withLogs}, s.startRecorder()

	cases := slices.Concat(verdictCases, interruptedCases, stuckCases, silentCases)
	var running sync.WaitGroup
	// All at once, the cases would starve the kubelet of a small machine, and it would lose Pods' last words.
	turns := make(chan struct{}, 6)
	for _, c := range cases {
		turns <- struct{}{}
		running.Go(func() {
			defer func() { <-turns }()
			t.Run(c.name, func(t *testing.T) { (&site{t, s.ctx, s.namespace}).play(c, daemons) })
		})
	}
	running.Wait()
	// Once a later Job has been stuck for as long, the silent ones have had their time to be.
	s.play(jobCase{name: "marker", options: with(impatient, misspelt), want: stuck("", nil)}, daemons)

	s.checkLogTails(cases, withLogs)
	for _, c := range cases {
		s.check(c, plain)
		if *record && !t.Failed() {
			s.must(recorder.write(c))
		}
	}
	s.wantNoLogText(plain)
}

func (s *site) prepareCluster() {
	s.kubectl("patch", "node", cluster.NodeName, "--subresource", "status", "-p", `{"status": {"capacity": {"`+slot+`": "1"}}}`)
	s.kubectl("create", "quota", "slots", "--hard", "requests."+slot+"=2")
	s.kubectl("wait", "quota", "slots", "--for", "jsonpath={.status.used}", "--timeout", "3m")
	_, err := shared.Kubectl(s.ctx, "apiVersion: v1\nkind: Node\nmetadata: {name: "+deadNode+"}\nspec: {unschedulable: true}", "apply", "-f", "-")
	s.must(err)
	s.kubectl("wait", "node", cluster.NodeName, "--for", `jsonpath={.status.allocatable.example\.com/slot}=1`, "--timeout", "3m")
}

func (s *site) play(c jobCase, daemons []watched) {
	r := &caseRun{s, s.create(c.name, c.script, c.options...), daemons}
	if c.act != nil {
		c.act(r)
	}
	for _, d := range daemons {
		s.must(await.Until(s.ctx, c.want.Story, func() error {
			story := d.story(c.name)
			isOver := slices.ContainsFunc(d.about(c.name), isVerdict) && !strings.HasSuffix(c.want.Story, "deleted")
			return await.That(isOver || regexp.MustCompile("^"+c.want.Story).MatchString(story), "%s has %q", c.name, story)
		}))
	}
}

func isVerdict(e event.Event) bool { return e.Type.IsVerdict() }

func lastCause(events []event.Event) event.Event {
	for _, e := range slices.Backward(events) {
		if e.Data.Cause != nil {
			return e
		}
	}
	return event.Event{}
}

func (s *site) check(c jobCase, d watched) {
	if story := d.story(c.name); !regexp.MustCompile("^" + c.want.Story + "$").MatchString(story) {
		s.Errorf("%s: got %q, want %q", c.name, story, c.want.Story)
	}
	got := lastCause(d.about(c.name)).Data
	if !regexp.MustCompile(c.want.Summary).MatchString(got.Summary) {
		s.Errorf("%s: the summary is %q, want %q", c.name, got.Summary, c.want.Summary)
	}
	if got.Reason == "ImagePull" { // the kubelet's own reason goes back and forth
		got.Cause.Reason = got.Reason
	}
	if diff := cmp.Diff(c.want.Cause, got.Cause, cmpopts.IgnoreFields(event.Cause{}, "Pod", "Node", "Message", "Hint")); diff != "" {
		s.Errorf("%s: the cause (-want +got):\n%s", c.name, diff)
	}
	if got.Cause != nil && (got.Cause.Hint == "" || got.Reason != "PodCreation" && !strings.HasPrefix(got.Cause.Pod, c.name)) {
		s.Errorf("%s: the cause lacks its hint or its Pod: %+v", c.name, got.Cause)
	}
}

// checkLogTails allows no wrong tail. A few may be absent: an event waits only 2 s for a kubelet that may be busy.
func (s *site) checkLogTails(cases []jobCase, d watched) {
	var present, absent []string
	for _, c := range cases {
		switch cause := lastCause(d.about(c.name)).Data.Cause; {
		case cause != nil && cause.LogTail != "" && cause.LogTail != c.logTail:
			s.Errorf("%s: the log tail is %q, want %q", c.name, cause.LogTail, c.logTail)
		case c.logTail != "" && (cause == nil || cause.LogTail == ""):
			absent = append(absent, c.name)
		case c.logTail != "":
			present = append(present, c.name)
		}
	}
	if s.Logf("log tails came for %v, and not for %v", present, absent); len(absent) >= len(present) {
		s.Error("most log tails are absent")
	}
}

func (s *site) wantNoLogText(d watched) {
	for _, arrival := range d.Arrivals() {
		if bytes.Contains(arrival.Body, []byte(logMark)) {
			s.Errorf("log text has left the cluster: %s", arrival.Body)
		}
	}
	requests, err := shared.RequestsBy(d.account.Namespace, "jobherald")
	s.must(err)
	lists := 0
	for _, request := range requests {
		if request.ObjectRef.Namespace != s.namespace || request.Verb == "watch" {
			continue
		}
		if lists++; request.Verb != "list" {
			s.Errorf("without logs, the daemon asked: %s %s", request.Verb, request.RequestURI)
		}
	}
	// One for each kind and one to check its rights; a starved server may drop a watch or two.
	if lists < 5 || lists > 12 {
		s.Errorf("the daemon made %d requests besides its watches, for %d events", lists, len(d.Arrivals()))
	}
}
