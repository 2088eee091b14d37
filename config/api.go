package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
)

const (
	historyKind = "history"
	// shortToken is the length below which a token can be guessed.
	shortToken    = 16
	maxTokenBytes = 2048
)

// API says where the API and the page are served, and to whom.
type API struct {
	Listen string  `yaml:"listen"`
	Tokens []Token `yaml:"tokens,omitempty"`
	// Kubernetes accepts the cluster's own tokens. A caller sees the namespaces in which it may list Jobs.
	Kubernetes bool `yaml:"kubernetes"`
	// Anonymous lets everyone read everything.
	Anonymous bool `yaml:"anonymous"`
	// ExternalURL is where people reach the page. Load removes a slash at its end.
	ExternalURL string `yaml:"externalURL,omitempty"`
}

// Token lets whoever has it read the runs of some namespaces.
type Token struct {
	Name       string   `yaml:"name"`
	Token      Secret   `yaml:"token,omitempty"`
	TokenFile  string   `yaml:"tokenFile,omitempty"`
	Namespaces Patterns `yaml:"namespaces,flow"`
	// Write also lets it acknowledge, silence and resolve their alerts.
	Write bool `yaml:"write,omitempty"`
}

// Value returns the token, read anew if it is in a file. Its error does not quote it.
func (t Token) Value() (string, error) {
	if t.Token.IsZero() && t.TokenFile == "" {
		return "", errors.New("it has no token")
	}
	value, err := (&SecretSource{block: &Block{}, key: "tokenFile", inline: t.Token, file: t.TokenFile}).Value()
	if err != nil {
		return "", err
	}
	return value, checkToken(value)
}

// MarshalYAML masks a tokenFile that cannot be read and may be the token itself.
func (t Token) MarshalYAML() (any, error) {
	type plain Token
	mayBeTheToken := t.TokenFile != "" && !looksLikePath(t.TokenFile)
	if _, err := t.Value(); err != nil && mayBeTheToken {
		t.TokenFile = mask
	}
	return plain(t), nil
}

// loadAPI returns nil if there is nothing to serve.
func loadAPI(top *section, cfg *Config) *API {
	given := top.find("api")
	if given == nil || isNull(given.value) {
		if top.doc.options.HistoryFile == "" {
			return nil
		}
		return &API{Listen: "127.0.0.1:8081", Anonymous: true}
	}
	s, api := top.child("api"), &API{Listen: ":8081"}
	s.decode(api, "tokens")
	api.loadTokens(s)
	api.validateListen(s, cfg.Listen)
	api.validateExternalURL(s)

	hasCallers := len(api.Tokens) > 0 || api.Kubernetes
	letsNobodyIn := !api.Anonymous && !hasCallers
	switch {
	case api.Anonymous && hasCallers:
		s.errorf("anonymous", "it lets everyone read everything, so tokens and kubernetes would keep nobody out; remove it, or them")
	case letsNobodyIn && len(s.refused) == 0:
		removal := ", or remove the block"
		if top.doc.options.HistoryFile != "" { // that would let everyone in on loopback
			removal = ""
		}
		s.errorf("", `lets nobody in; add tokens, "kubernetes: true" or "anonymous: true"%s`, removal)
	}
	if count := countHistorySinks(cfg.Sinks); count == 0 {
		top.errorf("api", `needs a history sink to read from; add one, such as {name: history, history: {sqlite: history.db}}`)
	} else if count > 1 {
		top.errorf("api", "reads from one history sink, and there are %d; keep one", count)
	}
	return api
}

func countHistorySinks(sinks []Sink) (count int) {
	for _, sink := range sinks {
		if sink.Block != nil && sink.Block.kind == historyKind {
			count++
		}
	}
	return count
}

func (a *API) loadTokens(s *section) {
	names, owners := map[string]bool{}, map[[sha256.Size]byte]string{}
	for _, node := range s.items("tokens", `must be a list; start each token with "- name:"`) {
		entry := s.doc.section(node, "api.tokens[]", "api.tokens")
		var token Token
		unset := emptyIfUnset(entry)
		entry.decode(&token)
		switch {
		case !sinkName.MatchString(token.Name):
			entry.errorf("name", `each token needs one, of letters and digits with "-", "_" or "." between them, such as billing-api`)
		case names[token.Name]:
			entry.errorf("name", "%q is already the name of a token; give each its own", token.Name)
		}
		names[token.Name] = true
		if len(token.Namespaces) == 0 {
			entry.errorf("namespaces", `must list those that the token may read; ["*"] is all`)
		}
		token.Namespaces.validate(entry, "namespaces", "namespace", "data-*")

		source, err := (&Block{section: entry}).vetSecret("token", token.Token, token.TokenFile, func(value string) error {
			digest := sha256.Sum256([]byte(value))
			if owner, taken := owners[digest]; taken {
				return fmt.Errorf("%w as that of %s; give each its own", errSameToken, owner)
			}
			owners[digest] = token.Name
			if len(value) < shortToken {
				s.doc.warn(entry.start, "api.tokens: the token of %s is short enough to guess; make one with: openssl rand -hex 32", token.Name)
			}
			return checkToken(value)
		})
		switch {
		case source == nil:
			entry.errorf("token", "is missing; give token or tokenFile")
		case unset != nil, isRevoked(entry, token, err):
			s.doc.warn(entry.line(source.key), "%s: the token %s lets nobody in: %v", entry.name(source.key), token.Name, cmp.Or(unset, err))
		case err != nil:
			entry.errorf(source.key, "%v", err)
		}
		a.Tokens = append(a.Tokens, token)
	}
}

// emptyIfUnset takes a token whose variable is not set for an empty one, as after its key has been removed from a Secret. It returns why.
func emptyIfUnset(entry *section) error {
	given := entry.find("token")
	if given == nil || entry.doc.options.NoSecrets {
		return nil
	}
	_, err := entry.doc.expand(given.value.Value)
	if !errors.Is(err, errUnset) {
		return nil
	}
	given.value = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Line: given.value.Line}
	return err
}

var errSameToken = errors.New("it is the same")

// isRevoked reports whether err is about a token's file or variable. Emptying one takes access away, and so must stop no start or reload.
func isRevoked(entry *section, token Token, err error) bool {
	if token.TokenFile != "" {
		return err != nil && !errors.Is(err, errSameToken)
	}
	return errors.Is(err, errEmpty) && variable.MatchString(entry.find("token").value.Value)
}

var visibleASCII = regexp.MustCompile(`^[!-~]+$`)

func checkToken(value string) error {
	switch {
	case len(value) > maxTokenBytes:
		return errors.New("it is longer than 2,048 bytes, which a cookie cannot hold")
	case !visibleASCII.MatchString(value):
		return errors.New(`it must be one word of ASCII, without "Bearer" before it`)
	}
	return nil
}

func (a *API) validateListen(s *section, metricsAddress string) {
	if !validateAddress(s, a.Listen, "8081") {
		return
	}
	host, port, _ := net.SplitHostPort(a.Listen)
	_, metricsPort, _ := net.SplitHostPort(metricsAddress)
	if port == metricsPort && port != "0" {
		s.errorf("listen", "port %s is that of /metrics, which needs no token; choose another", port)
	}
	isLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	if a.Anonymous && !isLoopback {
		s.doc.warn(s.line("anonymous"), "api.anonymous: all who can reach %q can read every run; that is safe only behind an authenticating proxy", a.Listen)
	}
}

var pathPrefix = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

func (a *API) validateExternalURL(s *section) {
	if a.ExternalURL == "" {
		return
	}
	a.ExternalURL = strings.TrimRight(a.ExternalURL, "/")
	if err := CheckURL(a.ExternalURL); err != nil {
		s.errorf("externalURL", "it %v", err)
		return
	}
	address, _ := url.Parse(a.ExternalURL) // CheckURL has parsed it
	hasExtras := address.User != nil || strings.ContainsAny(a.ExternalURL, "?#")
	if hasExtras || !pathPrefix.MatchString(address.EscapedPath()) {
		s.errorf("externalURL", "takes a host and a plain path, with no user, query or fragment, as in https://example.com/jobs")
	}
}

// historyNode is the sink that Options.HistoryFile adds.
func historyNode(file string) *yaml.Node {
	settings := &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("sqlite"), scalar(strings.ReplaceAll(file, "${", "$${"))}}
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("name"), scalar(historyKind), scalar(historyKind), settings}}
}
