package email

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"slices"
	"strconv"
	"time"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
)

type tlsMode string

const (
	startTLS    tlsMode = "starttls"
	implicitTLS tlsMode = "implicit"
	noTLS       tlsMode = "none"

	implicitTLSPort = "465"
	// maxConnections is what Exchange Online allows one mailbox at a time.
	maxConnections = 3
)

// server is the SMTP server. Each mail has a connection of its own, since mails are far apart.
type server struct {
	address, host string
	hello         string
	mode          tlsMode
	tls           *config.TLSSource
	user          string
	password      *config.SecretSource
	timeout       time.Duration
	// connections has an element for each that is open.
	connections chan struct{}
}

func newServer(block *config.Block, cfg *settings) *server {
	host, port, err := net.SplitHostPort(cfg.Server)
	number, portErr := strconv.ParseUint(port, 10, 16)
	hasHost, hasPort := err == nil && host != "", portErr == nil && number > 0
	if !hasHost || !hasPort {
		block.Errorf("server", "must be a host and a port, such as smtp.example.com:587")
	}
	if cfg.TLSMode == "" && port == implicitTLSPort {
		cfg.TLSMode = implicitTLS
	}
	cfg.TLSMode = cmp.Or(cfg.TLSMode, startTLS)
	s := &server{
		address: cfg.Server, host: host, hello: cfg.Hello, mode: cfg.TLSMode, tls: block.TLS(cfg.TLS), timeout: cfg.Timeout,
		connections: make(chan struct{}, maxConnections),
		user:        cfg.User, password: block.Secret("password", cfg.Password, cfg.PasswordFile, nil),
	}
	switch {
	case !slices.Contains([]tlsMode{startTLS, implicitTLS, noTLS}, s.mode):
		block.Errorf("tlsMode", "must be starttls, implicit or none")
	case s.mode == noTLS && s.password != nil:
		block.Errorf("tlsMode", "with none, the password would cross the network as it is; remove the one or the other")
	case s.mode == noTLS && cfg.TLS != config.TLS{}:
		block.Errorf("tlsMode", "with none, tls has no effect; remove the one or the other")
	case s.user != "" && s.password == nil:
		block.Errorf("password", "is missing; user needs password or passwordFile")
	case s.user == "" && s.password != nil:
		block.Errorf("user", "is missing; a password needs one")
	}
	if s.timeout <= 0 {
		block.Errorf("timeout", "must be more than 0s")
	}
	return s
}

// transaction is one copy of a mail, with its envelope.
type transaction struct {
	from       string
	recipients []string
	content    []byte
}

// send returns the recipients for which the server has taken the mail.
func (s *server) send(ctx context.Context, copies []transaction) (reached []string, err error) {
	select {
	case s.connections <- struct{}{}:
		defer func() { <-s.connections }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	client, err := s.connect(ctx)
	if err == nil {
		reached, err = transactEach(client, copies)
		_ = client.Quit() // the outcome is known already
	}
	_, isAnswer := errors.AsType[*sinks.Error](err)
	isUnanswered, isTimeUp := err != nil && !isAnswer, ctx.Err() != nil || isTimeout(err)
	if isUnanswered && isTimeUp {
		return reached, fmt.Errorf("timed out: no answer within %s", s.timeout)
	}
	return reached, err
}

// connect greets the server and logs in. The connection closes when ctx ends.
func (s *server) connect(ctx context.Context) (*smtp.Client, error) {
	tlsConfig, tlsErr := s.tls.Config()
	password, passwordErr := s.password.Value()
	if err := errors.Join(tlsErr, passwordErr); err != nil {
		return nil, &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	tlsConfig = cmp.Or(tlsConfig.Clone(), &tls.Config{MinVersion: tls.VersionTLS12})
	tlsConfig.ServerName = s.host

	options := []mail.Option{
		mail.WithHELO(s.hello), mail.WithTimeout(s.timeout), mail.WithTLSConfig(tlsConfig), mail.WithTLSPolicy(mail.NoTLS),
		// The library watches ctx only while it dials, and leaves the connection open when a later step fails.
		mail.WithDialContextFunc(func(_ context.Context, network, _ string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, s.address)
			if err != nil {
				return nil, err
			}
			context.AfterFunc(ctx, func() { _ = conn.Close() })
			if s.mode == implicitTLS {
				return tls.Client(conn, tlsConfig), nil
			}
			return conn, nil
		}),
	}
	if s.mode == startTLS {
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory))
	}
	if s.user != "" {
		options = append(options, mail.WithUsername(s.user), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	dialer, err := mail.NewClient(s.host, options...)
	if err != nil {
		return nil, &sinks.Error{Class: sinks.FixSetup, Err: err}
	}
	client, err := dialer.DialToSMTPClientWithContext(ctx)
	return client, connectFailure(err)
}

func transactEach(client *smtp.Client, copies []transaction) (reached []string, err error) {
	var refused recipientsRefused
	for _, next := range copies {
		accepted, err := transact(client, next, &refused)
		if err != nil {
			return reached, err
		}
		reached = append(reached, accepted...)
	}
	return reached, refused.failure()
}

// transact is written out because the library sends to nobody if the server refuses one recipient.
func transact(client *smtp.Client, t transaction, refused *recipientsRefused) (accepted []string, err error) {
	if err := client.Mail(bracketed(t.from)); err != nil {
		return nil, commandFailure("the sender "+t.from, err, sinks.FixSetup)
	}
	for _, to := range t.recipients {
		err := client.Rcpt(bracketed(to))
		if err == nil {
			accepted = append(accepted, to)
		} else if !refused.add(to, err) {
			return nil, err
		}
	}
	if len(accepted) == 0 {
		_ = client.Reset() // if the server has hung up, the refusals say more than that
		return nil, nil
	}
	return accepted, writeContent(client, t.content)
}

func bracketed(address string) string { return (&netmail.Address{Address: address}).String() }

func writeContent(client *smtp.Client, content []byte) error {
	data, err := client.Data()
	if err != nil { // the server has yet to see the content
		return commandFailure("the mail", err, sinks.FixSetup)
	}
	if _, err := data.Write(content); err != nil {
		return err
	}
	return contentFailure(data.Close())
}
