package nats_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/nats"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/watcher/event"
)

const createdBucket = "kv: {bucket: JOBS, create: true}"

// shelf is a leader that writes to a bucket on a real server.
type shelf struct {
	*sinksim.World
	js jetstream.JetStream
}

// withBucket calls prepare, which may be nil, before the sink starts.
func withBucket(t *testing.T, sink sinksim.Sink, prepare func(jetstream.JetStream), scenario func(*shelf)) {
	t.Helper()
	t.Parallel()
	b := startBus(t, &server.Options{JetStream: true})
	_, js := b.client()
	if prepare != nil {
		prepare(js)
	}
	sink.Kind, sink.Block = nats.Kind(), fmt.Sprintf("url: %q, timeout: 3s, %s", b.ClientURL(), sink.Block)
	sinksim.RunLive(t, sink, func(w *sinksim.World) { scenario(&shelf{w, js}) })
}

// value has the fields of an event and of a status.
type value struct {
	ID       string
	Type     event.Type
	State    event.State
	Revision int64
	Instance string
}

// contents has a line for each key, with its event's type or its state.
func (s *shelf) contents() (lines []string, err error) {
	bucket, err := s.js.KeyValue(s.Context(), "JOBS")
	if err != nil {
		return nil, err
	}
	watcher, err := bucket.WatchAll(s.Context(), jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	for entry := <-watcher.Updates(); entry != nil; entry = <-watcher.Updates() {
		var v value
		err = errors.Join(err, json.Unmarshal(entry.Value(), &v))
		lines = append(lines, entry.Key()+" "+v.Type.Short()+string(v.State))
	}
	slices.Sort(lines)
	return lines, errors.Join(err, watcher.Stop())
}

func (s *shelf) await(want ...string) {
	s.Helper()
	s.Until("the bucket", func() error {
		got, err := s.contents()
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("it has %q, want %q", got, want)
		}
		return err
	})
}

func (s *shelf) bucket() jetstream.KeyValue {
	s.Helper()
	bucket, err := s.js.KeyValue(s.Context(), "JOBS")
	s.Must(err)
	return bucket
}

func (s *shelf) tell(subject string, types ...event.Type) {
	for _, eventType := range types {
		e := sinksim.About(subject, eventType)
		e.Data.Job.CreatedAt = e.Time
		s.Tell(e)
	}
}

func (s *shelf) awaitProblem(want string) {
	s.Helper()
	s.Until("the status", func() error {
		if got := s.Status().Problem; !strings.Contains(got, want) || want == "" && got != "" {
			return fmt.Errorf("its problem is %q, want %q", got, want)
		}
		return nil
	})
}

func TestTheBucketHasEachRunsLatestEventAndEachSeriesStatus(t *testing.T) {
	withBucket(t, sinksim.Sink{Block: createdBucket}, nil, func(s *shelf) {
		s.tell("ns/db.migrate", event.JobStarted, event.JobStuck)
		s.tell("ns/done", event.JobStarted, event.JobFailed, event.JobDeleted)
		rerun := sinksim.About("ns/done", event.JobStarted)
		rerun.ID, rerun.Data.Job.Run = "rerun", "2"
		s.Accept(event.Notice{Event: rerun})
		for _, name := range []string{"a.b", "a_b"} {
			e := sinksim.About("ns/named", event.JobSucceeded)
			e.Data.Series = &event.Series{Kind: event.SeriesNamed, Name: name, LastSuccessAt: e.Time}
			s.Tell(e)
		}
		s.await("run.prod.ns.db_migrate.uid-db_migrate job.stuck", "run.prod.ns.done.uid-done job.failed", "run.prod.ns.done.uid-done-2 job.started",
			"run.prod.ns.named.uid-named job.succeeded",
			"series.prod.ns.Job.db_migrate stuck", "series.prod.ns.Job.done failing", "series.prod.ns.Named.a=b ok", "series.prod.ns.Named.a_b ok")
		if status, err := s.bucket().Status(s.Context()); err != nil || status.TTL() != 7*24*time.Hour {
			s.Errorf("the bucket is %+v (%v)", status, err)
		}
	})
}

// Each sender stands for a leader that repeats or redelivers the run's events, in an order of its own.
func TestNoOrderAndNoRaceTakesAVerdictBack(t *testing.T) {
	t.Parallel()
	b := startBus(t, &server.Options{JetStream: true})
	_, js := b.client()
	bucket, err := js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "JOBS", History: 64})
	testkit.Must(t, err)
	senders, random := []testkit.Sink{b.sink("kv: {bucket: JOBS}"), b.sink("kv: {bucket: JOBS}"), b.sink("kv: {bucket: JOBS}")}, rand.New(rand.NewPCG(1, 0))
	for run := range 30 {
		var events []event.Event
		types := []event.Type{event.JobStarted, event.JobStuck, event.JobUnstuck, event.JobFailed, event.JobDeleted}[:3+run%3]
		for i, eventType := range types {
			e := sinksim.About(fmt.Sprint("ns/job-", run), eventType)
			e.Time = e.Time.Add(time.Duration(i%3) * time.Minute) // a verdict's time is that of another clock
			events = append(events, e)
		}
		var sending sync.WaitGroup
		for _, sender := range senders {
			order := random.Perm(len(events))
			sending.Go(func() {
				for _, i := range order {
					sender.WantDelivered(events[i])
				}
			})
		}
		sending.Wait()
		history, err := bucket.History(t.Context(), fmt.Sprintf("run.prod.ns.job-%d.uid-job-%[1]d", run))
		testkit.Must(t, err)
		var written []event.Type
		for _, entry := range history {
			var v value
			testkit.Must(t, json.Unmarshal(entry.Value(), &v))
			written = append(written, v.Type)
		}
		if last := types[min(len(types), 4)-1]; slices.Index(written, last) != len(written)-1 {
			t.Errorf("the key has held %q, want %s once and last", written, last)
		}
	}
}

func TestASecondVerdictDoesNotReplaceTheFirst(t *testing.T) {
	withBucket(t, sinksim.Sink{Block: createdBucket}, nil, func(s *shelf) {
		s.tell("ns/a", event.JobSucceeded)
		s.Accept(event.Notice{Event: sinksim.About("ns/a", event.JobLost)})
		s.Settle()
		s.await("run.prod.ns.a.uid-a job.succeeded", "series.prod.ns.Job.a unknown")
	})
}

func TestABucketThatIsLostIsFilledAgainWithWhatIsOpen(t *testing.T) {
	withBucket(t, sinksim.Sink{Block: createdBucket}, nil, func(s *shelf) {
		s.tell("ns/done", event.JobSucceeded)
		s.tell("ns/failed", event.JobFailed)
		s.tell("ns/running", event.JobStarted)
		s.tell("ns/stuck", event.JobStuck)
		open := []string{
			"run.prod.ns.failed.uid-failed job.failed", "run.prod.ns.running.uid-running job.started", "run.prod.ns.stuck.uid-stuck job.stuck",
			"series.prod.ns.Job.done unknown", "series.prod.ns.Job.failed failing", "series.prod.ns.Job.running running", "series.prod.ns.Job.stuck stuck",
		}
		s.await(append([]string{"run.prod.ns.done.uid-done job.succeeded"}, open...)...)
		s.Must(s.js.DeleteKeyValue(s.Context(), "JOBS"))
		s.await(open...)
		stream, err := s.js.Stream(s.Context(), "KV_JOBS")
		s.Must(err)
		s.Must(stream.Purge(s.Context()))
		s.await(open...)
		s.tell("ns/running", event.JobSucceeded)
		s.await(slices.Concat(open[:1], []string{"run.prod.ns.running.uid-running job.succeeded"}, open[2:5], []string{"series.prod.ns.Job.running unknown"}, open[6:])...)
	})
}

func TestWhatIsOpenOutlastsTheBucketsTime(t *testing.T) {
	short := func(js jetstream.JetStream) {
		_, err := js.CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "JOBS", TTL: 12 * time.Second})
		testkit.Must(t, err)
	}
	withBucket(t, sinksim.Sink{Block: "kv: {bucket: JOBS}"}, short, func(s *shelf) {
		s.tell("ns/running", event.JobStarted, event.JobProgress)
		s.tell("ns/done", event.JobSucceeded)
		s.Settle()
		// The finished run's key is the youngest, so its end shows that the time has passed. A key that had expired would come back as job.started.
		s.await("run.prod.ns.running.uid-running job.progress", "series.prod.ns.Job.done unknown", "series.prod.ns.Job.running running")
	})
}

func TestANewLeaderDeletesOnlyItsOwnSeriesThatAreGoneAndReplacesNoNewerStatus(t *testing.T) {
	withBucket(t, sinksim.Sink{Block: createdBucket}, nil, func(s *shelf) {
		s.tell("ns/a", event.JobStarted)
		s.await("run.prod.ns.a.uid-a job.started", "series.prod.ns.Job.a running")
		s.Stop()
		put := func(name, instance string, revision int64) {
			_, err := s.bucket().Put(s.Context(), "series.prod.ns.Job."+name, fmt.Appendf(nil,
				`{"cluster":"prod","namespace":"ns","kind":"Job","name":%q,"state":"failing","instance":%q,"revision":%d}`, name, instance, revision))
			s.Must(err)
		}
		put("a", "/jobherald", time.Now().Add(time.Hour).UnixMicro())
		put("gone", "/jobherald", 1)
		put("theirs", "other/jobherald", 1)
		s.Lead(s.Saved())
		s.await("run.prod.ns.a.uid-a job.started", "series.prod.ns.Job.a failing", "series.prod.ns.Job.theirs failing")
	})
}

func TestTheBucketHasOnlyWhatTheSinkMatches(t *testing.T) {
	withBucket(t, sinksim.Sink{Block: createdBucket, Entry: "match: {namespaces: [ns], selector: team=a}"}, nil, func(s *shelf) {
		for _, c := range []struct{ subject, team string }{{"other/a", "a"}, {"ns/b", "b"}, {"ns/a", "a"}} {
			e := sinksim.About(c.subject, event.JobStarted)
			e.Data.Job.Labels = map[string]string{"team": c.team}
			s.Tell(e)
		}
		s.await("run.prod.ns.a.uid-a job.started", "series.prod.ns.Job.a running")
		s.Must(s.js.DeleteKeyValue(s.Context(), "JOBS"))
		s.await("run.prod.ns.a.uid-a job.started", "series.prod.ns.Job.a running")
	})
}

func TestAMissingBucketIsShownAndLosesNothing(t *testing.T) {
	withBucket(t, sinksim.Sink{Block: "kv: {bucket: JOBS}"}, nil, func(s *shelf) {
		s.awaitProblem("there is no bucket JOBS; create it, or set kv.create")
		s.tell("ns/a", event.JobFailed)
		_, err := s.js.CreateKeyValue(s.Context(), jetstream.KeyValueConfig{Bucket: "JOBS"})
		s.Must(err)
		s.await("run.prod.ns.a.uid-a job.failed", "series.prod.ns.Job.a failing")
		s.awaitProblem("")
	})
}

// rightsForKV are those that the manual lists.
var rightsForKV = []string{
	"jobherald.>", "$KV.JOBS.>", "$JS.API.STREAM.INFO.KV_JOBS", "$JS.API.DIRECT.GET.KV_JOBS.>", "$JS.API.CONSUMER.*.KV_JOBS.>", "$JS.FC.KV_JOBS.>",
	"$JS.API.INFO", "$JS.API.STREAM.CREATE.KV_JOBS",
}

func TestTheListedRightsAreEnoughAndOneThatIsMissingIsNamed(t *testing.T) {
	t.Parallel()
	user := func(name string, rights []string) *server.User {
		return &server.User{Username: name, Password: "a-password", Permissions: &server.Permissions{Publish: &server.SubjectPermission{Allow: rights}}}
	}
	b := startBus(t, &server.Options{JetStream: true, Users: []*server.User{
		user("all", []string{">"}), user("listed", rightsForKV), user("reader", slices.Delete(slices.Clone(rightsForKV), 1, 2)),
	}})
	_, js := b.client(natsgo.UserInfo("all", "a-password"))
	sink := sinksim.Sink{Kind: nats.Kind(), Block: fmt.Sprintf("url: %q, user: listed, password: a-password, %s", b.ClientURL(), createdBucket)}
	sinksim.RunLive(t, sink, func(w *sinksim.World) {
		s := &shelf{w, js}
		s.tell("ns/a", event.JobStarted)
		s.await("run.prod.ns.a.uid-a job.started", "series.prod.ns.Job.a running")
		_, err := s.bucket().Put(s.Context(), "series.prod.ns.Job.gone", []byte(`{"namespace":"ns","kind":"Job","name":"gone","instance":"/jobherald"}`))
		s.Must(err)
		s.FailOver()
		s.await("run.prod.ns.a.uid-a job.started", "series.prod.ns.Job.a running")
	})
	b.sink("user: reader, password: a-password, "+createdBucket).WantFailure(event.New("test", event.CheckTest, time.Now(), event.Data{Cluster: "prod"}), sinks.FixSetup, "$KV.JOBS.test.prod")
}

func TestWrongBucketSettingsAreRefused(t *testing.T) {
	t.Parallel()
	testkit.WantRefused(t, nats.Kind(), map[string]string{
		`{url: nats, kv: {create: true}}`:                            "must name the bucket",
		`{url: nats, kv: {bucket: a.b}}`:                             "must name the bucket",
		`{url: nats, kv: {bucket: JOBS, keep: 1d}}`:                  "set create: true",
		`{url: nats, kv: {bucket: JOBS, create: true, keep: 0s}}`:    "1m or more",
		`{url: nats, kv: {bucket: JOBS, create: true, replicas: 7}}`: "must be 1 to 5",
	})
}
