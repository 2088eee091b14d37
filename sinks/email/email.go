// Package email sends mail through an SMTP server, as text and HTML, with one thread for each alert.
package email

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/sinks/internal/pace"
)

const (
	defaultTimeout = 15 * time.Second
	maxRecipients  = 100
	// Amazon SES refuses a mail with more recipients, so each group of this size gets a copy of its own.
	groupSize = 50
)

// limitFor counts each group's copy, because Exchange Online takes 30 mails a minute from one mailbox.
func limitFor(recipients int) pace.Limit {
	groups := (max(recipients, 1)-1)/groupSize + 1
	return pace.Limit{Requests: 20 / groups, Per: time.Minute}
}

var readers = pace.Readers{Burst: 4, Interval: 20 * time.Second}

// Kind is the sink that a config file names with the key "email".
func Kind() sinks.Kind { return sinks.Kind{Name: "email", New: newSink} }

type settings struct {
	Server       string                `yaml:"server"`
	From         string                `yaml:"from"`
	To           []string              `yaml:"to,flow"`
	Hello        string                `yaml:"hello"`
	User         string                `yaml:"user,omitempty"`
	Password     config.Secret         `yaml:"password,omitempty"`
	PasswordFile string                `yaml:"passwordFile,omitempty"`
	TLSMode      tlsMode               `yaml:"tlsMode"`
	Links        []message.LinkSetting `yaml:"links,omitempty"`
	Timeout      time.Duration         `yaml:"timeout"`
	TLS          config.TLS            `yaml:"tls,omitempty"`
}

type sink struct {
	server *server
	from   *mail.Address
	to     []*mail.Address
	// recipients holds the bare addresses of to.
	recipients []string
	pacer      pace.Pacer
}

func newSink(setup sinks.Setup) sinks.Sink {
	block, cfg := setup.Block, &settings{Timeout: defaultTimeout}
	block.Decode(cfg)
	from := parseAddress(block, "from", cfg.From)
	cfg.Hello = helloName(block, cfg.Hello, from)
	s := &sink{
		server: newServer(block, cfg),
		from:   from,
		pacer:  pace.Pacer{Limit: limitFor(len(cfg.To)), Readers: readers, Links: message.NewLinks(block, cfg.Links, setup.Log), Fits: digestFits},
	}
	if len(cfg.To) == 0 || len(cfg.To) > maxRecipients {
		block.Errorf("to", "needs 1 to %d addresses, such as [ops@example.com]", maxRecipients)
	}
	for _, text := range cfg.To {
		if address := parseAddress(block, "to", text); !slices.Contains(s.recipients, address.Address) {
			s.to, s.recipients = append(s.to, address), append(s.recipients, address.Address)
		}
	}
	return s
}

func parseAddress(block *config.Block, key, text string) *mail.Address {
	address, err := mail.ParseAddress(text)
	if err != nil {
		block.Errorf(key, `%q is not one mail address; write it as ops@example.com or "Ops <ops@example.com>"`, text)
		return &mail.Address{}
	}
	return address
}

func domainOf(address *mail.Address) string {
	return address.Address[strings.LastIndexByte(address.Address, '@')+1:]
}

var hostName = regexp.MustCompile(`^([\w-]+(\.[\w-]+)*|\[(ipv6:)?[\da-f.:]+\])$`)

// helloName returns the name for EHLO, in ASCII. The Pod's own has no domain, which strict relays refuse.
func helloName(block *config.Block, given string, from *mail.Address) string {
	name, err := idna.ToASCII(strings.ToLower(strings.TrimSuffix(cmp.Or(given, domainOf(from)), ".")))
	isValid := err == nil && hostName.MatchString(name)
	if given != "" && !isValid {
		block.Errorf("hello", "must be a host name such as jobs.example.com, or an address in brackets")
	}
	return name
}

func (*sink) Alerting() extension.Alerting { return extension.Alerting{} }

// Send mails one event that belongs to no alert. It fails if the server refuses any recipient.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	post := s.pacer.Single(extension.EnvelopeOf(delivery))
	_, err := s.deliver(ctx, post, subjectOf(post), s.recipients)
	return err
}

func (s *sink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	post := s.pacer.Single(envelope)
	text, _, renderErr := render(post)
	payload, err := json.Marshal(struct {
		Subject string   `json:"subject"`
		Text    []string `json:"text"`
	}{subjectOf(post), strings.Split(text, "\n")})
	return extension.Preview{Where: strings.Join(s.recipients, ", "), Payload: payload}, errors.Join(renderErr, err)
}

// deliver returns the recipients that have the mail, which some may in spite of an error.
func (s *sink) deliver(ctx context.Context, post pace.Post, subject string, recipients []string) (reached []string, err error) {
	var copies []transaction
	for group := range slices.Chunk(s.to, groupSize) {
		next := transaction{from: s.from.Address}
		for _, to := range group {
			if slices.Contains(recipients, to.Address) {
				next.recipients = append(next.recipients, to.Address)
			}
		}
		if len(next.recipients) == 0 {
			continue
		}
		next.content, err = s.compose(post, subject, group)
		if err != nil {
			return nil, &sinks.Error{Class: sinks.Rejected, Err: err}
		}
		copies = append(copies, next)
	}
	return s.server.send(ctx, copies)
}
