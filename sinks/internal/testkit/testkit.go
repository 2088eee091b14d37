// Package testkit holds what the tests of the built-in sinks share.
package testkit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/dispatch"
	"github.com/jobherald/jobherald/watcher/event"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// File writes content to a new file, and returns its path.
func File(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func load(t *testing.T, kind sinks.Kind, settings string) (*dispatch.Dispatcher, error) {
	t.Helper()
	path := File(t, fmt.Sprintf("sinks:\n- name: it\n  %s: %s\n", kind.Name, settings))
	_, dispatcher, err := dispatch.Load(path, dispatch.Options{Kinds: []sinks.Kind{kind}})
	return dispatcher, err
}

// Sink is one sink, loaded from a config file.
type Sink struct {
	*dispatch.Dispatcher
	t *testing.T
}

// Load makes a sink from its block, in flow style.
func Load(t *testing.T, kind sinks.Kind, settings string) Sink {
	t.Helper()
	dispatcher, err := load(t, kind, settings)
	Must(t, err)
	t.Cleanup(func() { Must(t, dispatcher.Close()) })
	return Sink{dispatcher, t}
}

// WantRefused checks that each block is refused with its text, and that no message holds the word "hidden".
func WantRefused(t *testing.T, kind sinks.Kind, texts map[string]string) {
	t.Helper()
	for settings, want := range texts {
		_, err := load(t, kind, settings)
		got := fmt.Sprint(err)
		saysMore := strings.Contains(got, "\n") || strings.Contains(got, "hidden")
		if !strings.Contains(got, want) || saysMore {
			t.Errorf("%s: got %v, want %q alone and no secret", settings, err, want)
		}
	}
}

// Sample returns a failure of the Job billing/name.
func Sample(name string) event.Event {
	return event.New("uid_"+rand.Text(), event.JobFailed, time.Now(), event.Data{
		Cluster: "prod", Summary: "Job billing/" + name + " failed", Job: &event.Job{Namespace: "billing", Name: name},
		Series: &event.Series{Kind: event.SeriesJob, Name: name},
	})
}

// Send makes one attempt.
func (s Sink) Send(e event.Event) *sinks.Error {
	s.t.Helper()
	failures, err := s.Probe(s.t.Context(), e)
	Must(s.t, err)
	return failures["it"]
}

// WantDelivered checks that an attempt succeeds.
func (s Sink) WantDelivered(e event.Event) {
	s.t.Helper()
	if failure := s.Send(e); failure != nil {
		s.t.Errorf("failed as %s: %v", failure.Class, failure)
	}
}

// WantFailure checks that an attempt fails with the class, and with text in its message.
func (s Sink) WantFailure(e event.Event, class sinks.Class, text string) {
	s.t.Helper()
	if failure := s.Send(e); failure == nil {
		s.t.Errorf("delivered, want %s", class)
	} else if failure.Class != class || !strings.Contains(failure.Error(), text) {
		s.t.Errorf("failed as %s: %v; want %s: %s", failure.Class, failure, class, text)
	}
}

// Identity is a self-signed certificate for 127.0.0.1, good for a server, a client and a CA.
type Identity struct {
	CertFile, KeyFile string
	pair              tls.Certificate
}

// NewIdentity makes one.
func NewIdentity(t *testing.T) Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = rand.Text()
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	id := Identity{
		CertFile: File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		KeyFile:  File(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))),
	}
	id.pair, err = tls.LoadX509KeyPair(id.CertFile, id.KeyFile)
	Must(t, err)
	return id
}

// Serving returns the settings of a server that lets only client in.
func (id Identity) Serving(client Identity) *tls.Config {
	clients := x509.NewCertPool()
	clients.AddCert(client.pair.Leaf)
	return &tls.Config{Certificates: []tls.Certificate{id.pair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12}
}

// Settings returns a sink's "tls" entry, to show this identity to server.
func (id Identity) Settings(server Identity) string {
	return fmt.Sprintf("tls: {caFile: %q, certFile: %q, keyFile: %q}", server.CertFile, id.CertFile, id.KeyFile)
}

// Saved is the backlog as a commit would save it.
func Saved(t testing.TB, dispatcher *dispatch.Dispatcher) (pages [][]byte) {
	t.Helper()
	for _, page := range dispatcher.Undelivered() {
		data, err := page.MarshalBinary()
		Must(t, err)
		pages = append(pages, data)
	}
	return pages
}

// Status is what `jobherald status` would say of each sink.
func Status(t testing.TB, dispatcher *dispatch.Dispatcher) []dispatch.Status {
	t.Helper()
	statuses, err := dispatch.Inspect(dispatcher.Undelivered())
	Must(t, err)
	return statuses
}
