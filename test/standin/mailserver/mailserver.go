// Package mailserver runs a real SMTP server, go-smtp, and keeps the mail that it takes.
package mailserver

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// Mode says how the server offers TLS, in the words of the sink's tlsMode.
type Mode string

// The modes. Only a server with TLS asks for a login.
const (
	StartTLS    Mode = "starttls"
	ImplicitTLS Mode = "implicit"
	NoTLS       Mode = "none"
)

// User is the one who may log in.
const User = "jobs"

// Faults decide on each command. Each may be nil, and returns nil or a [Reply].
type Faults struct {
	Hello     func(name string) error
	Sender    func() error
	Recipient func(address string) error
	Content   func(Mail) error
}

// Reply is a refusal. Its text begins with the enhanced code, if it is to have one.
func Reply(code int, text string) error {
	return &smtp.SMTPError{Code: code, EnhancedCode: smtp.NoEnhancedCode, Message: text}
}

// Server is the mail server of one domain.
type Server struct {
	Address, CAFile, Password string

	mode      Mode
	now       func() time.Time
	stop      func()
	mu        sync.Mutex
	mails     []Mail
	faults    Faults
	malformed []error
}

// Start runs a server until the test ends. A malformed mail fails the test.
func Start(t *testing.T, mode Mode, now func() time.Time) *Server {
	t.Helper()
	s, err := Listen(t.Context(), t.TempDir(), mode, now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Listen runs a server that keeps its certificate in dir, and stamps each mail with now.
func Listen(ctx context.Context, dir string, mode Mode, now func() time.Time) (*Server, error) {
	// httptest has a certificate for 127.0.0.1 that is valid on synctest's clock too.
	web := httptest.NewTLSServer(nil)
	web.Close()
	s := &Server{CAFile: filepath.Join(dir, "mail-ca.crt"), Password: rand.Text(), mode: mode, now: now}
	if err := os.WriteFile(s.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw}), 0o600); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.Address = listener.Addr().String()
	server := smtp.NewServer(smtp.BackendFunc(s.greet))
	server.Domain, server.MaxLineLength, server.ErrorLog = "mail.test", 1000, log.New(io.Discard, "", 0)
	tlsConfig := &tls.Config{Certificates: web.TLS.Certificates, MinVersion: tls.VersionTLS12}
	switch mode {
	case StartTLS:
		server.TLSConfig = tlsConfig
	case ImplicitTLS:
		listener = tls.NewListener(listener, tlsConfig)
	}
	go func() { _ = server.Serve(listener) }()
	s.stop = func() { _, _ = listener.Close(), server.Close() }
	return s, nil
}

// Close stops the server, and says what was wrong with any mail.
func (s *Server) Close() error {
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.malformed...)
}

// Login returns the keys that let a sink send through this server, as flow-style YAML.
func (s *Server) Login() string {
	keys := fmt.Sprintf("server: %q, tlsMode: %s, from: jobs@example.com", s.Address, s.mode)
	if s.mode == NoTLS {
		return keys
	}
	return keys + fmt.Sprintf(", user: %s, password: %s, tls: {caFile: %q}", User, s.Password, s.CAFile)
}

// Inject sets the faults until its result is called.
func (s *Server) Inject(faults Faults) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
	return func() { s.Inject(Faults{}) }
}

func (s *Server) currentFaults() Faults {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.faults
}

// Mailbox returns what has been delivered to an address.
func (s *Server) Mailbox(address string) []Mail {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.mails), func(m Mail) bool { return !slices.Contains(m.Recipients, address) })
}

// greet demands a fully qualified name, as a strict relay does.
func (s *Server) greet(conn *smtp.Conn) (smtp.Session, error) {
	if !strings.Contains(conn.Hostname(), ".") {
		return nil, Reply(504, "5.5.2 need a fully qualified name")
	}
	if fault := s.currentFaults().Hello; fault != nil {
		if err := fault(conn.Hostname()); err != nil {
			return nil, err
		}
	}
	return &session{Server: s}, nil
}

type session struct {
	*Server
	isLoggedIn bool
	recipients []string
}

func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.isLoggedIn = user == User && password == s.Password
		if !s.isLoggedIn {
			return Reply(535, "5.7.8 no login with "+password)
		}
		return nil
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error {
	if !s.isLoggedIn && s.mode != NoTLS {
		return Reply(530, "Authentication required")
	}
	if fault := s.currentFaults().Sender; fault != nil {
		return fault()
	}
	return nil
}

func (s *session) Rcpt(address string, _ *smtp.RcptOptions) (err error) {
	if fault := s.currentFaults().Recipient; fault != nil {
		err = fault(address)
	}
	if err == nil {
		s.recipients = append(s.recipients, address)
	}
	return err
}

func (s *session) Data(content io.Reader) error {
	m, err := parse(content)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.malformed = append(s.malformed, fmt.Errorf("a mail is malformed: %w", err))
		return Reply(554, "malformed")
	}
	m.At, m.Recipients = s.now(), s.recipients
	if fault := s.currentFaults().Content; fault != nil {
		err = fault(m)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.mails = append(s.mails, m)
	}
	return err
}

func (s *session) Reset() { s.recipients = nil }

func (*session) Logout() error { return nil }
