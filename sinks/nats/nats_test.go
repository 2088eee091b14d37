package nats_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/testkit"
	"github.com/jobherald/jobherald/sinks/nats"
	"github.com/jobherald/jobherald/sinks/sinktest"
	"github.com/jobherald/jobherald/watcher/event"
)

const (
	existingStream = "jetstream: {stream: JOBS}"
	createdStream  = "jetstream: {stream: JOBS, create: true}"
)

// inbox collects what a consumer gets.
type inbox struct {
	mu     sync.Mutex
	bodies []string
}

func (i *inbox) add(body []byte) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.bodies = append(i.bodies, string(body))
}

func (i *inbox) received() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.bodies)
}

// newTarget has the sink reach the server through a link, and log in with a token from a file.
func newTarget(t *testing.T, more string) (sinktest.Target, *natsgo.Conn, jetstream.JetStream) {
	t.Helper()
	token := rand.Text()
	b := startBus(t, &server.Options{JetStream: true, Authorization: token})
	l, tokenFile := newLink(t, b.Addr()), testkit.File(t, token)
	conn, js := b.client(natsgo.Token(token))
	return sinktest.Target{
		Kind:     nats.Kind(),
		Settings: fmt.Sprintf("{url: %q, tokenFile: %q, timeout: 3s, %s}", l.Addr(), tokenFile, more),
		Secrets:  []string{token},
		Outage:   func() func() { return l.set(refusing) },
		Hang:     func() func() { return l.set(swallowing) },
		WrongCredential: func() func() {
			testkit.Must(t, os.WriteFile(tokenFile, []byte("wrong"), 0o600))
			return func() { testkit.Must(t, os.WriteFile(tokenFile, []byte(token), 0o600)) }
		},
	}, conn, js
}

func TestConformanceOfCoreNATS(t *testing.T) {
	t.Parallel()
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		t.Helper()
		target, conn, _ := newTarget(t, "")
		var got inbox
		_, err := conn.Subscribe("jobherald.test.billing.*.*.job.*", func(msg *natsgo.Msg) { got.add(msg.Data) })
		testkit.Must(t, err)
		testkit.Must(t, conn.Flush())
		target.Received = got.received
		return target
	})
}

func TestConformanceOfJetStream(t *testing.T) {
	t.Parallel()
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		t.Helper()
		target, _, js := newTarget(t, existingStream)
		limit := func(bytes int32) {
			_, err := js.CreateOrUpdateStream(t.Context(), jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobherald.>"}, MaxMsgSize: bytes})
			testkit.Must(t, err)
		}
		limit(-1)
		var got inbox
		consumer, err := js.OrderedConsumer(t.Context(), "JOBS", jetstream.OrderedConsumerConfig{})
		testkit.Must(t, err)
		consuming, err := consumer.Consume(func(msg jetstream.Msg) { got.add(msg.Data()) })
		testkit.Must(t, err)
		t.Cleanup(consuming.Stop)
		target.Received = got.received
		target.Refuse = func() func() { limit(8 << 10); return func() { limit(-1) } }
		return target
	})
}

func TestSubjectsAndHeaders(t *testing.T) {
	t.Parallel()
	b := startBus(t, &server.Options{})
	conn, _ := b.client()
	sub, err := conn.SubscribeSync(">")
	testkit.Must(t, err)
	testkit.Must(t, conn.Flush())
	sink := b.sink("subjectPrefix: acme.jobs")
	for _, c := range []struct{ owner, name, want string }{
		{"", "report.v1.2", "acme.jobs.prod.billing._.report_v1_2.job.failed"},
		{"invoices", "invoices-1", "acme.jobs.prod.billing.invoices.invoices-1.job.failed"},
		{"a b.*.>\r\n", "c", "acme.jobs.prod.billing.a_b______.c.job.failed"},
	} {
		e := testkit.Sample(c.name)
		if c.owner != "" {
			e.Data.Job.Owner = &event.Owner{Name: c.owner}
		}
		sink.WantDelivered(e)
		msg, err := sub.NextMsg(time.Minute)
		testkit.Must(t, err)
		if msg.Subject != c.want || msg.Header.Get("Nats-Msg-Id") != e.ID || msg.Header.Get("Content-Type") != "application/cloudevents+json" {
			t.Errorf("got %s with %v, want %s", msg.Subject, msg.Header, c.want)
		}
	}
}

func TestACreatedStreamIsBoundedAndDropsRepeats(t *testing.T) {
	t.Parallel()
	b := startBus(t, &server.Options{JetStream: true})
	sink := b.sink(createdStream)
	sink.Maintain(t.Context())
	_, js := b.client()
	stream, err := js.Stream(t.Context(), "JOBS")
	testkit.Must(t, err)
	if cfg := stream.CachedInfo().Config; cfg.MaxAge <= 0 || cfg.MaxMsgs <= 0 || cfg.Duplicates <= 24*time.Hour {
		t.Errorf("the stream has %+v", cfg)
	}

	testkit.Must(t, js.DeleteStream(t.Context(), "JOBS")) // it comes back with the next event
	e := testkit.Sample("a")
	sink.WantDelivered(e)
	sink.WantDelivered(e)
	info, err := stream.Info(t.Context())
	testkit.Must(t, err)
	if info.State.Msgs != 1 {
		t.Errorf("the stream holds %d messages, want 1", info.State.Msgs)
	}
}

func TestAnExistingStreamIsLeftAlone(t *testing.T) {
	t.Parallel()
	b := startBus(t, &server.Options{JetStream: true})
	_, js := b.client()
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobherald.prod.>"}, MaxMsgs: 5})
	testkit.Must(t, err)
	before, sink := stream.CachedInfo().Config, b.sink(createdStream)
	sink.Maintain(t.Context())
	sink.WantDelivered(testkit.Sample("a"))
	b.sink(createdStream+", subjectPrefix: other").WantFailure(testkit.Sample("a"), sinks.FixSetup, "no stream JOBS takes other.>")
	b.sink("jetstream: {stream: ELSEWHERE}").WantFailure(testkit.Sample("a"), sinks.FixSetup, "expected stream does not match")
	info, err := stream.Info(t.Context())
	testkit.Must(t, err)
	if diff := cmp.Diff(before, info.Config); diff != "" {
		t.Error(diff)
	}
}

func TestWhatTheServerLacks(t *testing.T) {
	t.Parallel()
	b := startBus(t, &server.Options{MaxPayload: 1024})
	startBus(t, &server.Options{JetStream: true}).sink(existingStream).WantFailure(testkit.Sample("a"), sinks.FixSetup, "create it, or set jetstream.create")
	b.sink(existingStream).WantFailure(testkit.Sample("a"), sinks.FixSetup, "JetStream does not answer")
	b.sink(createdStream).WantFailure(testkit.Sample("a"), sinks.FixSetup, "JetStream does not answer")
	b.sink("").WantFailure(testkit.Sample(strings.Repeat("a", 1024)), sinks.Rejected, "maximum payload")
}

func TestADeniedPublishIsDetected(t *testing.T) {
	t.Parallel()
	deny := func(subject string) *server.SubjectPermission {
		return &server.SubjectPermission{Deny: []string{subject}}
	}
	b := startBus(t, &server.Options{JetStream: true, Users: []*server.User{
		{Username: "choosy", Password: "p", Permissions: &server.Permissions{Publish: deny("jobherald.*.*.*.denied.>")}},
		{Username: "deaf", Password: "p", Permissions: &server.Permissions{Subscribe: deny(">")}},
		{Username: "publisher", Password: "p", Permissions: &server.Permissions{Publish: deny("$JS.API.>")}},
	}})
	b.sink("user: publisher, password: p, "+createdStream).WantFailure(testkit.Sample("a"), sinks.FixSetup, "$JS.API.STREAM.INFO.JOBS")
	b.sink("user: publisher, password: p, "+existingStream).WantFailure(testkit.Sample("a"), sinks.FixSetup, "create it, or set jetstream.create")
	for _, mode := range []string{"", createdStream} {
		sink := b.sink("user: choosy, password: p, " + mode)
		for range 2 {
			sink.WantFailure(testkit.Sample("denied"), sinks.FixSetup, "Permissions Violation for Publish")
			sink.WantDelivered(testkit.Sample("allowed"))
		}
	}
	b.sink("user: publisher, password: p, " + createdStream).WantDelivered(testkit.Sample("a"))
	b.sink("user: deaf, password: p, "+existingStream).WantFailure(testkit.Sample("a"), sinks.FixSetup, "Permissions Violation for Subscription")
}

type key struct {
	nkeys.KeyPair
	public, seed string
}

func newKey(t *testing.T, create func() (nkeys.KeyPair, error)) key {
	t.Helper()
	pair, err := create()
	testkit.Must(t, err)
	public, _ := pair.PublicKey()
	seed, _ := pair.Seed()
	return key{pair, public, string(seed)}
}

func credentialsFile(t *testing.T, account key) string {
	t.Helper()
	user := newKey(t, nkeys.CreateUser)
	token, err := jwt.NewUserClaims(user.public).Encode(account)
	testkit.Must(t, err)
	text, err := jwt.FormatUserConfig(token, []byte(user.seed))
	testkit.Must(t, err)
	return testkit.File(t, string(text))
}

func TestEveryWayToLogIn(t *testing.T) {
	t.Parallel()
	user, operator, account := newKey(t, nkeys.CreateUser), newKey(t, nkeys.CreateOperator), newKey(t, nkeys.CreateAccount)
	accountJWT, err := jwt.NewAccountClaims(account.public).Encode(operator)
	testkit.Must(t, err)
	accounts := &server.MemAccResolver{}
	testkit.Must(t, accounts.Store(account.public, accountJWT))
	host, client := testkit.NewIdentity(t), testkit.NewIdentity(t)

	for name, c := range map[string]struct {
		server       *server.Options
		right, wrong string
	}{
		"token":    {&server.Options{Authorization: "right"}, "token: right", "token: wrong"},
		"password": {&server.Options{Username: "me", Password: "right"}, "user: me, passwordFile: " + testkit.File(t, "right\n"), "user: me, password: wrong"},
		"nkey": {
			&server.Options{Nkeys: []*server.NkeyUser{{Nkey: user.public}}},
			"nkeyFile: " + testkit.File(t, user.seed), "nkeyFile: " + testkit.File(t, newKey(t, nkeys.CreateUser).seed),
		},
		"credentials": {
			&server.Options{TrustedKeys: []string{operator.public}, AccountResolver: accounts},
			"credentialsFile: " + credentialsFile(t, account), "credentialsFile: " + credentialsFile(t, newKey(t, nkeys.CreateAccount)),
		},
		"mutual TLS": {&server.Options{TLSConfig: host.Serving(client), TLSVerify: true, TLSTimeout: 30}, client.Settings(host), client.Settings(client)},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBus(t, c.server)
			b.sink(c.right).WantDelivered(testkit.Sample("a"))
			b.sink(c.wrong).WantFailure(testkit.Sample("a"), sinks.FixSetup, "; check ")
		})
	}
	b := startBus(t, &server.Options{Username: "me", Password: "right"})
	testkit.Load(t, nats.Kind(), fmt.Sprintf(`{url: "nats://me:right@127.0.0.1:1, nats://me:right@%s"}`, b.Addr())).WantDelivered(testkit.Sample("a"))
}

func TestBadSettings(t *testing.T) {
	t.Parallel()
	testkit.WantRefused(t, nats.Kind(), map[string]string{
		`{}`:                                                    "nats.url: is missing",
		`{url: "http://hidden@a"}`:                              "is no NATS address",
		`{url: "nats://hidden/x@a"}`:                            "is no NATS address",
		`{url: a, subjectPrefix: "jobs.>"}`:                     "is no subject",
		`{url: a, jetstream: {create: true}}`:                   "must name the stream",
		`{url: a, password: hidden}`:                            "a password needs one",
		`{url: a, token: hidden, user: me}`:                     "several ways to log in",
		`{url: a, stream: JOBS}`:                                `it belongs under a sink's "nats.jetstream"`,
		`{url: a, nkeyFile: SUhidden}`:                          "this key takes a path",
		`{url: a, nkeyFile: ` + testkit.File(t, "hidden") + `}`: "no user NKey seed",

		`{url: a, jetstream: {stream: A, replicas: 3}}`:                        "only to a stream that jobherald creates",
		`{url: a, jetstream: {stream: A, create: true, replicas: 7}}`:          "must be 1 to 5",
		`{url: a, jetstream: {stream: A, create: true, maxBytes: 10GB}}`:       "such as 512Mi",
		`{url: a, jetstream: {stream: A, create: true, maxBytes: 512m}}`:       "such as 512Mi",
		`{url: a, jetstream: {stream: A, create: true, duplicateWindow: 1ms}}`: "must be 1s or more",
	})
}
