package email_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/sinks/email"
	"github.com/jobherald/jobherald/sinks/sinktest"
	"github.com/jobherald/jobherald/test/sinksim"
	"github.com/jobherald/jobherald/test/standin/mailserver"
)

const (
	ops, dev = "ops@example.com", "dev@example.com"
	to       = `to: ["Ops <` + ops + `>", ` + dev + "]"
	logsLink = `links: [{text: Logs, url: "https://logs.example.com/search?namespace={{.Namespace}}&job={{.Name}}"}]`
)

type world struct {
	*sinksim.World
	server *mailserver.Server
}

// simulate takes more keys for the sink's block and entry.
func simulate(t *testing.T, sink sinksim.Sink, scenario func(*world)) {
	t.Helper()
	clock := &sinksim.Clock{}
	server := mailserver.Start(t, mailserver.NoTLS, clock.Now)
	sink.Kind, sink.Block = email.Kind(), strings.Join([]string{server.Login(), to, sink.Block}, ", ")
	sinksim.Run(t, sink, clock, func(w *sinksim.World) { scenario(&world{w, server}) })
}

func (w *world) wantSubjects(address string, want ...string) {
	w.Helper()
	var got []string
	for _, m := range w.server.Mailbox(address) {
		got = append(got, m.Subject)
	}
	if !slices.Equal(got, want) {
		w.Errorf("%s has %q, want %q", address, got, want)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	sinktest.Run(t, func(t *testing.T) sinktest.Target {
		t.Helper()
		s, file := mailserver.Start(t, mailserver.StartTLS, time.Now), filepath.Join(t.TempDir(), "password")
		write := func(password string) {
			if err := os.WriteFile(file, []byte(password+"\n"), 0o600); err != nil {
				t.Error(err)
			}
		}
		write(s.Password)
		busy := mailserver.Reply(451, "try again")
		login := strings.Replace(s.Login(), "password: "+s.Password, fmt.Sprintf("passwordFile: %q", file), 1)
		return sinktest.Target{
			Kind: email.Kind(), Settings: fmt.Sprintf("{%s, %s, timeout: 3s}", login, to), Secrets: []string{s.Password},
			Received: func() (texts []string) {
				for _, m := range s.Mailbox(ops) {
					texts = append(texts, m.Text)
				}
				return texts
			},
			Outage: func() func() { return s.Inject(mailserver.Faults{Sender: func() error { return busy }}) },
			Hang: func() func() {
				over := make(chan struct{})
				end := s.Inject(mailserver.Faults{Sender: func() error { <-over; return busy }})
				return func() { end(); close(over) }
			},
			WrongCredential: func() func() { write(s.Password + "x"); return func() { write(s.Password) } },
			Refuse: func() func() {
				return s.Inject(mailserver.Faults{Content: func(m mailserver.Mail) error {
					if strings.Contains(m.Subject, sinktest.RefusedJob) {
						return mailserver.Reply(554, "looks like spam")
					}
					return nil
				}})
			},
		}
	})
}

// wantOutcome sends a test event. want is "ok", or the start of the class and the error.
func wantOutcome(t *testing.T, block, want string) {
	t.Helper()
	sinksim.Run(t, sinksim.Sink{Kind: email.Kind(), Block: block + ", " + to}, nil, func(w *sinksim.World) {
		got := "ok"
		if failure := w.SendTest(); failure != nil {
			got = fmt.Sprint(failure.Class, ": ", failure)
		}
		if !strings.HasPrefix(got, want) {
			w.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestTLSIsRequiredUnlessTurnedOff(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		server               mailserver.Mode
		replace, with, wants string
	}{
		{mailserver.StartTLS, "tlsMode: starttls, ", "", "ok"},
		{mailserver.ImplicitTLS, "", "", "ok"},
		{mailserver.NoTLS, "", "", "ok"},
		{mailserver.NoTLS, "tlsMode: none, ", "", "fix_setup: the server offers no STARTTLS"},
		{mailserver.StartTLS, "tlsMode: starttls", "tlsMode: implicit", "fix_setup: tls: first record does not look like a TLS handshake; check the port"},
		{mailserver.StartTLS, `tls: {caFile: `, `links: [] #`, "fix_setup: tls: failed to verify certificate"},
		{mailserver.ImplicitTLS, `tls: {caFile: `, `links: [] #`, "fix_setup: tls: failed to verify certificate"},
		{mailserver.StartTLS, "user: jobs", "user: other", "fix_setup: the server refused the login with 535 5.7.8; check"},
	} {
		s := mailserver.Start(t, c.server, time.Now)
		block, _, _ := strings.Cut(strings.Replace(s.Login(), c.replace, c.with, 1), "#")
		wantOutcome(t, block, c.wants)
		if got := len(s.Mailbox(ops)); got == 1 != (c.wants == "ok") {
			t.Errorf("%+v: %d mails", c, got)
		}
	}
}

func TestRepliesAreClassified(t *testing.T) {
	t.Parallel()
	s := mailserver.Start(t, mailserver.NoTLS, time.Now)
	sender := func(code int) mailserver.Faults {
		return mailserver.Faults{Sender: func() error { return mailserver.Reply(code, "no") }}
	}
	content := func(code int) mailserver.Faults {
		return mailserver.Faults{Content: func(mailserver.Mail) error { return mailserver.Reply(code, "no") }}
	}
	for want, faults := range map[string]mailserver.Faults{
		"try_later: the server refused the sender jobs@example.com: 421": sender(421),
		"fix_setup: the server refused the sender jobs@example.com: 553": sender(553),
		"try_later: the server refused the mail: 452":                    content(452),
		"rejected: the server refused the mail: 552":                     content(552),
		"fix_setup: the server refused the mail: 530":                    content(530),
		"try_later: the server refused dev@example.com (450":             refuses(450, dev),
		"fix_setup: the server refused dev@example.com (550":             refuses(550, dev),
		"fix_setup: the server refused ops@example.com (554":             refuses(554, ops, dev),
	} {
		s.Inject(faults)
		wantOutcome(t, s.Login(), want)
	}
}

func load(t *testing.T, block string) (shown string, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(path, []byte("sinks: [{name: it, email: {"+block+"}}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, _, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{email.Kind()}})
	if err != nil {
		return "", err
	}
	settings, err := cfg.Sinks[0].Block.MarshalYAML()
	return fmt.Sprintf("%+v", settings), err
}

func TestSettings(t *testing.T) {
	t.Parallel()
	const addresses, server = "from: a@b.test, to: c@d.test, ", `server: "a.test:587", `
	for block, want := range map[string]string{
		addresses + server:                                              "TLSMode:starttls",
		addresses + `server: "a.test:465"`:                              "TLSMode:implicit",
		addresses + "server: a.test":                                    "must be a host and a port",
		addresses + `server: "smtp://a.test:25"`:                        "must be a host and a port",
		server + "to: c@d.test":                                         "is not one mail address",
		server + "from: a@b.test":                                       "needs 1 to 100 addresses",
		server + `from: a@b.test, to: ["c@d.test; e@f.test"]`:           "is not one mail address",
		addresses + server + "hello: Jobs.Example.com.":                 "Hello:jobs.example.com ",
		addresses + server + `hello: "[10.0.0.1]"`:                      "Hello:[10.0.0.1] ",
		server + "from: a@bücher.test, to: c@d.test":                    "Hello:xn--bcher-kva.test ",
		addresses + server + `hello: "a.test\r\nQUIT"`:                  "hello: must be a host name",
		addresses + server + `hello: "a.test:25"`:                       "hello: must be a host name",
		addresses + server + "user: a":                                  "needs password",
		addresses + server + "password: hidden":                         "a password needs one",
		addresses + server + "tlsMode: ssl":                             "must be starttls, implicit or none",
		addresses + server + "tlsMode: none, user: a, password: hidden": "the password would cross the network",
	} {
		shown, err := load(t, block)
		if got := fmt.Sprint(shown, err); !strings.Contains(got, want) || strings.Contains(got, "hidden") {
			t.Errorf("%s: got %s, want %q", block, got, want)
		}
	}
}
