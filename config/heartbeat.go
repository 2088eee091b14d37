package config

import (
	"errors"
	"net/url"
	"time"
)

// Heartbeat is an address that a healthy leader requests at each interval, so that a monitor outside can notice its silence.
type Heartbeat struct {
	URL      Secret        `yaml:"url,omitempty"`
	URLFile  string        `yaml:"urlFile,omitempty"`
	Interval time.Duration `yaml:"interval"`
}

// Target returns the address, read anew if it is in a file, or "" if there is none. Its error does not quote it.
func (h Heartbeat) Target() (string, error) {
	if h.URL.IsZero() && h.URLFile == "" {
		return "", nil
	}
	target, err := (&SecretSource{block: &Block{}, key: "urlFile", inline: h.URL, file: h.URLFile}).Value()
	if err != nil {
		return "", err
	}
	return target, checkHeartbeatURL(target)
}

func checkHeartbeatURL(text string) error {
	if u, err := url.Parse(text); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("it is no HTTP address; write it like https://example.com/ping")
	}
	return nil
}

func (h Heartbeat) validate(s *section) {
	(&Block{section: s}).Secret("url", h.URL, h.URLFile, checkHeartbeatURL)
	if h.Interval < time.Second {
		s.errorf("interval", "must be at least 1s")
	}
}
