// Package email sends mail through an SMTP server, as text and HTML, with one thread for each alert.
package email

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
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
	"github.com/jobherald/jobherald/watcher/event"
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
func Kind() sinks.Kind {
	limiter := &pace.Limiter{}
	return sinks.Kind{Name: "email", New: func(setup sinks.Setup) sinks.Sink { return newSink(setup, limiter) }}
}

type settings struct {
	Server       string                `yaml:"server"`
	From         string                `yaml:"from"`
	To           []string              `yaml:"to,flow"`
	Teams        []team                `yaml:"teams,omitempty"`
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
	server  *server
	from    *mail.Address
	to      []*mail.Address
	teams   extension.Teams[*team]
	pacer   pace.Pacer
	limiter *pace.Limiter
	log     *slog.Logger
	redact  func(string) string
}

func newSink(setup sinks.Setup, limiter *pace.Limiter) *sink {
	block, cfg := setup.Block, &settings{Timeout: defaultTimeout}
	block.Decode(cfg)
	from := parseAddress(block, "from", cfg.From)
	cfg.Hello = helloName(block, cfg.Hello, from)
	s := &sink{server: newServer(block, cfg), from: from, limiter: limiter, log: setup.Log, redact: block.Redact}
	if len(cfg.To) == 0 || len(cfg.To) > maxRecipients {
		block.Errorf("to", "needs 1 to %d addresses, such as [ops@example.com]", maxRecipients)
	}
	s.to = parseAddresses(block, "to", cfg.To)
	most := len(cfg.To)
	for i := range cfg.Teams {
		t := &cfg.Teams[i]
		t.check(block)
		s.teams, most = append(s.teams, t), max(most, len(t.To)+maxAnnotated)
	}
	s.pacer = pace.Pacer{Limit: limitFor(most), Readers: readers, Links: message.NewLinks(block, cfg.Links, setup.Log), Fits: digestFits}
	return s
}

// parseAddresses leaves out repeats.
func parseAddresses(block *config.Block, key string, texts []string) (addresses []*mail.Address) {
	for _, text := range texts {
		if address := parseAddress(block, key, text); !slices.Contains(bare(addresses), address.Address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// bare returns the addresses without their names.
func bare(addresses []*mail.Address) (recipients []string) {
	for _, address := range addresses {
		recipients = append(recipients, address.Address)
	}
	return recipients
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

func (s *sink) Alerting() extension.Alerting {
	return extension.Alerting{Reports: true, Teams: s.teams.Namespaces}
}

// Send mails one event that belongs to no alert to everyone whom the settings name. It fails if the server refuses any of them.
func (s *sink) Send(ctx context.Context, delivery sinks.Delivery) error {
	post, to := s.pacer.Single(extension.EnvelopeOf(delivery)), s.everyone()
	_, err := s.deliver(ctx, post, subjectOf(post), to, bare(to))
	return err
}

func (s *sink) everyone() []*mail.Address {
	to := slices.Clone(s.to)
	for _, t := range s.teams {
		listed := bare(to)
		to = append(to, slices.DeleteFunc(slices.Clone(t.to), func(address *mail.Address) bool { return slices.Contains(listed, address.Address) })...)
	}
	return to
}

func (s *sink) Preview(envelope extension.Envelope) (extension.Preview, error) {
	audience, _ := s.audienceOf(envelope)
	post, to := withNote(s.pacer.Single(envelope), s.warningAbout(envelope)), s.addressesOf(audience)
	if envelope.Event.Type == event.CheckTest {
		to = s.everyone()
	}
	text, _, renderErr := render(post)
	payload, err := json.Marshal(struct {
		Subject string   `json:"subject"`
		Text    []string `json:"text"`
	}{subjectOf(post), strings.Split(text, "\n")})
	return extension.Preview{Where: strings.Join(bare(to), ", "), Payload: payload}, errors.Join(renderErr, err)
}

// deliver addresses the mail to all, and sends it to those of them that are among recipients. It returns the ones that have it, which some may in spite of an error.
func (s *sink) deliver(ctx context.Context, post pace.Post, subject string, all []*mail.Address, recipients []string) (reached []string, err error) {
	var copies []transaction
	for group := range slices.Chunk(all, groupSize) {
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
