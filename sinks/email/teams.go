package email

import (
	"cmp"
	"fmt"
	"net/mail"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/sinks"
	"github.com/jobherald/jobherald/sinks/internal/alert"
	"github.com/jobherald/jobherald/sinks/internal/extension"
	"github.com/jobherald/jobherald/sinks/internal/message"
	"github.com/jobherald/jobherald/watcher/event"
)

// maxAnnotated is how many addresses jobherald/email may add.
const maxAnnotated = 10

// team is one entry of "teams".
type team struct {
	Namespaces   config.Patterns `yaml:"namespaces,flow"`
	To           []string        `yaml:"to,omitempty,flow"`
	AllowDomains []string        `yaml:"allowDomains,omitempty,flow"`

	to []*mail.Address
}

var (
	domainName = regexp.MustCompile(`^[a-z0-9-]+(\.[a-z0-9-]+)*$`)
	// A server may read quotes, "%" or "!" before the @ as a route to another domain.
	plainAddress = regexp.MustCompile(`^[\w+'-]+(\.[\w+'-]+)*@([a-z0-9.-]+)$`)
)

func (t *team) check(block *config.Block) {
	problem := extension.CheckTeam(block, t)
	switch {
	case len(t.To)+len(t.AllowDomains) == 0:
		problem("has neither to nor allowDomains")
	case len(t.To) > maxRecipients:
		problem("has more than %d addresses", maxRecipients)
	}
	t.to = parseAddresses(block, "teams", t.To)
	for i, domain := range t.AllowDomains {
		t.AllowDomains[i] = strings.ToLower(strings.TrimPrefix(domain, "@"))
		if !domainName.MatchString(t.AllowDomains[i]) {
			problem("allows the domain %q; write it whole and in ASCII, such as example.com", domain)
		}
	}
}

func (t *team) Covers() config.Patterns { return t.Namespaces }

func (t *team) name() string { return strings.Join(t.Namespaces, ",") }

// allowed parts a list of addresses into those that the team may name, and the rest.
func (t *team) allowed(list string) (addresses, refused []string) {
	for _, address := range splitAddresses(strings.ToLower(list)) {
		parts := plainAddress.FindStringSubmatch(address)
		switch {
		case slices.Contains(addresses, address):
		case parts == nil || !slices.Contains(t.AllowDomains, parts[2]) || len(addresses) == maxAnnotated:
			refused = append(refused, address)
		default:
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses, refused
}

// splitAddresses takes a list as a mail's header has it, or else bare addresses with commas, semicolons or spaces between them.
func splitAddresses(list string) (addresses []string) {
	parsed, err := mail.ParseAddressList(list)
	if err != nil {
		return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
	}
	for _, address := range parsed {
		addresses = append(addresses, address.Address)
	}
	return addresses
}

// audience is who a mail is for. The zero value is the sink's own recipients.
type audience struct {
	team *team
	// annotated has the addresses from jobherald/email, with commas between them.
	annotated string
}

// String is saved with an alert, so that its end goes where its trouble went.
func (a audience) String() string {
	if a.team == nil {
		return ""
	}
	return strings.TrimSpace(a.team.name() + " " + a.annotated)
}

// audienceOf honours jobherald/email only within its namespace's entry. isHonoured is false if that leaves out an address.
func (s *sink) audienceOf(envelope extension.Envelope) (_ audience, isHonoured bool) {
	t, found := s.teams.Of(&envelope)
	list := envelope.Hints.Email
	if n := envelope.Alert; n.OpenID != "" {
		var name string
		name, list, _ = strings.Cut(n.Audience, " ")
		// A team whose namespaces have been edited since has another name, and still covers the alert's.
		if told := slices.IndexFunc(s.teams, func(t *team) bool { return t.name() == name }); told >= 0 {
			t, found = s.teams[told], true
		} else if name == "" {
			found = false
		}
	}
	if !found {
		return audience{}, false
	}
	annotated, refused := t.allowed(list)
	if len(annotated)+len(t.to) == 0 {
		return audience{}, false
	}
	return audience{t, strings.Join(annotated, ",")}, len(refused) == 0
}

// addressesOf lists the team's own first, which have names.
func (s *sink) addressesOf(a audience) []*mail.Address {
	if a.team == nil {
		return s.to
	}
	to := slices.Clone(a.team.to)
	for address := range strings.SplitSeq(a.annotated, ",") {
		if address != "" && !slices.ContainsFunc(to, func(other *mail.Address) bool { return strings.EqualFold(other.Address, address) }) {
			to = append(to, &mail.Address{Address: address})
		}
	}
	return to
}

// Address gives each audience a queue of its own.
func (s *sink) Address(envelope extension.Envelope) (address extension.Address, err error) {
	to, isHonoured := s.audienceOf(envelope)
	if to.team != nil {
		address.Pool, address.Destination = to.team.name(), to.annotated
	}
	if isHonoured && to.annotated != "" {
		address.Honours = []string{event.AnnotationEmail}
	}
	return address, nil
}

// AdjustRules has an alert's next trouble told again when its recipients have changed.
func (s *sink) AdjustRules(rules alert.Rules, e *event.Event, hints event.Hints) alert.Rules {
	if len(s.teams) > 0 {
		to, _ := s.audienceOf(extension.EnvelopeOf(sinks.Delivery{Event: *e, Hints: hints}))
		rules.Audience = to.String()
	}
	return rules
}

// warningAbout is empty unless the event's namespace has a team, which may not name all that jobherald/email does.
func (s *sink) warningAbout(envelope extension.Envelope) string {
	t, found := s.teams.Of(&envelope)
	if !found || envelope.Alert.Action.Ends() {
		return ""
	}
	_, refused := t.allowed(envelope.Hints.Email)
	if len(refused) == 0 {
		return ""
	}
	return fmt.Sprintf("This mail does not go to %s. In this namespace, %s takes up to %d addresses of these domains: %s.",
		message.Line(strings.Join(refused, ", "), maxSubject), event.AnnotationEmail, maxAnnotated, cmp.Or(strings.Join(t.AllowDomains, ", "), "none"))
}
