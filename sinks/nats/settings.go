package nats

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/jobherald/jobherald/config"
)

type settings struct {
	URL               config.Secret      `yaml:"url,omitempty"`
	URLFile           string             `yaml:"urlFile,omitempty"`
	SubjectPrefix     string             `yaml:"subjectPrefix"`
	JetStream         *jetStreamSettings `yaml:"jetstream,omitempty"`
	KV                *kvSettings        `yaml:"kv,omitempty"`
	CredentialsFile   string             `yaml:"credentialsFile,omitempty"`
	NKeyFile          string             `yaml:"nkeyFile,omitempty"`
	Token             config.Secret      `yaml:"token,omitempty"`
	TokenFile         string             `yaml:"tokenFile,omitempty"`
	User              string             `yaml:"user,omitempty"`
	Password          config.Secret      `yaml:"password,omitempty"`
	PasswordFile      string             `yaml:"passwordFile,omitempty"`
	Timeout           time.Duration      `yaml:"timeout"`
	TLS               config.TLS         `yaml:"tls,omitempty"`
	TLSHandshakeFirst bool               `yaml:"tlsHandshakeFirst,omitempty"`
}

type jetStreamSettings struct {
	Stream string `yaml:"stream"`
	Create bool   `yaml:"create"`
	// The rest shape a stream that jobherald creates. Each is zero for its default.
	Replicas        int           `yaml:"replicas,omitempty"`
	MaxBytes        string        `yaml:"maxBytes,omitempty"`
	DuplicateWindow time.Duration `yaml:"duplicateWindow,omitempty"`

	maxBytes int64
}

type kvSettings struct {
	Bucket string `yaml:"bucket"`
	Create bool   `yaml:"create"`
	// The rest shape a bucket that jobherald creates.
	Keep     *time.Duration `yaml:"keep,omitempty"`
	Replicas int            `yaml:"replicas,omitempty"`
}

const defaultKeep, minKeep = 7 * 24 * time.Hour, time.Minute

func (b *kvSettings) check(block *config.Block) {
	if !streamName.MatchString(b.Bucket) {
		block.Errorf("kv.bucket", `must name the bucket, in letters, digits, "-" and "_", such as JOBS`)
	}
	if (b.Keep != nil || b.Replicas != 0) && !b.Create {
		block.Errorf("kv.create", "keep and replicas apply only to a bucket that jobherald creates; set create: true, or remove them")
	}
	if b.Keep != nil && *b.Keep < minKeep {
		block.Errorf("kv.keep", "must be 1m or more; for a bucket that keeps everything, create it yourself")
	}
	if b.Replicas < 0 || b.Replicas > maxReplicas {
		block.Errorf("kv.replicas", "must be 1 to %d", maxReplicas)
	}
	if b.Create && b.Keep == nil {
		b.Keep = new(defaultKeep)
	}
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
	if cfg.JetStream != nil {
		cfg.JetStream.check(block)
	}
	if cfg.KV != nil {
		cfg.KV.check(block)
	}
	if cfg.Timeout <= 0 {
		block.Errorf("timeout", "must be more than 0s")
	}
	return cfg
}

const (
	maxReplicas        = 5 // the server's limit
	minDuplicateWindow = time.Second
)

// minStreamBytes is the server's default limit for one message. It also catches "512m", which is half a byte.
const minStreamBytes = 1 << 20

func (js *jetStreamSettings) check(block *config.Block) {
	if !streamName.MatchString(js.Stream) {
		block.Errorf("jetstream.stream", `must name the stream, in letters, digits, "-" and "_", such as JOBS`)
	}
	shapesStream := js.Replicas != 0 || js.MaxBytes != "" || js.DuplicateWindow != 0
	if shapesStream && !js.Create {
		block.Errorf("jetstream.create", "replicas, maxBytes and duplicateWindow apply only to a stream that jobherald creates; set create: true, or remove them")
	}
	if js.Replicas < 0 || js.Replicas > maxReplicas {
		block.Errorf("jetstream.replicas", "must be 1 to %d", maxReplicas)
	}
	if js.DuplicateWindow != 0 && js.DuplicateWindow < minDuplicateWindow {
		block.Errorf("jetstream.duplicateWindow", "must be %s or more", minDuplicateWindow)
	}
	if js.MaxBytes != "" {
		size, err := resource.ParseQuantity(js.MaxBytes)
		js.maxBytes = size.Value()
		if err != nil || js.maxBytes < minStreamBytes {
			block.Errorf("jetstream.maxBytes", "must be a size of 1Mi or more, such as 512Mi or 10Gi")
		}
	}
}

// checkURLs vets a comma-separated list without quoting it: a URL may hold a password.
func checkURLs(list string) error {
	for text := range strings.SplitSeq(list, ",") {
		if !isAddress(strings.TrimSpace(text)) {
			return errors.New("is no NATS address; write it like nats://nats:4222, with commas between several")
		}
	}
	return nil
}

func isAddress(text string) bool {
	if !strings.Contains(text, "://") {
		text = "nats://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return false
	}
	// With a stray "/" in a password, part of it would pass for the host.
	hasMisreadLogin := u.User == nil && strings.Contains(text, "@")
	return !hasMisreadLogin && slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme)
}
