package nats

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jobherald/jobherald/config"
)

type settings struct {
	URL             config.Secret      `yaml:"url,omitempty"`
	URLFile         string             `yaml:"urlFile,omitempty"`
	SubjectPrefix   string             `yaml:"subjectPrefix"`
	JetStream       *jetStreamSettings `yaml:"jetstream,omitempty"`
	CredentialsFile string             `yaml:"credentialsFile,omitempty"`
	NKeyFile        string             `yaml:"nkeyFile,omitempty"`
	Token           config.Secret      `yaml:"token,omitempty"`
	TokenFile       string             `yaml:"tokenFile,omitempty"`
	User            string             `yaml:"user,omitempty"`
	Password        config.Secret      `yaml:"password,omitempty"`
	PasswordFile    string             `yaml:"passwordFile,omitempty"`
	Timeout         time.Duration      `yaml:"timeout"`
	TLS             config.TLS         `yaml:"tls,omitempty"`
}

type jetStreamSettings struct {
	Stream string `yaml:"stream"`
	Create bool   `yaml:"create"`
}

var (
	subjectPrefix = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*$`)
	streamName    = regexp.MustCompile(`^[\w-]{1,255}$`)
)

func decodeSettings(block *config.Block) *settings {
	cfg := &settings{SubjectPrefix: "jobherald", Timeout: 10 * time.Second}
	block.Decode(cfg)
	if !subjectPrefix.MatchString(cfg.SubjectPrefix) {
		block.Errorf("subjectPrefix", `%q is no subject; use letters, digits, "-" and "_", with dots between the parts`, cfg.SubjectPrefix)
	}
	if cfg.JetStream != nil && !streamName.MatchString(cfg.JetStream.Stream) {
		block.Errorf("jetstream.stream", `must name the stream, in letters, digits, "-" and "_", such as JOBS`)
	}
	if cfg.Timeout <= 0 {
		block.Errorf("timeout", "must be more than 0s")
	}
	return cfg
}

// checkURLs vets a comma-separated list without quoting it: a URL may hold a password.
func checkURLs(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) ||
			u.User == nil && strings.Contains(text, "@") {
			return errors.New("is no NATS address; write it like nats://nats:4222, with commas between several")
		}
	}
	return nil
}
