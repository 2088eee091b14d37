package config

import (
	"fmt"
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
	if err := CheckURL(target); err != nil {
		return target, fmt.Errorf("it %w", err)
	}
	return target, nil
}

func (h Heartbeat) validate(s *section) {
	(&Block{section: s}).Secret("url", h.URL, h.URLFile, CheckURL)
	if h.Interval < time.Second {
		s.errorf("interval", "must be at least 1s")
	}
}
